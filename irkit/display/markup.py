"""HTML and SVG in which all text is escaped, unless it is `Markup` already."""

import re
from collections.abc import Iterable
from functools import lru_cache

from markupsafe import Markup, escape

from irkit.dialects.core.errors import printable

_VOID = ("br", "input", "meta", "link")
_PLAIN = re.compile(r"[\w %#:,.=()/-]*+", re.ASCII)


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """`tag("td.number", 3, data_key=3)`: classes follow the name, and `_` is `-` in attributes.

    Children may be nested in lists or generators. None is left out, and so is a False attribute.
    """
    opening, closing = _ends(name)
    for key, value in attributes.items():
        if value is not None and value is not False:
            shown = "" if value is True else f'="{_text(value)}"'
            opening += f" {key.replace('_', '-')}{shown}"
    return Markup(f"{opening}>{closing and _html(children)}{closing}")


@lru_cache(1024)
def _ends(name: str) -> tuple[str, str]:
    element, *classes = name.split(".")
    listed = " ".join(filter(None, classes))
    opening = f'<{element} class="{_text(listed)}"' if listed else f"<{element}"
    return opening, "" if element in _VOID else f"</{element}>"


def joined(child: object) -> Markup:
    return Markup(_html(child))


def _html(child: object) -> str:
    if isinstance(child, Markup):
        return child
    if isinstance(child, str):
        return _escaped(child)
    if isinstance(child, (tuple, list, Iterable)):
        return "".join(map(_html, child))
    return "" if child is None else _text(child)


def _text(value: object) -> str:
    """Floats are coordinates, for which two decimals are plenty."""
    if isinstance(value, float):
        return f"{value:.2f}".rstrip("0").rstrip(".")
    return _escaped(str(value))


def _escaped(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else escape(printable(text))
