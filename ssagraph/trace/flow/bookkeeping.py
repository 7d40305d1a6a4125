"""Loops that only keep Python's books, such as one that parses a string or fills a table of names.

As a loop of the program, such a one would make run-time values of what Python needs to know, and the trace
would start again for each. So it runs in Python, for as long as its iterations emit no operation.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from itertools import count, islice
from types import FunctionType
from typing import Any, TypeGuard

from ssagraph.trace.arrays.handles import Boxed, Choice, Handle, Scalar, TracedSequence
from ssagraph.trace.objects.containers import TracedContainer
from ssagraph.trace.objects.places import Nonlocal
from ssagraph.trace.state.context import Retry, current_trace
from ssagraph.transpile import is_converted

# A loop over more constants is better off in the program.
MOST_CONSTANTS = 1000
# The same for the iterations of a whole nest.
_MOST_IN_NEST = 4000
# How many items of a container, and how many things in all, are looked at to guess what a loop is for.
_SAMPLE, _MOST_SEEN = 4, 200
_MOST_COUNTED = 8
# How many lists loops must have indexed for code to count as full of tables, and the operations for a term.
_SEVERAL_TABLES, _SMALL_TERM = 3, 24
_RUN_TIME = Handle, Boxed, Choice, TracedSequence, TracedContainer


def idle_iterations(site: Hashable) -> Iterator[int]:
    """The positions of the iterations to run in Python. The first that emits an operation is the last."""
    trace = current_trace()
    hints, start = trace.hints, trace.idle_count
    for position in () if site in hints.computing else count():
        emitted = trace.builder.count
        yield position
        trace.spend(site)
        if trace.builder.count != emitted:
            if position == 0:
                hints.computing.add(site)
            return
        trace.refund()
        trace.idle_count += 1
        if trace.idle_count - start > _MOST_IN_NEST:
            hints.computing.add(site)
            raise Retry


def keeps_books(*parts: object) -> bool:
    """A guess from the variables of a loop: they hold text or containers, and nothing from a run."""
    things = list(_reached(parts))
    return any(isinstance(x, (str, list, dict, set)) for x in things) and not any(map(_is_data, things))


def counts_items(length: int, *parts: object) -> bool:
    """A guess that a short loop goes over the positions of a list, and so would have to be unrolled.

    It is made only once a loop has been, since code that does this once tends to do it often.
    """
    hints = current_trace().hints
    if length <= _MOST_COUNTED and _reads_tables(parts):
        return True
    is_likely = length <= _MOST_COUNTED and bool(hints.unrolled) and not hints.rolled
    return is_likely and any(type(x) in (list, tuple) and len(x) == length for x in _reached(parts))


def table_iterations(*parts: object) -> Iterator[int]:
    """The same guess for a `while`: the iterations to run in Python, for as long as they are small."""
    builder = current_trace().builder
    for position in range(_MOST_COUNTED if _reads_tables(parts) else 0):
        emitted = builder.count
        yield position
        if builder.count - emitted > _SMALL_TERM:
            return


def note_table(indexed: object) -> None:
    """Call before an item is read at a run-time position."""
    trace = current_trace()
    if _is_table(indexed) and len(indexed) > _MOST_COUNTED and trace.is_carried(indexed):
        trace.hints.tables.add(trace.container_sites.get(id(indexed)))


def _is_table(x: object) -> TypeGuard[list[object]]:
    return type(x) is list and bool(x) and isinstance(x[0], (int, float, Scalar))


def _reads_tables(parts: Iterable[object]) -> bool:
    """Whether a loop sees a list of numbers, in code where several such have each cost an attempt."""
    hints = current_trace().hints
    return len(hints.tables) >= _SEVERAL_TABLES and not hints.rolled and any(map(_is_table, _reached(parts)))


def sees_data(thing: object) -> bool:
    """The same guess, of a function or a container: whether it holds anything from a run."""
    return any(map(_is_data, _reached([thing])))


def _is_data(x: object) -> bool:
    return isinstance(x, _RUN_TIME)


def _reached(roots: Iterable[object]) -> Iterator[Any]:
    pending = list(roots)
    for thing in islice(pending, _MOST_SEEN):
        yield thing
        if isinstance(thing, FunctionType) and is_converted(thing):
            pending += [Nonlocal(cell).get() for cell in thing.__closure__ or ()]
        elif isinstance(thing, (list, tuple, dict)):
            pending += islice(thing.values() if isinstance(thing, dict) else thing, _SAMPLE)
