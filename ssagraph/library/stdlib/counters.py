"""`collections.Counter`. Its own methods serve both a plain one and one whose keys are data."""

from __future__ import annotations

import functools
import itertools
import operator
from collections import Counter
from collections.abc import Callable
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import Choice
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.containers.promotion import as_growing
from ssagraph.trace.containers.tables import Table
from ssagraph.trace.flow.branches import choose, logical_not
from ssagraph.trace.flow.iteration import Once, range_
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.comprehensions import Each, collect
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.language.operators import getitem, setitem
from ssagraph.trace.language.patterns import is_in
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import IntLike
from ssagraph.trace.rules import Rule, implements

from ..containers import Method, for_each, send
from .dicts import for_each_item, has_run_time_keys, is_mapping

_COUNT = Rule("count", lambda pair: pair[1], takes_mixed=True)


@implements(Counter, takes_mixed=True)
def counter(source: object = None, /, **counts: object) -> Any:
    made = fresh(Counter())
    _change(operator.add, made, source, **counts)
    return made


def _change(combine: Callable[..., object], counts: Any, source: Any = None, /, **named: object) -> None:
    def change(key: object, count: object = 1) -> None:
        setitem(counts, key, combine(getitem(counts, key), count))

    if isinstance(source, (Instance, Choice)):
        raise CompileError("counting the items of this object is not supported", "Pass a list or a dict.")
    if source is not None and not is_mapping(source) and not has_run_time_keys(source):
        source = Counter(list(source))
    if is_mapping(source):
        for_each_item(source, change)
    elif source is not None:
        for_each(source, change)
    for_each_item(named, change)


def _most_common(counts: Any, n: IntLike | None = None) -> object:
    ranked = call(sorted, send(counts, "items"), key=_COUNT, reverse=True)
    return ranked if n is None else getitem(ranked, slice(call(max, n, 0)))


def _elements(counts: Any) -> object:
    def repeat(pair: Any) -> Each:
        return Each(range_(pair[1]), lambda _: (pair[0],))

    repeated: Any = collect(Each(send(counts, "items"), repeat))
    if isinstance(repeated, GrowingList):
        return Once(itertools.chain, repeated.length, repeated.item)
    return fresh(itertools.chain(repeated))


def _combined(combine: Callable[..., object], a: Any, b: Any) -> object:
    """Of the counts for the keys of both, those that come out above zero."""
    if any((x.kind if isinstance(x, Table) else type(x)) is not Counter for x in (a, b)):
        (a if isinstance(a, Table) else b).give_up("this operator with other than a Counter")
    made = as_growing(Counter())

    def keep(key: object) -> None:
        count: Any = call(combine, getitem(a, key), getitem(b, key))
        choose(count > 0, lambda: setitem(made, key, count) is None, lambda: False)

    for_each(a, keep)
    for_each(b, lambda key: choose(logical_not(is_in(key, a)), lambda: keep(key), lambda: None))
    return made


def _in_place(combine: Callable[..., object], a: Table, b: object) -> Table:
    result = _combined(combine, a, b)
    a.clear()
    for_each_item(result, a.put)
    return a


METHODS: dict[str, Method] = {
    "elements": _elements,
    "most_common": _most_common,
    "subtract": functools.partial(_change, operator.sub),
    "total": lambda counts: call(sum, send(counts, "values")),
    "update": functools.partial(_change, operator.add),
}
OPERATORS: dict[str, Method] = {
    "pos": lambda counts: _combined(operator.add, counts, Counter()),
    "neg": lambda counts: _combined(operator.sub, Counter(), counts),
}
_COMBINATIONS: dict[str, Method] = {"add": operator.add, "sub": operator.sub, "or": max, "and": min}
for _name, _combine in _COMBINATIONS.items():
    OPERATORS[_name] = functools.partial(_combined, _combine)
    OPERATORS[f"i{_name}"] = functools.partial(_in_place, _combine)
    OPERATORS[f"r{_name}"] = lambda b, a, combine=_combine: _combined(combine, a, b)
for _name, _method in METHODS.items():
    implements(getattr(Counter, _name), takes_mixed=True)(_method)
implements(Counter.copy)(counter)
