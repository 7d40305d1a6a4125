"""Making sets, and the methods and operators of one whose members only a run knows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.containers.promotion import as_growing, before_resize, grow, why_plain
from ssagraph.trace.containers.tables import Table
from ssagraph.trace.flow.branches import choose, logical_and, logical_not
from ssagraph.trace.language.comprehensions import fold
from ssagraph.trace.language.mutation import fresh, prepare_change
from ssagraph.trace.language.patterns import is_in
from ssagraph.trace.rules import implements

from ..containers import Method, for_each, length_of, listed, send
from .dicts import View, has_run_time_keys

# CPython makes room for all their members at once, which gives another order than adding them one by one.
_SIZED = (set, frozenset, dict, Table)


@implements(set, takes_mixed=True)
def set_(iterable: object = (), /) -> Any:
    made = fresh(set())
    update(made, iterable)
    return made


def update(members: Any, /, *sources: Any) -> None:
    for source in sources:
        if isinstance(source, Table):
            grow(members)
        if isinstance(members, Table) and isinstance(source, _SIZED):
            members.lose_order()
        if isinstance(members, Table) or has_run_time_keys(source):
            is_ordered = not isinstance(members, Table) or not isinstance(source, _SIZED)
            for_each(source if is_ordered else _in_any_order(source), lambda x: send(members, "add", x))
        else:
            before_resize(members)
            prepare_change(members)
            members.update(source)


def _in_any_order(x: Any) -> Any:
    x = x.table if isinstance(x, View) and x.part == "keys" else x
    return x.entries(x.key_at, in_order=False) if isinstance(x, Table) else x


def _searchable(x: Any) -> Any:
    return x if isinstance(x, _SIZED) or (isinstance(x, View) and x.part == "keys") else set_(x)


def _gathered(*selections: tuple[Any, Callable[[object], object]]) -> Table:
    """A new set of the members of some containers that pass a test for each."""
    made = as_growing(set())
    if not isinstance(made, Table):
        raise why_plain(made, CompileError("the members of this set have to be constants", "Use a mask."))
    made.lose_order()
    for source, test in selections:
        for_each(_in_any_order(source), functools.partial(_add_if, made, test))
    return made


def _add_if(members: Table, test: Callable[[object], object], x: object) -> None:
    choose(test(x), lambda: _add(members, x), lambda: None)


def _among(others: list[Any], *, is_member: bool) -> Callable[[object], object]:
    """The test that something is in all of these, or in none."""

    def test(x: object, rest: list[Any] = others) -> object:
        if not rest:
            return True
        found = is_in(x, rest[0])
        return logical_and(found if is_member else logical_not(found), lambda: test(x, rest[1:]))

    return test


def union(*sets: object) -> Table:
    return _gathered(*[(members, lambda _: True) for members in sets])


def intersection(members: object, *others: object) -> Table:
    return _gathered((members, _among(list(map(_searchable, others)), is_member=True)))


def difference(members: object, *others: object) -> Table:
    return _gathered((members, _among(list(map(_searchable, others)), is_member=False)))


def symmetric_difference(members: object, other: object) -> Table:
    a, b = _searchable(members), _searchable(other)
    return _gathered((a, _among([b], is_member=False)), (b, _among([a], is_member=False)))


def _all(members: object, test: Callable[[object], object]) -> object:
    return fold(lambda _, x: test(x), _in_any_order(members), True, until=logical_not)


def _is_subset(members: object, other: object, /) -> object:
    return _all(members, _among([_searchable(other)], is_member=True))


def _comparison(test: Callable[..., object]) -> Method:
    """`test` says from the two lengths whether one may be a subset of the other."""
    return lambda a, b: logical_and(test(wrap(length_of(a)), wrap(length_of(b))), lambda: _is_subset(a, b))


def _add(members: Table, x: object, /) -> None:
    members.put(x)


def _discard(members: Table, x: object, /) -> None:
    is_found, entry = members.find(x)
    choose(wrap(is_found), lambda: members.remove(entry), lambda: None)


def _pop(members: Table, /) -> object:
    ensure(sizes.is_at_most(1, members.length), KeyError, "pop from an empty set")
    return members.pop_member()


def _subtract(members: Table, /, *others: object) -> None:
    members.lose_order()
    for other in others:
        for_each(listed(_in_any_order(other)), functools.partial(_discard, members))


def _in_place(combine: Method) -> Method:
    def change(members: Table, /, *others: object) -> None:
        result = combine(members, *others)
        members.clear()
        update(members, result)

    return change


_COMBINATIONS: dict[str, Method] = {
    "difference": difference,
    "intersection": intersection,
    "isdisjoint": lambda members, other: _all(other, _among([members], is_member=False)),
    "issubset": _is_subset,
    "issuperset": lambda members, other: _is_subset(other, members),
    "symmetric_difference": symmetric_difference,
    "union": union,
}
_CHANGES: dict[str, Method] = {
    "difference_update": _subtract,
    "intersection_update": _in_place(intersection),
    "symmetric_difference_update": _in_place(symmetric_difference),
}
METHODS: dict[str, Method] = {
    "add": _add,
    "clear": Table.clear,
    "copy": union,
    "discard": _discard,
    "pop": _pop,
    "remove": lambda members, x, /: members.remove(members.entry_of(x)),
    "update": update,
}
METHODS |= _COMBINATIONS | _CHANGES
_equal: Method = _comparison(lambda m, n: m == n)
_is_proper_subset = _comparison(lambda m, n: m < n)
_BINARY: dict[str, Method] = {
    "or": union,
    "and": intersection,
    "sub": difference,
    "xor": symmetric_difference,
}
_IN_PLACE = {"ior": "update", "iand": "intersection_update", "isub": "difference_update"}
_IN_PLACE["ixor"] = "symmetric_difference_update"


def _on_sets(function: Method) -> Method:
    def method(members: Table | View, other: Any) -> object:
        kinds = [x.kind if isinstance(x, (Table, View)) else type(x) for x in (members, other)]
        if not all(kind in (set, type({}.keys())) for kind in kinds):
            members.give_up("this operator with other than a set")
        return function(members, other)

    return method


def _changing(name: str, members: Table, other: object) -> Table:
    METHODS[name](members, other)
    return members


def _swapped(function: Method) -> Method:
    return lambda a, b: function(b, a)


_OF_KEYS: dict[str, Method] = {
    "eq": _equal,
    "ne": lambda a, b: logical_not(_equal(a, b)),
    "le": _is_subset,
    "ge": _swapped(_is_subset),
    "lt": _is_proper_subset,
    "gt": _swapped(_is_proper_subset),
}
_OF_KEYS |= _BINARY | {f"r{name}": _swapped(function) for name, function in _BINARY.items()}
OF_KEYS = {name: _on_sets(function) for name, function in _OF_KEYS.items()}
OPERATORS = {
    **OF_KEYS,
    **{op: _on_sets(functools.partial(_changing, name)) for op, name in _IN_PLACE.items()},
}


def _of_plain(name: str, members: set[object], /, *others: object) -> object:
    is_traced = any(map(has_run_time_keys, others))
    if is_traced and name in _COMBINATIONS:
        return METHODS[name](members, *others)
    if name in _CHANGES:
        (grow if is_traced else before_resize)(members)
        prepare_change(members)
    result = getattr(members, name)(*others)
    return fresh(result) if type(result) is set else result


implements(set.update, takes_mixed=True)(update)
for _name in (*_COMBINATIONS, *_CHANGES):
    implements(getattr(set, _name), takes_mixed=True)(functools.partial(_of_plain, _name))
