"""IREE's `flow` dialect as it stood in May 2020."""

from xdsl.ir import Dialect

from irkit.dialects.flow.executables import DispatchEntryOp, DispatchOp, ExecutableOp
from irkit.dialects.flow.regions import DispatchRegionOp, ReturnOp, StreamFragmentOp
from irkit.dialects.flow.tensor_ops import (
    TensorCloneOp,
    TensorLoadOp,
    TensorReshapeOp,
    TensorSliceOp,
    TensorSplatOp,
    TensorStoreOp,
    TensorUpdateOp,
)
from irkit.dialects.flow.variables import (
    VariableAddressOp,
    VariableLoadIndirectOp,
    VariableLoadOp,
    VariableOp,
    VariableStoreIndirectOp,
    VariableStoreOp,
)

__all__ = [
    "DispatchEntryOp",
    "DispatchOp",
    "DispatchRegionOp",
    "ExecutableOp",
    "Flow",
    "ReturnOp",
    "StreamFragmentOp",
    "TensorCloneOp",
    "TensorLoadOp",
    "TensorReshapeOp",
    "TensorSliceOp",
    "TensorSplatOp",
    "TensorStoreOp",
    "TensorUpdateOp",
    "VariableAddressOp",
    "VariableLoadIndirectOp",
    "VariableLoadOp",
    "VariableOp",
    "VariableStoreIndirectOp",
    "VariableStoreOp",
]

Flow = Dialect("flow", [globals()[name] for name in __all__ if name.endswith("Op")])
