"""Repeats, after each run, what the trace did to the caller's lists, dicts, attributes and variables."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, MutableMapping
from types import CellType
from typing import TypeAlias

from ssagraph.trace.objects.places import MISSING, Entry, Items, Nonlocal, Place, builtin_base
from ssagraph.trace.objects.storage import store
from ssagraph.trace.state.context import Trace
from ssagraph.trace.state.frames import Namespace
from ssagraph.trace.values.parts import items_of

from .exports import write_back
from .makers import Maker, Run
from .outside import Outside
from .results import Exporter

# Takes one of the caller's objects, and what to put in it.
Assign: TypeAlias = Callable[..., object]
# Makes them, from what a run gave.
Changes: TypeAlias = Callable[[Run], None]


class ShapeOfInput(Entry):
    """The shape that the function has assigned to an array from outside."""


def changes_of(trace: Trace, outside: Outside, exporter: Exporter) -> Changes:
    """All that the trace has changed so far."""
    changes: list[tuple[int, Assign, Maker]] = []
    for place, before in trace.open[0].journal.items():
        read = outside.origins[id(place.holder)]
        if read in outside.growing:
            if all(read != earlier for earlier, _, _ in changes):
                changes.append((read, *write_back(outside.growing[read], exporter)))
        elif id(place.holder) in trace.shuffled:
            changes.append((read, _reorder, exporter.maker(trace.shuffled[id(place.holder)])))
        else:
            assign, contents = _change(place, before)
            changes.append(
                (read, assign, (lambda run: MISSING) if contents is MISSING else exporter.maker(contents))
            )
        outside.keep_apart(read)

    def replay(run: Run) -> None:
        # All new contents come first, since they may be made from the old ones.
        for read, assign, contents in [(read, assign, make(run)) for read, assign, make in changes]:
            assign(run.reads[read], contents)

    return replay


def _change(place: Place, before: object) -> tuple[Assign, object]:
    """A function that assigns to the caller's object behind a place, and the contents to assign."""
    key, contents = place.key, place.get()
    if isinstance(place.holder, Namespace):
        return lambda globals_, new: Entry(globals_, key).set(new), contents
    if isinstance(place.holder, CellType):
        return lambda cell, new: Nonlocal(cell).set(new), contents
    if isinstance(place, ShapeOfInput):
        return lambda array, shape: setattr(array, "shape", shape), contents
    if isinstance(place, Entry):
        return lambda thing, new: None if new is MISSING else store(thing, str(key), new), contents
    old, new = items_of(before) or {}, items_of(contents) or {}
    if list(old) != list(new)[: len(old)] or (isinstance(contents, list) and len(old) != len(new)):
        return lambda container, whole: Items(container).set(whole), contents
    # The other items stay untouched, since another thread may be changing them.
    return _assign_items, {key: item for key, item in new.items() if item is not old.get(key, MISSING)}


def _reorder(items: list[object], order: Iterable[int]) -> None:
    items[:] = [items[position] for position in order]


def _assign_items(container: MutableMapping[Hashable, object], items: dict[Hashable, object]) -> None:
    base = builtin_base(container)
    for key, item in items.items():
        base.__setitem__(container, key, item)
