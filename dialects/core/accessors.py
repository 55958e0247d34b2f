"""xDSL's accessors of named operands and results, as `op.lhs`, in one call and not in six."""

from functools import lru_cache
from itertools import accumulate, pairwise, starmap
from typing import Any

from xdsl.irdl import VarIRConstruct
from xdsl.irdl.operations import BeforeVariadicSingleAccessor, VariadicAttrAccessor


class _Result(BeforeVariadicSingleAccessor):
    def __get__(self, obj: Any, objtype: Any = None) -> Any:
        return tuple.__getitem__(obj.results, self.idx)


class _Operand(BeforeVariadicSingleAccessor):
    def __get__(self, obj: Any, objtype: Any = None) -> Any:
        return obj._operands[self.idx]


class _Segment(VariadicAttrAccessor):
    def __get__(self, obj: Any, objtype: Any = None) -> Any:
        sizes: Any = self.option.container(obj)[self.option.attribute_name]
        return obj._operands[_segments(sizes.data.data)[self.idx]]


@lru_cache(1024)
def _segments(sizes: bytes) -> list[slice]:
    return list(starmap(slice, pairwise(accumulate(memoryview(sizes).cast("i"), initial=0))))


_DIRECT: dict[tuple[type, VarIRConstruct | None], type] = {
    (BeforeVariadicSingleAccessor, VarIRConstruct.RESULT): _Result,
    (BeforeVariadicSingleAccessor, VarIRConstruct.OPERAND): _Operand,
    (VariadicAttrAccessor, VarIRConstruct.OPERAND): _Segment,
}


def direct_accessor(member: Any) -> Any:
    """Any other member of a class stays as it is."""
    direct = _DIRECT.get((type(member), getattr(member, "construct", None)))
    return member if direct is None else direct(**vars(member))
