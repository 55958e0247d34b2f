"""Symbols: finding them, checking references to them, and naming new ones."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TypeVar

from xdsl import traits
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnregisteredAttr,
)
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.symbol_table import SymbolTable, get_name_if_symbol

from irkit.dialects.core.errors import suggestion
from irkit.dialects.core.walk import walk

OpT = TypeVar("OpT", bound=Operation)


class Symbols:
    """Looks symbols up in constant time. Valid until one is removed or renamed."""

    def __init__(self) -> None:
        self._tables: dict[Operation, dict[str, Operation]] = {}
        self._sole_users: dict[Operation, dict[str, Operation | None]] = {}

    def add(self, op: Operation) -> None:
        """It must be told of a symbol that is inserted."""
        if (table := op.parent_op()) and table in self._tables and (name := symbol_name(op)):
            self._tables[table][name] = op

    def find(self, user: Operation, reference: SymbolRefAttr, kind: type[OpT]) -> OpT:
        found = self.find_optional(user, reference)
        if isinstance(found, kind):
            return found
        if found is not None:
            raise VerifyException(f"{reference} is a {found.name}, not a {kind.name}")
        table = SymbolTable.get_nearest_symbol_table(user)
        siblings = [] if table is None else table.regions[0].ops
        names = [f"@{symbol_name(op)}" for op in siblings if isinstance(op, kind)]
        raise VerifyException(f"{reference} is not defined{suggestion(str(reference), names)}")

    def find_optional(self, user: Operation, reference: SymbolRefAttr | str) -> Operation | None:
        table = user
        while table is not None and not _is_table(type(table)):
            table = table.parent_op()
        if isinstance(reference, str):
            return self._within(table, reference)
        found = self._within(table, reference.root_reference.data)
        for name in reference.nested_references.data:
            found = self._within(found, name.data)
            if found is not None and is_private(found):
                return None
        return found

    def sole_user(self, symbol: Operation) -> Operation | None:
        """The op that names a private symbol, if just one did when that was first asked."""
        if (table := symbol.parent_op()) is None or not is_private(symbol):
            return None
        if table not in self._sole_users:
            users = self._sole_users[table] = {}
            for op in walk(table):
                for name in named_by(op):
                    users[name] = None if name in users else op
        user = self._sole_users[table].get(symbol_name(symbol) or "")
        return user if user and table.is_ancestor(user) else None

    def _within(self, table: Operation | None, name: str) -> Operation | None:
        if table is None or not _is_table(type(table)):
            return None
        if table not in self._tables:
            self._tables[table] = {
                symbol.data: op
                for op in table.regions[0].blocks[0].ops
                if (symbol := get_name_if_symbol(op)) is not None
            }
        return self._tables[table].get(name)


@cache
def _is_table(op_type: type[Operation]) -> bool:
    return op_type.has_trait(traits.SymbolTable, value_if_unregistered=False)


class SymbolUser:
    """An op with a part to its verifier that needs the symbol it refers to."""

    def verify_symbols(self, symbols: Symbols) -> None:
        raise NotImplementedError


def symbol_name(op: Operation) -> str | None:
    name = op.get_attr_or_prop("sym_name")
    return name.data if isinstance(name, StringAttr) else None


def is_private(op: Operation) -> bool:
    return op.get_attr_or_prop("sym_visibility") == StringAttr("private")


def referenced_names(op: Operation) -> Iterator[str]:
    """The root of each symbol reference in `op` or within it, whichever table it means."""
    for inner in walk(op):
        if inner.properties or inner.attributes:
            yield from named_by(inner)


def named_by(op: Operation) -> Iterator[str]:
    """The same, of the op alone."""
    pending: list[Attribute] = [*op.properties.values(), *op.attributes.values()]
    while pending:
        attribute = pending.pop()
        if not _may_name(type(attribute)):
            continue
        if isinstance(attribute, SymbolRefAttr):
            yield attribute.root_reference.data
        elif isinstance(attribute, ArrayAttr):
            pending.extend(attribute.data)
        elif isinstance(attribute, DictionaryAttr):
            pending.extend(attribute.data.values())
        elif isinstance(attribute, UnregisteredAttr):  # as `#hal.device.affinity<@device>`
            yield from re.findall(r"@([\w$.]+)", attribute.value.data)


@cache
def _may_name(kind: type[Attribute]) -> bool:
    return issubclass(kind, SymbolRefAttr | ArrayAttr | DictionaryAttr | UnregisteredAttr)


class UniqueNames:
    """Hands out `name`, `name_1`, `name_2` and so on, skipping those that are taken."""

    def __init__(self, taken: Iterable[str | None] = ()) -> None:
        self._taken = set(taken)
        self._suffixes: dict[str, int] = {}

    @staticmethod
    def within(module: ModuleOp) -> "UniqueNames":
        return UniqueNames(map(symbol_name, module.ops))

    def claim(self, stem: str) -> str:
        name = stem
        while name in self._taken:
            self._suffixes[stem] = self._suffixes.get(stem, 0) + 1
            name = f"{stem}_{self._suffixes[stem]}"
        self._taken.add(name)
        return name
