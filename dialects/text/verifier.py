"""Verification op by op, with a position for each error and a check of dominance.

xDSL's `verify()` accepts a use before its definition, takes linear time for each call, and
attaches the whole printed module, weights included, to its errors.
"""

from collections.abc import Container

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr, UnregisteredOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator
from xdsl.utils.exceptions import VerifyException

from irkit.dialects import dispatch, hlo
from irkit.dialects.analysis.dataflow import branch_operands
from irkit.dialects.core.constraints import require, require_types
from irkit.dialects.core.errors import Error, clip
from irkit.dialects.core.operation import is_built_in
from irkit.dialects.core.provenance import position_of, written_name
from irkit.dialects.core.symbols import Symbols, SymbolUser, symbol_name
from irkit.dialects.core.uses import operands_of
from irkit.dialects.core.walk import dominator_tree, ops_of
from irkit.dialects.dispatch.liveness import verify_lifetimes
from irkit.dialects.upstream.constraints import verify_fully


def verify(module: ModuleOp, copies: Container[Operation] = ()) -> None:
    """`copies` are valid if an earlier op is, and their operands are defined."""
    verifier = _Verifier(copies)
    verifier.verify_op(module, set())
    symbols = Symbols()
    # Last, since these read the symbols that they refer to.
    for op in verifier.symbol_users:
        try:
            if isinstance(op, SymbolUser):
                op.verify_symbols(symbols)
            else:
                _verify_call(op, symbols)
        except VerifyException as error:
            raise _refusal(op, str(error)) from None
    for block in verifier.schedules:
        verify_lifetimes(block)


def _refusal(op: Operation, cause: str) -> Error:
    name = op.op_name.data if isinstance(op, UnregisteredOp) else op.name
    # The dialect depends on the spelling, which the excerpt shows.
    name = name.removeprefix("stablehlo.")
    cause = " ".join(clip(cause, 500).split())
    return Error(f"invalid {name}: {cause[:1].lower()}{cause[1:]}", position_of(op))


def _verify_alone(op: Operation) -> None:
    try:
        # xDSL looks for the callee of an `llvm.call` among ops that are kept as text.
        if not isinstance(op, func.CallOp) and op.name != "llvm.call":
            verify_fully(op)
        _verify_successors(op)
    except VerifyException as error:
        raise _refusal(op, str(error)) from None


def _verify_call(op: Operation, symbols: Symbols) -> None:
    callee = op.properties.get("callee")
    if not isinstance(callee, SymbolRefAttr):
        raise VerifyException("it must name its callee")
    signature = symbols.find(op, callee, func.FuncOp).function_type
    require_types("the operands", op.operand_types, signature.inputs.data)
    require_types("the results", op.result_types, signature.outputs.data)


class _Verifier:
    def __init__(self, copies: Container[Operation]) -> None:
        self._copies = copies
        self.symbol_users: list[Operation] = []
        self.schedules: dict[Block, None] = {}
        self._valid: set[tuple[object, ...]] = set()

    def _verify_once(self, op: Operation) -> None:
        """Most ops have the very types and attributes of an earlier one, on which much depends."""
        if not is_built_in(op) or op.regions or op.attributes or op.successors:
            _verify_alone(op)
            return
        parts = (*op.operand_types, None, *op.result_types, None, *op.properties.values())
        if (key := (type(op), *op.properties, *map(id, parts))) not in self._valid:
            _verify_alone(op)
            self._valid.add(key)
        elif not isinstance(op, hlo.HloOp) or op.FUSION is hlo.Fusion.NONE:
            try:
                op.verify_beyond_definition()
            except VerifyException as error:
                raise _refusal(op, str(error)) from None

    def verify_op(self, op: Operation, visible: set[SSAValue]) -> None:
        for index, operand in enumerate(operands_of(op)):
            if operand not in visible:
                name = written_name(operand)
                what = f"%{name}" if name else f"operand {index}"
                raise _refusal(op, f"{what} is not defined before this use")
        if op in self._copies:
            return
        # An HLO op's region follows from the op, whose fault is so the one to name first.
        if is_hlo := isinstance(op, hlo.HloOp):
            self._verify_once(op)
        for region in op.regions:
            is_isolated = op.has_trait(IsolatedFromAbove, value_if_unregistered=False)
            self._verify_region(op, region, set() if is_isolated else visible)
        if not is_hlo:
            self._verify_once(op)
        if isinstance(op, SymbolUser | func.CallOp):
            self.symbol_users.append(op)
        if isinstance(op, dispatch.ArenaOp) and op.parent is not None:
            self.schedules[op.parent] = None

    def _verify_region(self, op: Operation, region: Region, visible: set[SSAValue]) -> None:
        children, unreachable = dominator_tree(region)
        # A value is visible in the blocks that its own block dominates.
        pending: list[tuple[Block, bool]] = [(block, True) for block in children[None]]
        while pending:
            block, is_entering = pending.pop()
            if is_entering:
                self._verify_block(op, block, visible)
                pending += [(block, False), *((child, True) for child in children[block])]
            else:
                visible.difference_update(_values(block))
        if unreachable:
            everything = visible.union(*map(_values, region.blocks))
            for block in unreachable:
                everything.difference_update(_values(block))  # its own order still counts
                self._verify_block(op, block, everything)

    def _verify_block(self, parent: Operation, block: Block, visible: set[SSAValue]) -> None:
        visible.update(block.args)
        symbols: set[str] = set()
        is_table = isinstance(parent, ModuleOp)
        for op in ops_of(block):
            self.verify_op(op, visible)
            visible.update(op.results)
            if is_table and (name := symbol_name(op)) is not None:
                if name in symbols:
                    raise _refusal(op, f"@{name} is already defined")
                symbols.add(name)
        last = block.last_op
        if not parent.has_trait(NoTerminator) and not (last and last.has_trait(IsTerminator)):
            raise _refusal(parent, "each of its blocks must end in a terminator, such as a return")


def _values(block: Block) -> list[SSAValue]:
    return [*block.args, *(result for op in ops_of(block) for result in op.results)]


def _verify_successors(op: Operation) -> None:
    if not op.successors:
        return
    require(op.next_op is None, "a branch must end its block")
    region = op.parent_region()
    for successor in op.successors:
        require(successor.parent is region, "it branches out of its region")
        require(successor.prev_block is not None, "it branches to the entry block")
    for successor, operands in branch_operands(op):
        types = [operand.type for operand in operands]
        require_types("the values for its successor", types, successor.arg_types)
