"""IREE's `hal` dialect as of May 2020: compiled executables, and the ops that load them.

It parses, verifies and prints. No op declares itself free of effects, so passes leave all alone.
"""

from xdsl.ir import Dialect

from irkit.dialects.hal.attributes import (
    DescriptorSetLayoutBindingAttr,
    DescriptorSetLayoutType,
    DeviceType,
    ExecutableCacheType,
    ExecutableLayoutType,
    ExecutableType,
)
from irkit.dialects.hal.executables import (
    BinaryOp,
    BindingOp,
    EntryPointOp,
    ExecutableOp,
    InterfaceOp,
)
from irkit.dialects.hal.setup import (
    CacheCreateOp,
    CachePrepareOp,
    DescriptorSetLayoutCreateOp,
    DeviceMatchIdOp,
    ExecutableLayoutCreateOp,
    SharedDeviceOp,
)
from irkit.dialects.hal.stage import (
    executables,
    is_hal,
    lost_executables,
    refuse_to_run,
    warn_of_lost_executables,
)
from irkit.dialects.hal.variables import VariableLoadOp, VariableOp, VariableStoreOp

__all__ = [
    "HAL",
    "BinaryOp",
    "BindingOp",
    "CacheCreateOp",
    "CachePrepareOp",
    "DescriptorSetLayoutBindingAttr",
    "DescriptorSetLayoutCreateOp",
    "DescriptorSetLayoutType",
    "DeviceMatchIdOp",
    "DeviceType",
    "EntryPointOp",
    "ExecutableCacheType",
    "ExecutableLayoutCreateOp",
    "ExecutableLayoutType",
    "ExecutableOp",
    "ExecutableType",
    "InterfaceOp",
    "SharedDeviceOp",
    "VariableLoadOp",
    "VariableOp",
    "VariableStoreOp",
    "executables",
    "is_hal",
    "lost_executables",
    "refuse_to_run",
    "warn_of_lost_executables",
]

HAL = Dialect(
    "hal",
    [globals()[name] for name in __all__ if name.endswith("Op")],
    [globals()[name] for name in __all__ if name.endswith(("Attr", "Type"))],
)
