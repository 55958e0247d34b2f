"""Patterns, and the pass that applies them until none matches."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import repeat
from typing import Any, ClassVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpTrait, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter

from irkit.dialects.core.diagnostics import remark
from irkit.dialects.core.errors import Error, clip, describe_failure, plural
from irkit.dialects.core.provenance import inherit_location, origin_of, position_of
from irkit.dialects.core.symbols import Symbols
from irkit.dialects.core.tensors import element_of
from irkit.dialects.core.uses import operands_of, replace_uses, uses_of
from irkit.dialects.core.walk import walk
from irkit.dialects.hlo.base import compatible
from irkit.dialects.interfaces import may_have
from irkit.transforms.rewrite.building import Builder
from irkit.transforms.rewrite.cleanup import erase_dead, is_dead
from irkit.transforms.rewrite.matchers import Capture, Op
from irkit.transforms.rewrite.positions import stand_in

_SPARE_REWRITES = 200
"""How often the same op may be rewritten in turn, beyond once for each op and operand there is."""


@dataclass(frozen=True)
class Pattern:
    roots: tuple[Op, ...]
    function: Callable[..., Any]


@dataclass
class ForOpsWith(RewritePattern):
    """A pattern of xDSL's, which the driver tries only on the ops that have this trait."""

    trait: type[OpTrait]
    inner: RewritePattern

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        self.inner.match_and_rewrite(op, rewriter)


def pattern(*roots: Op | type) -> Callable[[Callable[..., Any]], Pattern]:
    """Call `function(builder, *captures)` where one of `roots` matches. A class is a `Capture`.

    The function returns what replaces the op's results, or None to leave it.
    """
    if not roots or not all(isinstance(root, Op | type) for root in roots):
        raise TypeError("@pattern(...) takes an m.Op, an op class or an interface")
    matchers = tuple(root if isinstance(root, Op) else Capture(root) for root in roots)

    def define(function: Callable[..., Any]) -> Pattern:
        for count in (matcher.captures for matcher in matchers):
            try:
                inspect.signature(function).bind(*range(1 + count))
            except TypeError:
                message = f"must take a builder and {plural(count, 'capture')}"
                raise TypeError(f"the pattern {function.__name__} {message}") from None
        return Pattern(matchers, function)

    return define


@dataclass(frozen=True)
class PatternPass(ModulePass):
    """A subclass gives `name` and `patterns`. Of those that match an op, the first one counts."""

    patterns: ClassVar[Sequence[Pattern | RewritePattern]]
    greedy: ClassVar[bool] = True
    """Whether to go on until nothing changes. If not, each op is tried once, and no new one."""

    def roots(self, module: ModuleOp) -> Iterable[Operation]:
        """The ops to try, in order."""
        return walk(module)[1:]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(self, op, self.patterns)


def apply_patterns(
    step: PatternPass,
    module: ModuleOp,
    patterns: Sequence[Pattern | RewritePattern],
    *,
    erases_dead: bool = False,
) -> None:
    """With `erases_dead`, also of the ops that were dead before any rewrite."""
    kinds = Pattern | RewritePattern
    if not isinstance(patterns, Sequence) or not all(isinstance(p, kinds) for p in patterns):
        what = "a tuple of functions under @pattern and instances of RewritePattern"
        raise Error(f"the patterns of {step.name} must be {what}")
    _Driver(step, module, patterns).run(erases_dead=erases_dead)


class _Rewriter(PatternRewriter):
    def replace_all_uses_with(
        self, from_value: SSAValue, to_value: SSAValue | None, safe_erase: bool = True
    ) -> None:
        if to_value is None or to_value is from_value:
            super().replace_all_uses_with(from_value, to_value, safe_erase)
            return
        users = [use.operation for use in uses_of(from_value)]
        replace_uses(from_value, to_value)
        for user in users:
            self.notify_op_modified(user)


class _PatternBuilder(Builder):
    """Holds a refusal back, since a later rewrite may overcome it."""

    refusal: tuple[str, Operation] | None = None

    def refuse(self, reason: str, op: Operation | None = None) -> None:
        self.refusal = (reason, op or self.root)


class _Driver:
    """In the order of xDSL's `PatternRewriteWalker`, which would print the module in an error."""

    def __init__(
        self, step: PatternPass, module: ModuleOp, patterns: Sequence[Pattern | RewritePattern]
    ) -> None:
        self._step, self._module = step, module
        self._candidates = cache(partial(_candidates, patterns))
        self._symbols, self._worklist = Symbols(), dict[Operation, None]()
        self._refusals: dict[tuple[Operation, int], tuple[str, Operation]] = {}
        self._depths: dict[Operation, int] = {}
        """How many rewrites, each of the last one's result, have led to an op."""
        self._most = 0
        self._looping: dict[str, None] = {}
        self._made: dict[Operation, None] = {}
        self._maybe_dead: list[object] = []
        self._rewriter = rewriter = _Rewriter(InsertPoint.at_end(module.body.block))
        rewriter.operation_insertion_handler.append(self._inserted)
        rewriter.operation_modification_handler.append(self._revisit)
        rewriter.operation_replacement_handler.append(self._replaced)
        rewriter.operation_removal_handler.append(self._removed)

    def run(self, *, erases_dead: bool) -> None:
        while self._sweep(erases_dead=erases_dead) and self._step.greedy:
            pass
        for reason, op in self._refusals.values():
            if op.parent is not None:
                remark(reason, op)

    def _sweep(self, *, erases_dead: bool) -> bool:
        ops, changed = list(self._step.roots(self._module)), False
        self._most = self._most or _SPARE_REWRITES + len(ops) + sum(map(len, map(operands_of, ops)))
        # A dict is a stack on which no op stands twice.
        self._worklist = dict.fromkeys(
            op for op in reversed(ops) if erases_dead or self._candidates(type(op))
        )
        while self._worklist:
            op, _ = self._worklist.popitem()
            if erases_dead and is_dead(op):
                changed |= bool(erase_dead([op]))
            elif op.parent is not None:
                changed |= any(map(self._try, self._candidates(type(op)), repeat(op)))
        return changed

    def _try(self, candidate: Pattern | RewritePattern, op: Operation) -> bool:
        rewriter = self._rewriter
        self._root, rewriter.has_done_action = op, False
        author = candidate.function if isinstance(candidate, Pattern) else type(candidate)
        try:
            if isinstance(candidate, Pattern):
                self._rewrite(candidate, op)
            else:
                rewriter.current_operation, rewriter.name_hint = op, None
                rewriter.insertion_point = InsertPoint.before(op)
                candidate.match_and_rewrite(op, rewriter)
        except (Error, MemoryError):
            raise
        except Exception as error:
            file = getattr(inspect.getmodule(author), "__file__", None)
            cause = f"failed at {describe_failure(error, file)}"
            if isinstance(error, _WrongResult):
                cause = str(error)
            raise Error(f"the pattern {author.__name__} {cause}", position_of(op)) from error
        if not rewriter.has_done_action:
            return False
        depth = self._depths.get(op, 0) + 1
        self._depths |= dict.fromkeys([op, *(i for new in self._made for i in walk(new))], depth)
        if depth > self._most - _SPARE_REWRITES // 2:
            self._looping[author.__name__] = None
        if depth > self._most:
            cause = f"after {depth:,} rewrites, this op still matches {', '.join(self._looping)}"
            raise Error(f"{self._step.name} does not converge: {cause}", position_of(op))
        erase_dead(self._maybe_dead)
        self._made, self._maybe_dead = {}, []
        return True

    def _rewrite(self, candidate: Pattern, op: Operation) -> None:
        if self._refusals:
            self._refusals.pop((op, id(candidate)), None)
        for root in candidate.roots:
            if (captures := root.match_op(op)) is not None:
                break
        else:
            return
        b, operands = _PatternBuilder(op, symbols=self._symbols), tuple(operands_of(op))
        b.options = self._step
        if (returned := candidate.function(b, *captures)) is None:
            for new in reversed(b.made):
                if not any(result.uses for result in new.results):
                    Rewriter.erase_op(new)
            if b.refusal:
                self._refusals[op, id(candidate)] = b.refusal
            return
        values = _replacements(b, returned)
        for new in b.made:
            self._inserted(new)
        self._maybe_dead += b.made.keys() - {value.owner for value in values}
        if values and values == list(op.results):
            self._maybe_dead += [operand.owner for operand in operands]
            self._rewriter.notify_op_modified(op)
        elif any(value.owner is op for new in b.made for value in new.operands):
            raise _WrongResult("uses a result of the op that it replaces")
        else:
            self._rewriter.replace(op, [], values)

    def _revisit(self, op: Operation) -> None:
        if self._step.greedy:
            self._worklist[op] = None

    def _inserted(self, op: Operation) -> None:
        if not origin_of(op).position and not origin_of(op).names:
            inherit_location(op, self._root)
        self._made[op] = None
        self._revisit(op)

    def _replaced(self, op: Operation, values: Sequence[SSAValue | None]) -> None:
        # A name that the pattern chose stays.
        olds = {
            new: old
            for old, new in zip(op.results, values, strict=True)
            if new is not None and new.name_hint in (None, old.name_hint)
        }
        for owner in self._made:
            if owner.results and all(result in olds for result in owner.results):
                stand_in(owner, [olds[result] for result in owner.results], op)

    def _removed(self, op: Operation) -> None:
        self._maybe_dead += [operand.owner for inner in walk(op) for operand in operands_of(inner)]


def _candidates(
    patterns: Sequence[Pattern | RewritePattern], op_type: type[Operation]
) -> list[Pattern | RewritePattern]:
    def may_match(candidate: Pattern | RewritePattern) -> bool:
        if isinstance(candidate, Pattern):
            return any(may_have(op_type, root.kind) for root in candidate.roots)
        return not isinstance(candidate, ForOpsWith) or op_type.has_trait(candidate.trait)

    return list(filter(may_match, patterns))


class _WrongResult(Exception):
    """What a pattern returned cannot replace the op."""


def _replacements(b: Builder, returned: Any) -> list[SSAValue]:
    op = b.root
    returned = returned.results if isinstance(returned, Operation) else returned
    items = list(returned) if isinstance(returned, Sequence) else [returned]
    if len(items) != len(op.results):
        counts = f"{plural(len(items), 'value')} for {plural(len(op.results), 'result')}"
        raise _WrongResult(f"returns {counts}")
    values: list[SSAValue] = []
    for old, new in zip(op.results, items, strict=True):
        if isinstance(new, bool):
            raise _WrongResult(f"returns {new}, where it must return a value or None")
        if not isinstance(new, SSAValue):
            new = b.full_like(old, new)
        elif isinstance(new.owner, Operation) and new.owner.parent is None:
            raise _WrongResult(f"returns a {new.owner.name} that is in no block; b.emit adds it")
        if new.type != old.type and not (
            compatible(new.type, old.type) and element_of(new) == element_of(old)
        ):
            raise _WrongResult(f"returns a {clip(str(new.type))} for a {clip(str(old.type))}")
        values.append(b.cast(new, old.type))
    return values
