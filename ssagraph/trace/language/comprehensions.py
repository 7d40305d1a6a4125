"""List comprehensions and generator expressions. A long one, or one reduced at once, stays a loop."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from ssagraph.errors import CompileError
from ssagraph.ir import is_literal
from ssagraph.trace.arrays.handles import Array, Handle, Scalar, wrap
from ssagraph.trace.flow import loops
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.flow.iteration import Guarded, Indexed, can_push, indexed, is_indexed, items
from ssagraph.trace.flow.runs import Rounds
from ssagraph.trace.items.lookups import keys_by_round, may_vary
from ssagraph.trace.items.rounds import RoundSelection
from ssagraph.trace.items.sequences import run_for
from ssagraph.trace.state.context import Construct, current_trace
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import condition
from ssagraph.trace.values.parts import items_of

from .attributes import attr
from .calls import call
from .mutation import fresh
from .operators import setitem

_REDUCERS = (all, any, max, min, math.prod, sum, set, dict, Counter)
# A list comprehension over at most this many items is unrolled, which leaves it a plain list.
_SHORT = 8
# So is that of a dict or a set over this many, as long as that leaves its keys constant.
_FEW_KEYS = 32


@dataclass(eq=False)
class Each:
    """A `for` clause. `rest` gives the later clauses for one item."""

    iterable: object
    rest: Callable[[object], Clauses]
    # Whether a long Python container may be gone over in one loop.
    may_roll: bool = True


@dataclass(eq=False)
class OnlyIf:
    """An `if` clause."""

    test: object
    rest: Callable[[], Clauses]


# From the total so far and an element, the next total.
Step: TypeAlias = Callable[..., object]
# After the last clause comes the element, alone in a tuple.
Clauses: TypeAlias = Each | OnlyIf | tuple[object]


@dataclass(eq=False)
class Reducible:
    """A comprehension that goes straight to a function that will `fold` it."""

    clauses: Each
    # Set for a list, all of whose elements are made before the first is used.
    list_site: Hashable | None = None


def collect(clauses: Each, consumer: object = None) -> object:
    """A list comprehension, perhaps as the argument of `consumer`."""
    trace = current_trace()
    if (
        any(consumer is reducer for reducer in _REDUCERS)
        and (site := trace.site()) not in trace.hints.unrolled
    ):
        return Reducible(clauses, site)
    made = fresh([])
    outside = trace.open[-1]

    def append(_: object, element: object) -> None:
        if type(made) is list and (rounds := _rounds_over_items(outside)):
            RoundSelection.of(rounds).collector.add(element, lambda _, one: made.append(one))
        else:
            call(attr(made, "append"), element)

    _fold(append, clauses, None, None, made)
    return made


def gather(source: Each | tuple[object, ...], kind: type) -> object:
    """A dict or a set, from a comprehension or from the items of a display. Those of a dict are pairs."""
    made = fresh(kind())

    outside = current_trace().open[-1]

    def add(_: None, item: Any) -> None:
        rounds = _rounds_over_items(outside) if type(made) is dict else None
        if rounds and may_vary(item[0]) and (keys := keys_by_round(item[0], rounds)):
            RoundSelection.of(rounds).collector.add(item[1], lambda k, value: setitem(made, keys[k], value))
        else:
            setitem(made, *item) if kind is dict else call(attr(made, "add"), item)

    clauses = source if isinstance(source, Each) else Each(source, lambda item: (item,))
    _fold(add, clauses, None, None, made)
    return made


def generator(clauses: Each, consumer: object = None) -> object:
    if any(consumer is reducer for reducer in (*_REDUCERS, next)):
        return Reducible(clauses)
    if consumer is list or consumer is sorted:
        return collect(clauses)
    if can_push(clauses.iterable):
        # It hands its items on as its source does, so that the loops of the source stay loops.
        stage = Guarded(_elements(clauses))
        stage.push = lambda emit: _hand_on(clauses, emit)
        return stage
    # Python starts on the first iterable at once.
    return Guarded.over(lambda source: _elements(Each(source, clauses.rest)), clauses.iterable)


def fold(step: Step, iterable: object, total: object, until: Callable[[Any], object] | None = None) -> Any:
    """`functools.reduce` as a loop of the program, which may end once `until(total)` holds."""
    if not isinstance(iterable, Reducible):
        # A step may ask which object an item is, in ways that no stand-in sees.
        is_numeric = type(iterable) in (list, tuple) and all(isinstance(x, Handle) for x in iterable)  # type: ignore[attr-defined]
        return _fold(step, Each(iterable, lambda item: (item,), is_numeric and not until), total, until)
    if iterable.list_site is None:
        return _fold(step, iterable.clauses, total, until)
    elements = []

    def noting(total: object, element: object) -> object:
        elements.append(element)
        return step(total, element)

    total = _fold(noting, iterable.clauses, total, None)
    if not all(map(_keeps_its_value, elements)):
        reason = CompileError("making this list changes its own elements", "Copy each element.")
        current_trace().unroll([iterable.list_site], reason)
    return total


def decided(test: object) -> bool:
    """The truth of a condition that Python itself must follow."""
    try:
        return bool(known(wrap(condition(test)), "a generator"))
    except CompileError:
        raise CompileError(
            "data decides whether this generator gives another item, so its items cannot be taken one by one",
            "Use it up in one for statement, or make a list of it first.",
        ) from None


def _rounds_over_items(outside: Construct) -> Rounds | None:
    """If the trace stands directly in a loop over like items, and that directly in `outside`."""
    constructs = current_trace().open
    rounds: Rounds | None = constructs[-1].rounds
    return rounds if rounds and rounds.has_items and constructs[-2] is outside else None


def _fold(
    step: Step, clauses: Clauses, total: object, until: Callable[[Any], object] | None, made: object = None
) -> object:
    """`made` is the container that the steps fill, if they do."""
    if isinstance(clauses, tuple):
        return step(total, clauses[0])
    if isinstance(clauses, OnlyIf):
        return choose(clauses.test, lambda: _fold(step, clauses.rest(), total, until, made), lambda: total)
    done: object = False

    def body(item: object) -> None:
        nonlocal total, done
        total = _fold(step, clauses.rest(item), total, until, made)
        done = until and until(total)

    unrolls = 0 if made is None else _FEW_KEYS if type(made) in (dict, set) else _SHORT
    carried = ["total", "done"] if until else ["total"]
    source = clauses.iterable
    if unrolls and is_indexed(source):
        source = indexed(source)
        is_short = is_literal(source.length) and source.length <= unrolls
        rows = Indexed(source.length, source.item, source.now).made_from(source)
        source = source.in_python() if is_short else rows
    loop = run_for if clauses.may_roll else loops.run_for
    loop(
        source,
        body,
        assigned=carried,
        live=carried,
        stop=until and "done",
        works_on=(clauses.rest, total, made),
    )
    return total


def _hand_on(clauses: Each, emit: Callable[[object], object]) -> None:
    """Give each element to `emit`, until that returns True."""
    _fold(lambda _, element: emit(element), clauses, False, lambda is_done: is_done)


def _elements(clauses: Clauses) -> Iterator[object]:
    if isinstance(clauses, tuple):
        yield clauses[0]
    elif isinstance(clauses, Each):
        for item in items(clauses.iterable):
            yield from _elements(clauses.rest(item))
    elif decided(clauses.test):
        yield from _elements(clauses.rest())


def _keeps_its_value(element: object) -> bool:
    """Whether making the later elements of a list cannot have changed this one."""
    if isinstance(element, Array):
        return not any(cell.is_in_scope and cell.is_written for cell in (element.cell, *element.cell.links))
    if isinstance(element, tuple):
        return all(map(_keeps_its_value, (items_of(element) or {}).values()))
    return isinstance(element, (Scalar, str)) or is_literal(element)
