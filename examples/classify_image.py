"""Name what a picture shows, with a pretrained ResNet50. Needs the `examples` extra."""

import argparse
import json
import sys

import numpy as np
from PIL import Image, ImageOps

import irkit
import irkit.zoo
from irkit.zoo.hub import download
from irkit.zoo.resnet import REPOSITORY


def settings(name: str) -> dict:
    return json.loads(download(REPOSITORY, name).read_text(encoding="utf-8"))


def preprocess(image: Image.Image) -> np.ndarray:
    """Resize, cut out the centre and normalize, as the model's authors do."""
    config = settings("preprocessor_config.json")
    size = config["size"]
    shortest = int(size / config["crop_pct"])
    width, height = (shortest * side // min(image.size) for side in image.size)
    image = image.convert("RGB").resize((width, height), config["resample"])
    left, top = (width - size) // 2, (height - size) // 2
    pixels = np.asarray(image.crop((left, top, left + size, top + size))) / 255
    return ((pixels - config["image_mean"]) / config["image_std"]).astype(np.float32)[None]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", metavar="IMAGE", help="a file in any format that Pillow reads")
    path = parser.parse_args().image
    try:
        with Image.open(path) as image:
            pixels = preprocess(ImageOps.exif_transpose(image))
        classify = irkit.zoo.pretrained_resnet50().compile()
        labels = settings("config.json")["id2label"]
    except (OSError, irkit.Error) as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")
    [logits] = classify(pixels)
    odds = np.exp(logits - logits.max())
    for index in np.argsort(-logits)[:5]:
        print(f"{odds[index] / odds.sum():6.1%}  {labels[str(index)]}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
