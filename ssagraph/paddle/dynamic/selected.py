"""Cells for the views that slices and reshapes cannot express."""

from __future__ import annotations

from collections.abc import Callable

from ssagraph.ir import Operand, building
from ssagraph.library.numpy.matrices import selected_cell
from ssagraph.ops import sizes
from ssagraph.ops.shapes import iota, reshape
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.arrays.views import View

from .cells import EagerCell, eager_that
from .tape import Node


class SelectedCell(EagerCell):
    """The elements that `select` picks from an array. They are picked again after a write to it."""

    has_owner = True

    def __init__(self, source: Array, select: Callable[[Array], Operand]) -> None:
        assert isinstance(source.cell, EagerCell)
        self._base, self._source, self._select = source.cell, source, select
        # What the base held, and what was selected from that.
        self._seen: Node | None = None
        self._selected: Node
        self.type = self._node.type
        self.whole, self.strides = View.onto(self.type.shape), None
        self.is_shared = self._is_private = False
        self.accumulator = None

    @property
    def storage(self) -> object:
        return self._base.storage

    def _standing_for(self) -> list[EagerCell]:
        return self._base._standing_for()

    @property
    def _node(self) -> Node:  # type: ignore[override]
        now, seen = self._base.read(), self._seen
        is_current = seen is not None and now.data is seen.data and now.source is seen.source
        if not is_current or getattr(self._selected.source, "is_freed", False):
            with building(eager_that(records=True)):
                self._selected, self._seen = self._select(self._source).for_another_cell(), now
            self._selected.is_held = True
        return self._selected

    def change(self, write: Callable[[Operand], Operand]) -> None:
        self._write_back(write(self._node))

    def replace(self, node: Node, *, is_recorded: bool) -> None:
        with building(eager_that(records=is_recorded)):
            self._write_back(node)

    def assign(self, data: Operand) -> None:
        self.replace(Node(data), is_recorded=False)

    def _write_back(self, contents: Operand) -> None:
        """Only a selection without repeats is writable."""
        shape = self._source.sizes
        count = sizes.product(shape)
        positions = self._select(Array.new(reshape(iota(count), shape)))
        Array(self._base, self._source.view.reshaped((count,)).gathered({0: positions}, 0)).write(contents)


@selected_cell.register
def _in_dynamic_mode(cell: EagerCell, view: View, select: Callable[[Array], Operand]) -> EagerCell:
    return SelectedCell(Array(cell, view), select)
