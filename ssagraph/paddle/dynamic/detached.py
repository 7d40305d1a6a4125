"""Cells that share memory with another, and have gradients of their own."""

from __future__ import annotations

from collections.abc import Callable

from ssagraph.ir import Operand, building
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.arrays.views import View

from .cells import EagerCell, current_eager, eager_that
from .tape import GradAccumulator, Node


class DetachedCell(EagerCell):
    """The memory of another cell, without its history."""

    def __init__(self, base: EagerCell) -> None:
        self._base: EagerCell = base._base if isinstance(base, DetachedCell) else base
        self.type, self.whole, self.strides = base.type, base.whole, base.strides
        self.is_shared = False
        self.accumulator = None
        # Once a write has given it a history of its own: a copy that has it, and the base's node at the time.
        self._twin: EagerCell | None = None
        self._seen: Node | None = None

    @property
    def storage(self) -> object:
        return self._base.storage

    def _standing_for(self) -> list[EagerCell]:
        return self._base._standing_for()

    @property
    def is_private(self) -> bool:
        return (self._twin or self._base).is_private

    @property
    def needs_gradient(self) -> bool:
        return self._twin is not None or (self.accumulator is not None and self.accumulator.is_open)

    @property
    def is_leaf(self) -> bool:
        return self._twin is None or self._twin.is_leaf

    def start_gradient(self) -> None:
        if not self.needs_gradient:
            self.accumulator = self.accumulator or GradAccumulator(self.type)
            self.accumulator.is_open = True

    def stop_gradient(self) -> None:
        self._twin = self._seen = None
        if self.accumulator:
            self.accumulator.is_open = False

    def read(self) -> Node:
        if twin := self._current_twin():
            return twin.read()
        return self._base.read().with_source(self.accumulator if self.needs_gradient else None)

    def read_through(self, view: View) -> Operand:
        if twin := self._current_twin():
            return twin.read_through(view)
        if self.needs_gradient:
            return view.read(self.read())
        with building(eager_that(records=False)):
            part = self._base.read_through(view)
        return Node(part.data) if isinstance(part, Node) else part

    def change(self, write: Callable[[Operand], Operand]) -> None:
        twin = self._current_twin() or (self._new_twin() if current_eager().is_recording else None)
        if twin:
            twin.change(write)
        with building(eager_that(records=False)):
            self._base.change(write)
        self._keep(twin)

    def replace(self, node: Node, *, is_recorded: bool) -> None:
        twin = self._twin or self._new_twin()
        twin.replace(node, is_recorded=is_recorded)
        self._base.replace(node, is_recorded=False)
        self._keep(twin)

    def assign(self, data: Operand) -> None:
        self._base.replace(Node(data), is_recorded=False)
        self._keep(None)

    def _new_twin(self) -> EagerCell:
        twin = EagerCell(self.read(), self.strides)
        twin.accumulator = self.accumulator
        return twin

    def _keep(self, twin: EagerCell | None) -> None:
        self._twin, self._seen = (None, None) if twin is None or twin.is_leaf else (twin, self._base._node)

    def _current_twin(self) -> EagerCell | None:
        if self._twin and self._seen is not self._base._node:
            self._seen = self._base.read()
            self._twin.replace(self._seen, is_recorded=False)
        return self._twin


def detached(array: Array) -> Array:
    assert isinstance(array.cell, EagerCell)
    return Array(DetachedCell(array.cell), array.view, writable=array.writable)


def off_tape(array: Array) -> Array:
    """What a result must be under `no_grad`, where a view would share the history of its base."""
    return detached(array) if isinstance(array.cell, EagerCell) and array.cell.needs_gradient else array
