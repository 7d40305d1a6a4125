"""The item at a position that data gives, as in `samples[rng.integers(n)]`.

Such a stand-in may be kept for any time. So it is a copy that cannot be changed or returned, and the items
must not change from then on. Otherwise the function is traced again, with a branch for each position.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Shape
from ssagraph.ops.gathering import index_get
from ssagraph.ops.shapes import iota
from ssagraph.ops.stacking import stack
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, Scalar
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.runs import FEWEST_ITEMS
from ssagraph.trace.flow.serials import is_numbered, note_copy, serial_of
from ssagraph.trace.objects.places import Items
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.parts import contents_of, kind_of

from .likeness import kind_of_item
from .selection import Pool, Selection


class Unselectable(CompileError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"data picks an item of a list, and {cause}", "Keep the items in one array.")


class DataSelection(Selection):
    def __init__(self, position: Operand) -> None:
        super().__init__(position)
        self._trace = current_trace()
        self._scope = self._trace.builder.scope

    def unlike(self, kinds: Sequence[Hashable]) -> NoReturn:
        self.give_up("the items are unlike")

    def give_up(self, cause: str) -> NoReturn:
        raise Unselectable(cause)

    def consider(self, details: Sequence[Hashable]) -> None:
        if isinstance(details[0], str):
            self.require_alike(details)

    def picking(self) -> AbstractContextManager[object]:
        if self._scope not in self._trace.builder.scope.outward():
            self.give_up("it is kept beyond its branch or its iteration")
        return self._trace.builder.inside(self._scope)

    def column(self, operands: Sequence[Operand]) -> Operand:
        return stack(tuple(operands), ())

    def row_of(self, cells: Sequence[Cell], row: Shape) -> tuple[Pool, list[int]]:
        members = list(dict.fromkeys(cells))
        held = {cell: cell.latest for member in members for cell in (member, *member.related)}
        self._trace.final_checks.append(lambda: self._require(all(x.latest is held[x] for x in held)))
        self._trace.has_copies = True
        # As far out as it can be, it is made once.
        scopes = {x.variable.last_set()[0] if x.is_written else x.variable.home for x in members}
        with self._trace.builder.inside(next(x for x in self._scope.outward() if x in scopes)):
            pool = Pool(members, row)
        rows = {cell: position for position, cell in enumerate(members)}
        return pool, [rows[cell] for cell in cells]

    def copied(self, copy: object, originals: Sequence[Any]) -> None:
        if not isinstance(copy, tuple):
            changes = self._trace.changes
            counts = {key: changes[key] for key in map(id, map(contents_of, originals))}
            self._trace.final_checks.append(
                lambda: self._require(all(changes[x] == counts[x] for x in counts))
            )
            self._trace.freeze(contents_of(copy))
            keys = [id(contents_of(x)) for x in originals]
            serial = self._operand(list(map(serial_of, keys))) if is_numbered(kind_of(copy)) else None
            note_copy(contents_of(copy), keys, serial)

    def _array(self, arrays: Sequence[Array]) -> Array:
        array = super()._array(arrays)
        if isinstance(array.cell, Pool):
            array.writable = None
        return array

    def _require(self, is_unchanged: bool) -> None:
        if not is_unchanged:
            self.give_up("the items are changed afterwards")


def can_shuffle(items: list[object]) -> bool:
    """Whether it is a long list of the caller's, which can get its own items back in their new order."""
    trace = current_trace()
    if (
        not trace.hints.may_roll
        or len(items) < FEWEST_ITEMS
        or id(items) not in CURRENT_OUTSIDE.get().origins
    ):
        return False
    is_unchanged = id(items) in trace.shuffled or Items(items) not in trace.open[0].journal
    stays_private = all(call.is_argument(items) for call in trace.open[1:] if call.is_call)
    # A list of numbers is better off growing.
    return is_unchanged and stays_private and kind_of_item(items[0]) is not Scalar


def shuffle(items: list[object], positions: Array, copies: object) -> None:
    """Put in the caller's list the `copies` of the items at these positions."""
    trace = current_trace()
    trace.has_rolled = True
    if type(copies) is not list:
        raise Unselectable("the items are unlike")
    with trace.at_top():
        order: Any = trace.shuffled.setdefault(id(items), Array.new(iota(len(items))))
    order.write(index_get(order.read(), (positions.read(),)))
    trace.record(Items(items), "a list")
    items[:] = copies
