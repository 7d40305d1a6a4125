"""Lets each round of a loop put new arrays in the place of its own item's, as `params[i] = ...` does.

The containers get them after the loop. Until then they hold the old arrays, so the body must not reach those
in any way but as the items of the present round.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.flow.runs import Rounds
from ssagraph.trace.objects.places import Items
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.parts import items_of

from .anywhere import Unselectable
from .collecting import Collector
from .likeness import kind_of_item


class Slots(NamedTuple):
    """For each round: a list or a dict, and a key that it has."""

    containers: Sequence[Any]
    keys: Sequence[Hashable]

    @property
    def key(self) -> tuple[tuple[int, Hashable], ...]:
        return tuple(zip(map(id, self.containers), self.keys, strict=True))

    @property
    def items(self) -> list[object]:
        return [container[key] for container, key in zip(*self, strict=True)]


class Replacements:
    def __init__(self, rounds: Rounds) -> None:
        self._rounds = rounds
        self.new: dict[Hashable, tuple[Slots, object]] = {}

    def close(self, collector: Collector, picks: Iterable[Sequence[object]], state: Iterable[object]) -> None:
        """`picks` has the items behind each stand-in, and `state` is what the round ends with."""
        if not self.new:
            return
        slots = [slot for key, _ in self.new.values() for slot in key.key]
        columns = [column for key, _ in self.new.values() for column in _columns(key.items)]
        own = {tuple(map(id, column)) for column in columns}
        old = {id(item) for column in columns for item in column}
        cells = {item.cell for column in columns for item in column if isinstance(item, Array)}
        others = [item for items in picks if tuple(map(id, items)) not in own for item in items]
        seen = {container for container, _ in slots}
        held = [*others, *(x for thing in (*state, *collector.things) for x in _contents(thing, seen))]
        is_read = any(cell.variable in self._rounds.construct.scope.entered for cell in cells)
        is_held = any(id(x) in old or (isinstance(x, Array) and x.cell in cells) for x in held)
        if is_read or is_held or len(set(slots)) < len(slots):
            self._rounds.give_up("it replaces an item that it also reaches in another way")
        for key, thing in self.new.values():
            collector.add(thing, lambda k, made, key=key: _put(key.containers[k], key.keys[k], made))  # type: ignore[misc]


def can_replace(old: object, new: object) -> bool:
    """Whether they are arrays or tuples of arrays, which differ only in their elements."""
    if isinstance(old, Array) and isinstance(new, Array):
        return _outline(old) == _outline(new)
    is_tuple = isinstance(old, tuple) and isinstance(new, tuple) and kind_of_item(old) == kind_of_item(new)
    return is_tuple and all(map(can_replace, old, new))  # type: ignore[call-overload]


def note_use(thing: object) -> None:
    """For a use that reads no element, and that a loop which replaces these arrays must know of."""
    if isinstance(thing, Array) and thing.bound is True and thing.cell.is_in_scope:
        thing.cell.read()
    for part in thing if isinstance(thing, tuple) else ():
        note_use(part)


def _outline(array: Array) -> object:
    sizes = array.sizes
    return (
        array.type,
        array.writable,
        array.layout and [x for x, n in zip(array.layout, sizes, strict=True) if n != 1],
    )


def _columns(items: Sequence[Any]) -> Iterator[Sequence[object]]:
    yield items
    for column in zip(*items, strict=True) if isinstance(items[0], tuple) else ():
        yield from _columns(column)


def _contents(thing: object, seen: set[int]) -> Iterator[object]:
    if id(thing) not in seen:
        seen.add(id(thing))
        yield thing
        for item in (items_of(thing) or {}).values():
            yield from _contents(item, seen)


def _put(container: Any, key: Hashable, item: object) -> None:
    if id(container) in current_trace().shuffled:
        raise Unselectable("the items are changed afterwards")
    current_trace().record(Items(container), f"a {type(container).__name__}")
    container[key] = item
