"""XLA's own dialect, from which StableHLO was split: the same ops, with lists as tensors."""

from xdsl.dialects.builtin import DenseArrayBase
from xdsl.ir import Operation
from xdsl.printer import Printer

from irkit.dialects import hlo, syntax
from irkit.dialects.stablehlo import StableHLO, StableHloSpelling, array_to_tensor


def _mhlo_name(name: str) -> str:
    return name.replace("stablehlo.", "mhlo.", 1)


class MhloSpelling(StableHloSpelling):
    name = "mhlo"
    aliases = {  # noqa: RUF012
        **{_mhlo_name(op.name): op for op in StableHLO.operations},
        "mhlo.copy": hlo.ConvertOp,
        "mhlo.dynamic-slice": hlo.DynamicSliceOp,
        "mhlo.dynamic-update-slice": hlo.DynamicUpdateSliceOp,
    }

    def print_op(self, printer: Printer, op: Operation) -> bool:
        if not op.name.startswith("stablehlo."):
            return super().print_op(printer, op)
        is_plain = (
            isinstance(op, hlo.ElementwiseOp) and not op.properties and syntax.has_one_type(op)
        )
        if is_plain or isinstance(op, hlo.ConstantOp | hlo.ReturnOp):
            printer.print_string(_mhlo_name(op.name))
            op.print(printer)
            return True
        properties = {
            name: array_to_tensor(value) if isinstance(value, DenseArrayBase) else value
            for name, value in op.properties.items()
        }
        printer.print_string(f'"{_mhlo_name(op.name)}"')
        printer.print_operands(op.operands)
        printer.print_regions(op.regions)
        printer.print_op_attributes(dict(sorted((properties | op.attributes).items())))
        syntax.print_signature(printer, op)
        return True
