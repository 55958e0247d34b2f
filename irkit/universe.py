"""What irkit offers to xDSL's own tools. Names that another package may have are left out."""

from xdsl.transforms import get_all_passes
from xdsl.universe import Universe

from irkit.dialects.text.context import DIALECTS
from irkit.transforms import PASSES

_SHARED_NAMES = {"stablehlo", "inline", "compile", *get_all_passes()}

UNIVERSE = Universe(
    all_dialects={d.name: lambda d=d: d for d in DIALECTS if d.name not in _SHARED_NAMES},
    all_passes={name: lambda p=p: p for name, p in PASSES.items() if name not in _SHARED_NAMES},
)
