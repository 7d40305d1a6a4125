"""The cells of dynamic mode. Tensors are views of them, just as traced arrays are of theirs."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Sequence
from weakref import WeakSet

from ssagraph.ir import Operand, current_builder
from ssagraph.ops.definition import Op
from ssagraph.ops.shapes import reshape
from ssagraph.ops.slicing import slice_, whole
from ssagraph.trace.arrays.cells import Cell, Link
from ssagraph.trace.arrays.layout import Strides, dense
from ssagraph.trace.arrays.views import View
from ssagraph.trace.objects.signatures import Described

from .kernels import buffer_of
from .recorder import Recorder
from .tape import GradAccumulator, Node, PersistentStep, Step

_dense = functools.lru_cache(maxsize=1024)(dense)
_whole = functools.lru_cache(maxsize=1024)(View.onto)


class Eager(Recorder):
    """The builder that the library's rules run against in dynamic mode."""

    def new_cell(self, operand: Operand, strides: Strides) -> Cell:
        node = operand if isinstance(operand, Node) else Node(operand)
        if node.source is not None:
            node = node.for_another_cell() if self.is_recording else node.with_source(None)
        return EagerCell(node, strides)

    def value_of(self, operand: Operand) -> Operand:
        return operand.data


class EagerCell(Cell, Described):
    """Holds a node. Between two reads of all of it, writes share one buffer, so each costs its slice."""

    is_local = is_in_scope = True
    # The first tensor that is made of a cell owns it. Any later one is a view.
    has_owner = False
    is_parameter = False
    # The cells, itself included, that a compiled call gave as copies but that may stand for the same memory.
    _overlapping: WeakSet[EagerCell] | None = None
    _is_spoiled = False
    # If it holds the items of a list: the cells that they were given.
    _items: Sequence[EagerCell] = ()

    def __init__(self, node: Node, strides: Strides) -> None:
        self._node = node
        node.is_held = True
        self._is_private = False
        self.type = node.type
        self.whole = _whole(node.type.shape)
        self.strides = strides
        self.is_shared = False
        self.accumulator: GradAccumulator | None = None

    @property
    def storage(self) -> object:
        """What is the same for all the cells that a write to this one may reach."""
        return self if self._overlapping is None else self._overlapping

    @property
    def links(self) -> dict[Cell, Link]:
        return {}

    def link(self, other: Cell, link: Link) -> None:
        """Nothing is left to run time here: what was made as a copy is one."""

    def may_overlap(self, other: EagerCell) -> None:
        """From now on, a write to either makes it an error to read the other."""
        _join([*self._standing_for(), *other._standing_for()])

    def unstack(self, shape: tuple[int, ...], *, are_distinct: bool) -> list[EagerCell]:
        """A cell for each of the items that lie in a row in this one. Each is freed on its own."""
        flat = self.read()
        if isinstance(step := flat.source, Step):
            flat = flat.with_source(
                PersistentStep(step.kind, step.args, step.attrs, step.inputs, step.outputs)
            )
        stack = _taken(PersistentStep, reshape, flat, shape)
        rows = [_taken(Step, slice_, stack, (k, *whole(shape[1:]))) for k in range(shape[0])]
        self._items = cells = [EagerCell(row, _dense(shape[1:])) for row in rows]
        if self._overlapping is not None or not are_distinct:
            _join(self._standing_for())
        return cells

    @property
    def is_private(self) -> bool:
        return self._is_private

    def signature(self) -> Hashable:
        return self.type, self.strides

    @property
    def needs_gradient(self) -> bool:
        return self._node.source is not None

    @property
    def is_leaf(self) -> bool:
        return self._current().source in (None, self.accumulator)

    @property
    def is_leaf_parameter(self) -> bool:
        return self.is_parameter and self.is_leaf

    def start_gradient(self) -> None:
        if not self.needs_gradient:
            self.accumulator = self.accumulator or GradAccumulator(self.type)
            self.accumulator.is_open = True
            self._node = self._node.with_source(self.accumulator)

    def stop_gradient(self) -> None:
        if self.accumulator:
            self.accumulator.is_open = False
        self._node = self._node.with_source(None)

    def read(self) -> Node:
        self._is_private = False
        return self._current() if self.accumulator or self._is_spoiled else self._node

    def read_through(self, view: View) -> Operand:
        part = self._with_buffer(view.read)
        self._is_private &= buffer_of(getattr(part, "data", None)) is not buffer_of(self._node.data)
        return part

    def change(self, write: Callable[[Operand], Operand]) -> None:
        eager, old = current_eager(), self._current()
        eager.updated = None
        new = self._with_buffer(write)
        if new is not old:
            node = new.for_another_cell() if isinstance(new, Node) else Node(new)
            self.replace(node, is_recorded=eager.is_recording)
            self._is_private = eager.updated is not None and buffer_of(self._node.data) is eager.updated

    def replace(self, node: Node, *, is_recorded: bool) -> None:
        """Hold new contents. A change off the tape leaves the history as it was, and so a leaf a leaf."""
        if not is_recorded:
            node = Node(node.data, self._node.source, self._node.position)
        elif node.source is None and self.accumulator and self.accumulator.is_open:
            node = Node(node.data, self.accumulator)
        self._node, self._is_private, node.is_held = node, False, True
        if self._overlapping is not None:
            self._spoil_others()

    def assign(self, data: Operand) -> None:
        """Take over an array of this cell's type, off the tape."""
        self._node = Node(data, self.accumulator if self.accumulator and self.accumulator.is_open else None)
        self._is_private = self._is_spoiled = False
        if self._overlapping is not None:
            self._spoil_others()

    def gradient(self) -> EagerCell | None:
        """The cell that holds the gradient of this leaf, if it has one."""
        if self.accumulator is None or not self.accumulator.has_gradient:
            return None
        if self.accumulator.cell is None:
            self.accumulator.hand_to(new_cell(self.accumulator.total()))
        cell: EagerCell = self.accumulator.cell
        return cell

    def set_gradient(self, data: Operand) -> None:
        if self.accumulator is None:
            self.accumulator = GradAccumulator(self.type)
            self.accumulator.is_open = False
        self.accumulator.clear(set_to_zero=False)
        self.accumulator.add(data)

    def _standing_for(self) -> list[EagerCell]:
        return [self, *self._items]

    def _spoil_others(self) -> None:
        for cell in self._overlapping or ():
            cell._is_spoiled, cell._overlapping = cell is not self, None

    def _current(self) -> Node:
        if self._is_spoiled:
            raise RuntimeError(
                "this Tensor may share memory with one that has been written since a compiled function gave "
                "it, and cannot follow that write. In the function, append and return x.clone()."
            )
        source = self._node.source
        if type(source) is Step and source.is_freed and self.accumulator and self.accumulator.is_open:
            # A leaf that was written on the tape is a leaf again once that tape is gone.
            self._node = self._node.with_source(self.accumulator)
        return self._node

    def _with_buffer(self, action: Callable[[Operand], Operand]) -> Operand:
        eager = current_eager()
        eager.private = buffer_of(self._node.data) if self._is_private else None
        try:
            return action(self._current())
        finally:
            eager.private = None


def _join(cells: list[EagerCell]) -> None:
    groups = {id(cell._overlapping): cell._overlapping for cell in cells if cell._overlapping is not None}
    largest, *others = sorted(groups.values(), key=len, reverse=True) or [WeakSet()]
    for cell in itertools.chain(cells, *others):
        largest.add(cell)
        cell._overlapping = largest


def _taken(kind: type[Step], op: Op, node: Node, part: object) -> Node:
    data = op.run(node.data, part)
    return Node(data, node.source and kind(op, (node, part), {}, [node], [data]))


def eager_that(*, records: bool) -> Eager:
    eager = Eager()
    eager.is_recording = records
    return eager


def new_cell(data: Operand) -> EagerCell:
    """A cell that takes over an array which nothing else will change."""
    return EagerCell(Node(data), _dense(data.shape))


def current_eager() -> Eager:
    builder = current_builder()
    assert isinstance(builder, Eager)
    return builder
