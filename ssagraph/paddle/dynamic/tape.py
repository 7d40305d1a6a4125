"""The tape is a graph of immutable values. A write makes a new node, even where it runs in place."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from ssagraph.ir import Operand, Type, Value
from ssagraph.ops.markers import label
from ssagraph.ops.pointwise import cast
from ssagraph.trace.objects.typing import DType

RECORDING: ContextVar[bool] = ContextVar("recording", default=True)


_type = functools.lru_cache(maxsize=1024)(Type)
_serials = itertools.count()


class GradAccumulator:
    """Where the gradient of a leaf adds up. Zeros and a cell are made only for one who asks for them."""

    def __init__(self, type_: Type) -> None:
        self.is_open = True
        self.has_gradient = False
        # Once there is a cell, through which the gradient may be written, that holds the total.
        self.cell: Any = None
        self._total: Operand = None
        self._shape: Any = type_.shape
        self._dtype = type_.dtype

    def total(self) -> Operand:
        if self.cell is not None:
            return self.cell.read().data
        return np.zeros(self._shape, self._dtype)[()] if self._total is None else self._total

    def add(self, gradient: Operand) -> None:
        """None stands for zeros, such as a leaf gets through `floor`."""
        self.has_gradient = True
        if gradient is None:
            return
        if self.cell is not None:
            self.cell.replace(Node(self.total() + gradient), is_recorded=False)
        else:
            self._total = gradient if self._total is None else self._total + gradient

    def hand_to(self, cell: Any) -> None:
        self.cell, self._total = cell, None

    def clear(self, set_to_zero: bool) -> None:
        """The cell is let go, so that a gradient that somebody kept stays as it was."""
        self.cell = self._total = None
        if not set_to_zero:
            self.has_gradient = False


class Step:
    """One recorded op. It holds its results' data and not their nodes, so the graph has no cycles."""

    __slots__ = ("args", "attrs", "inputs", "is_freed", "kind", "outputs", "serial")

    def __init__(
        self, kind: Any, args: Sequence[Any], attrs: Any, inputs: Sequence[Node], outputs: Sequence[Operand]
    ) -> None:
        self.kind = kind
        self.args = args
        self.attrs = attrs
        # The nodes among the arguments that a gradient may pass to.
        self.inputs = inputs
        self.outputs = outputs
        self.serial = next(_serials)
        self.is_freed = False

    def free(self) -> None:
        self.args = self.inputs = self.outputs = ()
        self.kind = self.attrs = None
        self.is_freed = True


class PersistentStep(Step):
    """A step that a backward pass does not free. It lasts until all that follows it has let go of it."""

    __slots__ = ()

    def free(self) -> None:
        pass


class Node(Value):
    """An array or a NumPy scalar, and where its gradient goes: to a step, to an accumulator, or nowhere."""

    __slots__ = ("casts", "data", "is_held", "position", "source")

    def __init__(
        self, data: Operand, source: Step | GradAccumulator | None = None, position: int = 0
    ) -> None:
        self.type = _type(data.dtype, data.shape)
        self.name = self.operation = self.least = self.limit = None
        self.data = data
        self.source = source
        self.position = position
        # Its promoted copies, by dtype. Since a write makes a new node, none can go stale.
        self.casts: dict[DType, Operand] | None = None
        # Whether it is, or was, the contents of a cell.
        self.is_held = False

    def promoted(self, dtype: DType) -> Operand:
        if self.casts is None:
            self.casts = {}
        copy = self.casts.get(dtype)
        if copy is None:
            copy = self.casts[dtype] = cast.run(self.data, to=_type(dtype, ()))
        return copy

    def with_source(self, source: Step | GradAccumulator | None) -> Node:
        node = Node(self.data, source)
        node.casts = self.casts = {} if self.casts is None else self.casts
        return node

    def for_another_cell(self) -> Node:
        """A copy, or an op that was simplified away, gives its operand's node, but has its own gradient."""
        if self.source is None or not (self.is_held or type(self.source) is GradAccumulator):
            return self
        kind = Step if type(self.source) is Step else PersistentStep
        return self.with_source(kind(label, (self,), {}, [self], [self.data]))

    def __repr__(self) -> str:
        return f"<node: {self.type}>"


def can_have_gradient(data: Operand) -> bool:
    return data.dtype.kind in "fc"
