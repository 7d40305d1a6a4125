"""The item of each round of a loop, and what becomes of the body's writes to it.

The stacks are made before the loop. If the body writes to a row or sets an attribute, the items get that
after the loop. So the body must not reach those items in any other way, and a stand-in must not outlive its
round. Otherwise the loop is unrolled.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any, NoReturn

from ssagraph.analysis.calls import reaches
from ssagraph.analysis.costs import volume
from ssagraph.ir import Operand, Shape, Value
from ssagraph.ops.stacking import stack, unstacked
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.flow.catching import innermost_path
from ssagraph.trace.flow.junction import Junction, State
from ssagraph.trace.flow.runs import Rounds, has_few_bodies
from ssagraph.trace.objects.places import MISSING, Entry
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.parts import contents_of, items_of
from ssagraph.trace.values.python_scalars import constants_might_spare

from .collecting import Collector
from .growth import is_large, may_overflow
from .likeness import is_stacked_for_free
from .objects import AnyOf
from .replacing import Replacements, Slots, can_replace
from .selection import Pool, Selection

# Constants make faster code, as the offsets of a stencil do. Fewer rounds than this keep theirs.
_FEWEST_TABULATED = 64
# Written items are copied in and out. Fewer than this are worth that only if they are small, or in a loop.
_FEWEST_COPIED, _SMALL = 256, 256


class RoundSelection(Selection):
    def __init__(self, rounds: Rounds) -> None:
        super().__init__(rounds.counter)
        self.rounds, self.site = rounds, rounds.construct.site
        self.collector = Collector(rounds, self._originals)
        # The ids of the items that the round has replaced so far.
        self._replaced: set[tuple[int, ...]] = set()
        self.replacements = Replacements(rounds)
        self._trace = current_trace()
        self._trace.has_rolled = rounds.has_items = True
        self._pools: dict[tuple[Cell, ...], Pool] = {}
        # The ids of the containers and objects that were read for all rounds at once.
        self._sources: set[int] = set()
        # Each stand-in for mutable containers, with what it held.
        self._copies: list[tuple[object, dict[Any, object]]] = []
        # Each stand-in for objects.
        self._objects: list[AnyOf] = []
        self._has_large_ints = False

    @staticmethod
    def of(rounds: Rounds) -> RoundSelection:
        rounds.selection = rounds.selection or RoundSelection(rounds)
        selection: RoundSelection = rounds.selection
        return selection

    def pick(self, items: Sequence[Any]) -> object:
        if self._replaced and tuple(map(id, items)) in self._replaced:
            self.give_up("it replaces an item that it also reaches in another way")
        return super().pick(items)

    def replace(self, slots: Slots, thing: object) -> None:
        self.replacements.new[slots.key] = slots, thing
        self._replaced.add(tuple(map(id, slots.items)))
        self._sources.update(map(id, slots.containers))

    def unlike(self, kinds: Sequence[Hashable]) -> NoReturn:
        self.rounds.split(kinds)

    def give_up(self, cause: str) -> NoReturn:
        self.rounds.give_up(cause)

    def consider(self, details: Sequence[Hashable]) -> None:
        self._has_large_ints |= any(map(is_large, details))
        if self.rounds.is_forced and not isinstance(details[0], tuple):
            return
        if len(set(details)) > 1 and (has_few_bodies(details) or _is_short_table(details)):
            self.unlike(details)

    def picking(self) -> AbstractContextManager[object]:
        if self.rounds.construct not in self._trace.open:
            self.give_up("an item is kept beyond its iteration")
        return self._trace.builder.inside(self.rounds.construct.scope)

    def column(self, operands: Sequence[Operand]) -> Operand:
        pairs = zip(operands, self.rounds.are_older(operands), strict=True)
        self._require([is_older and self._pays(x) for x, is_older in pairs])
        with self._trace.builder.inside(self.rounds.outside):
            return stack(tuple(operands), ())

    def row_of(self, cells: Sequence[Cell], row: Shape) -> tuple[Pool, list[int]]:
        with self._trace.builder.inside(self.rounds.outside):
            self._require([cell.is_in_scope and self._pays(cell.read()) for cell in cells])
            # In one order, a loop and its reverse share a stack.
            members = tuple(sorted(dict.fromkeys(cells), key=lambda cell: _age(cell.read())))
            if members not in self._pools:
                self._pools[members] = Pool(members, row)
        rows = {cell: position for position, cell in enumerate(members)}
        return self._pools[members], [rows[cell] for cell in cells]

    def copied(self, copy: object, originals: Sequence[Any]) -> None:
        if isinstance(copy, tuple):
            return
        holders = [x.held if isinstance(x, Instance) else x for x in originals]
        self._require([not self._trace.is_born_in(holder, self.rounds.construct) for holder in holders])
        self._sources.update(map(id, holders))
        self._trace.note_birth(contents_of(copy), self.rounds.construct)
        if isinstance(copy, AnyOf):
            self._objects.append(copy)
        else:
            self._copies.append((copy, dict(items_of(copy) or {})))

    def _pays(self, operand: Operand) -> bool:
        return self.rounds.is_forced or is_stacked_for_free(operand)

    def _require(self, are_fit: Sequence[bool]) -> None:
        """Leave each item that is not fit to an iteration of its own."""
        if not all(are_fit):
            self.unlike([is_fit or object() for is_fit in are_fit])

    def _originals(self, thing: object) -> Sequence[object] | None:
        return next((items for items, picked in self._picked.values() if picked is thing), None)

    def close(self, junction: Junction, entry: State, first: State, last: State) -> None:
        """At the end of the body, given the states before the loop, and as a round starts and ends."""
        body = list(self.rounds.construct.scope.region.walk())
        is_fallible = any(op.kind.may_fail for op in body)
        if any(reaches(op, constants_might_spare) for op in body) or (is_fallible and innermost_path()):
            self.give_up("its body may fail")
        carried = zip(junction.flatten(first), junction.flatten(last), strict=True)
        if may_overflow(body, carried, self._has_large_ints or any(map(is_large, entry.values()))):
            self.give_up("a sum in it may need more than 64 bits")
        if any(id(place.holder) in self._sources for place in self.rounds.construct.journal):
            self.give_up("it changes a container or an object that it takes items from")
        holders = [copy for copy, _ in self._copies] + [copy.held for copy in self._objects]
        if junction.aliases.involve(set(self._pools.values())) or not all(map(self._trace.is_alive, holders)):
            self.give_up("an item is kept beyond its iteration")
        for copy, held in self._copies:
            self._collect_items(copy, held)
        if is_fallible and self.replacements.new:
            self.give_up("it replaces its items, and may fail after some")
        self._check_pools(is_fallible)
        for copy in self._objects:
            self._collect_attributes(copy, is_fallible)
        picks = [items for items, _ in self._picked.values()]
        self.replacements.close(self.collector, picks, last.values())
        self.collector.close(junction, entry, first, last)

    def finish(self, assign: Callable[[dict[Hashable, object]], None]) -> None:
        """After the loop. `assign` gives new values to some of its variables."""
        for pool in self._pools.values():
            if pool.is_written:
                rows = unstacked(pool.read(), [member.type.shape for member in pool.members])
                for member, row in zip(pool.members, rows, strict=True):
                    Array(member).write(row)
        self.collector.finish(assign)

    def _check_pools(self, is_fallible: bool) -> None:
        entered = self.rounds.construct.scope.entered
        pooled = Counter(member for pool in self._pools.values() for member in pool.members)
        for pool in self._pools.values():
            for member in pool.members:
                is_used = member.variable in entered
                if pool.is_written:
                    related = member.related
                    is_used |= pooled[member] > 1 or any(
                        x in pooled or x.variable in entered for x in related
                    )
                if is_used and (member.is_written or pool.is_written):
                    self.give_up("it writes to an item that it also reaches in another way")
            if pool.is_written and not self._is_staged:
                if is_fallible:
                    self.give_up("it writes to its items, and may fail after some")
                is_once = not any(scope.is_loop for scope in self.rounds.outside.outward())
                if is_once and len(pool.members) < _FEWEST_COPIED and volume(pool.type.shape[1:]) > _SMALL:
                    self.give_up("it writes to a few large items, which is quicker than to copy them")

    @property
    def _is_staged(self) -> bool:
        """Whether the caller sees none of the writes, so that a failure need not hand them over."""
        return any(construct.is_call for construct in self._trace.open[1:])

    def _collect_items(self, copy: object, held: dict[Any, object]) -> None:
        now = items_of(copy) or {}
        changed = [key for key in held if now.get(key) is not held[key]]
        if list(now) != list(held) or not all(can_replace(held[key], now[key]) for key in changed):
            self.give_up("it changes an item that is a list or a dict")
        originals = self._originals(copy) or ()
        for key in changed:
            slots = Slots(originals, [key] * len(originals))
            self.replacements.new[slots.key] = slots, now[key]

    def _collect_attributes(self, copy: AnyOf, is_fallible: bool) -> None:
        if not (changes := copy.picked.changes()):
            return
        members = copy.picked.members
        others = {id(x) for other in self._objects if other is not copy for x in other.picked.members}
        is_alone = others.isdisjoint(map(id, members)) and len(set(map(id, members))) == len(members)
        if not is_alone or any(member.last_look > self.rounds.started for member in members):
            self.give_up("it sets an attribute of an item that it also reaches in another way")
        if is_fallible or any(value is MISSING for value in changes.values()):
            self.give_up("it sets an attribute of its items, and may fail after some")
        for name, value in changes.items():
            before = copy.picked.of_members(name)

            def assign(k: int, made: object, name: str = name, before: list[object] = before) -> None:
                if before[k] is not MISSING:
                    members[k].attributes.setdefault(name, before[k])
                self._trace.record(Entry(members[k].attributes, name), "an attribute")
                members[k].attributes[name] = made

            self.collector.add(value, assign)


def _is_short_table(details: Sequence[Any]) -> bool:
    if len(details) >= _FEWEST_TABULATED or not all(isinstance(x, int) for x in details):
        return False
    return len({b - a for a, b in pairwise(details)}) > 1


def _age(operand: Operand) -> int:
    return operand.serial if isinstance(operand, Value) else 0
