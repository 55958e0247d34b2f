"""One contender on one case, in a process of its own.

    python benchmarks/contenders.py NAME FOLDER SECONDS

It saves its result in the folder, and prints its figures as JSON. Each contender imports its
runtime itself, so that the time to a first result includes that.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Runner = Callable[..., Any]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def irkit_fast(folder: Path) -> Runner:
    import irkit

    return irkit.load(folder / "model.mlir", folder / "weights.safetensors").compile()


def irkit_reference(folder: Path) -> Runner:
    import irkit

    return irkit.load(folder / "model.mlir", folder / "weights.safetensors").run


def onnx_runtime(folder: Path) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    return lambda image: session.run(None, {"image": image})[0]


def xla(folder: Path) -> Runner:
    import jax
    import jax.extend

    backend = jax.extend.backend.get_backend("cpu")
    text = (folder / "folded.mlir").read_text()
    executable = backend.compile_and_load(text, backend.devices()[:1])
    return lambda *inputs: np.asarray(executable.execute(list(map(jax.device_put, inputs)))[0])


def pytorch(folder: Path) -> Runner:
    from resnet_peers import torch_resnet50

    return torch_resnet50(folder / "weights.safetensors")


def iree(folder: Path) -> Runner:
    import iree.compiler
    import iree.runtime

    flags = ["--iree-opt-level=O3", "--iree-llvmcpu-target-cpu=host"]
    source = str(folder / "folded.mlir")
    binary = iree.compiler.compile_file(source, target_backends=["llvm-cpu"], extra_args=flags)
    main = iree.runtime.load_vm_flatbuffer(binary, driver="local-task")["main"]
    return lambda *inputs: main(*inputs).to_host()


CONTENDERS: dict[str, tuple[str, Callable[[Path], Runner]]] = {
    "irkit": ("irkit", irkit_fast),
    "irkit-reference": ("irkit", irkit_reference),
    "onnxruntime": ("onnxruntime", onnx_runtime),
    "xla": ("jax", xla),
    "pytorch": ("torch", pytorch),
    "iree": ("iree", iree),
}
"""By name: the package that it needs, and how it gets ready to run."""


def peak_megabytes() -> float | None:
    # Not `getrusage`, whose peak a process inherits from the one that started it.
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), None)


def main(name: str, folder: Path, seconds: float) -> None:
    inputs = [np.load(path) for path in sorted(folder.glob("input*.npy"))]
    run = CONTENDERS[name][1](folder)
    result = run(*inputs)
    first_result = time.time()
    np.save(folder / f"result-{name}.npy", result)
    times: list[float] = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.perf_counter()
        run(*inputs)
        times.append(time.perf_counter() - start)
    figures = {"ms": 1e3 * statistics.median(times), "first_result": first_result}
    print(json.dumps(figures | {"peak_mb": peak_megabytes()}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))
