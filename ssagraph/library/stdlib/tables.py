"""Gives a table the methods and operators of the kind of dict or set that it stands for."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ssagraph.trace.containers.tables import Table
from ssagraph.trace.rules import OBJECTS

from ..containers import Method, attach_operators, bound_method, giving_up
from . import counters, dicts, sets

_METHODS: dict[type, Mapping[str, Method]] = {set: sets.METHODS, Counter: dicts.METHODS | counters.METHODS}
_OPERATORS: dict[type, Mapping[str, Method]] = {
    set: sets.OPERATORS,
    Counter: dicts.OPERATORS | counters.OPERATORS,
}


def _operator(name: str) -> Method:
    def method(table: Table, *args: object) -> object:
        return _OPERATORS.get(table.kind, dicts.OPERATORS).get(name, giving_up("this operator"))(table, *args)

    return method


attach_operators(Table, {name: _operator(name) for operators in _OPERATORS.values() for name in operators})
attach_operators(dicts.View, sets.OF_KEYS)
OBJECTS[Table] = lambda table, name: bound_method(table, _METHODS.get(table.kind, dicts.METHODS), name)
# By this `**table` would know a mapping.
Table.keys = giving_up("unpacking it with `**`")  # type: ignore[attr-defined]
