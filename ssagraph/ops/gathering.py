"""Advanced indexing.

An index has one entry per axis: a `Span`, a position, or an array of positions. The arrays have one shape,
and every position is in bounds. What is selected has that shape, followed by the sizes of the spans.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Arg, Array, Data, Operand, Operation, Shape, Size, Span, Type, type_of

from . import elementwise as ew
from . import sizes
from .control import when
from .definition import IndexedOperation, Op, Pullback, Update, UpdateOperation, Write, require, require_ints
from .pointwise import astype
from .reductions import fit
from .shapes import broadcasts_to, zeros
from .slicing import Index, numpy_slice, span_shape

POSITION = np.dtype(np.int64)
# So few cotangents lose little, even if all are added to one element.
_FEW = 256


def selected_shape(index: Index) -> Shape:
    shapes = {type_of(entry).shape for entry in index if not isinstance(entry, Span)} - {()}
    require(len(shapes) == 1, "the index needs arrays, all of one shape")
    return shapes.pop() + span_shape(index)


def _selection(x: Operand, index: Index) -> Type:
    require(len(index) == type_of(x).rank, "the index needs one entry per axis")
    for entry in index:
        if isinstance(entry, Span):
            require_ints(*entry)
        else:
            require(type_of(entry).dtype == POSITION, "positions must be i64")
    return type_of(x).with_shape(selected_shape(index))


def unravel(flat: Operand, shape: Shape) -> list[Operand]:
    """Positions in a flattened array, as positions along each of its axes."""
    positions = []
    for size in shape[:0:-1]:
        positions.append(ew.remainder(flat, size))
        flat = ew.floor_divide(flat, size)
    return [flat, *reversed(positions)]


def _split(x: Array, index: Index) -> tuple[Array, Index]:
    """A view of `x` with the spans applied and moved to the back, and the positions for its front axes."""
    if Span not in map(type, index):
        return _flattened(x, index) if x.flags.c_contiguous else (x, index)
    view = x[tuple([numpy_slice(entry) if isinstance(entry, Span) else slice(None) for entry in index])]
    order = sorted(range(len(index)), key=lambda axis: isinstance(index[axis], Span))
    return view.transpose(order), tuple([entry for entry in index if not isinstance(entry, Span)])


def _flattened(x: Array, positions: Index) -> tuple[Array, Index]:
    """NumPy is several times as quick with one array of positions."""
    flat = positions[0]
    for size, along in zip(x.shape[1:], positions[1:], strict=True):
        flat = flat * size + along
    return x.ravel(), (flat,)


def _last_writes(view: Array, positions: Index) -> Array:
    """A mask of the positions that no later one repeats."""
    flat = np.ravel_multi_index(positions, view.shape[: len(positions)])
    _, from_the_end = np.unique(flat.ravel()[::-1], return_index=True)
    last = np.zeros(flat.shape, bool)
    last.flat[flat.size - 1 - from_the_end] = True
    return last


class IndexGet(Op):
    operation_class = IndexedOperation
    linear_in = (0,)
    is_by_element = True

    def infer(self, x: Operand, index: Index) -> Type:
        return _selection(x, index)

    def run(self, x: Array, index: Index) -> Any:
        view, positions = _split(x, index)
        return view[positions]

    def vjp(self, back: Pullback, g: Operand, x: Operand, index: Index) -> None:
        index, shape, dtype = back.value(index), back.shape(x), type_of(x).dtype
        double = np.result_type(dtype, float)

        def scatter(adjoint: Operand) -> Operand:
            return index_put(adjoint, index, g, accumulate=True)

        # Repeated positions add up one by one. It is in double if that costs little beside the gather.
        is_few = dtype == double or sizes.is_at_most(
            sizes.product(type_of(g).shape), sizes.larger(ew.floor_divide(sizes.product(shape), 4), _FEW)
        )
        when(is_few, lambda: back.update(x, scatter))
        when(
            is_few is not True and ew.logical_not(is_few),
            lambda: back.add(x, scatter(zeros(Type(double, shape)))),
        )


class Scatter(Write):
    """A write to the positions that an advanced index selects, one after another."""

    def window(self, index: Index) -> Shape:
        return selected_shape(index)

    def overwritten(self, x: Operand, index: Index) -> Operand:
        return index_get(x, index)

    def undo(self, result: Operand, index: Index, overwritten: Operand) -> Operand:
        return index_put(result, index, overwritten, accumulate=False)


class IndexPut(Scatter):
    """Writes a value, broadcast and cast. Of repeated positions the last wins, unless they accumulate."""

    linear_in = (0, 2)

    def infer(self, x: Operand, index: Index, value: Operand, *, accumulate: bool) -> Type:
        require(broadcasts_to(type_of(value).shape, _selection(x, index).shape), "the value does not fit")
        return type_of(x)

    def run_in_place(self, x: Array, index: Index, value: Data, *, accumulate: bool) -> Array:
        view, positions = _split(x, index)
        # NumPy follows memory order, which decides the last write, so everything goes in C order.
        positions = tuple(np.asarray(entry, order="C") for entry in positions)
        value = np.asarray(astype(value, x.dtype), order="C")
        if accumulate:
            np.add.at(view, positions, np.broadcast_to(value, selected_shape(index)))  # type: ignore[arg-type]
        else:
            view[positions] = value
        return x

    def vjp(
        self, back: Pullback, g: Operand, x: Operand, index: Index, value: Operand, *, accumulate: bool
    ) -> None:
        index = back.value(index)
        type_ = type_of(value)._replace(shape=back.shape(value))
        if not sizes.at_most(sizes.product(selected_shape(index)), _FEW):
            # Where the value was broadcast, `add` sums its cotangents more accurately than the scatter.
            type_ = type_of(g).with_shape(selected_shape(index))
        x_grad, value_grad = index_put_grad(
            g, index, type_.shape, value_type=type_.element, accumulate=accumulate
        )
        back.add(value, value_grad)
        back.add(x, x_grad)


class IndexCombine(Scatter):
    """`at` of the ufunc named `of`, with a value of the selection's shape.

    Each step is computed in the value's dtype, which only for an array of integers or bools may be wider.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # The `vjp` for each ufunc that has one. They are in `combining.py`, since they need sorting.
        self.pullbacks: dict[str, Callable[[Pullback, Operand, Operand, Index, Operand], None]] = {}

    def infer(self, x: Operand, index: Index, value: Operand, *, of: str) -> Type:
        dtype, shape, _ = _selection(x, index)
        require(type_of(value).shape == shape, "the value does not fit")
        require(type_of(value).dtype == dtype or dtype.kind in "biu", "the dtypes differ")
        return type_of(x)

    def run_in_place(self, x: Array, index: Index, value: Data, *, of: str) -> Array:
        getattr(np, of).at(*_split(x, index), value)
        return x

    def vjp(self, back: Pullback, g: Operand, x: Operand, index: Index, value: Operand, *, of: str) -> None:
        if of not in self.pullbacks:
            raise CompileError(f"np.{of}.at has no derivative", "Use np.add.at, or a loop.")
        self.pullbacks[of](back, g, x, back.value(index), value)


class IndexPutGradOperation(UpdateOperation, IndexedOperation):
    value_shape = Arg[Shape](2)


class IndexPutGrad(Update):
    """The transpose of `index_put`: gives `x_grad` like the cotangent, and `value_grad` like the value.

    The value's shape and dtype are arguments, since the index cannot tell what was broadcast or cast.
    """

    operation_class = IndexPutGradOperation
    linear_in = (0,)

    def infer(
        self, g: Operand, index: Index, shape: Shape, *, value_type: Type, accumulate: bool
    ) -> list[Type]:
        require(broadcasts_to(shape, _selection(g, index).shape), "the value does not fit")
        return [type_of(g), value_type.with_shape(shape)]

    def run_in_place(
        self, g: Array, index: Index, shape: Shape, *, value_type: Type, accumulate: bool
    ) -> list[Data]:
        view, positions = _split(g, index)
        taken = view[positions]
        if not accumulate and taken.size:
            taken[~_last_writes(view, positions)] = 0
            view[positions] = 0
        return [g, fit(taken, value_type.with_shape(shape))]

    def vjp(
        self,
        back: Pullback,
        gs: Sequence[Operand],
        g: Operand,
        index: Index,
        shape: Shape,
        *,
        accumulate: bool,
        **_: object,
    ) -> None:
        back.add(g, index_put(gs[0], back.value(index), gs[1], accumulate=accumulate))


class NonzeroOperation(Operation):
    mask = Arg[Operand](0)
    count = Arg[Size](1)


class Nonzero(Op):
    """The positions of the `count` true elements of a vector."""

    operation_class = NonzeroOperation

    def infer(self, mask: Operand, count: Size) -> Type:
        require_ints(count)
        require(type_of(mask).rank == 1 and type_of(mask).dtype == bool, "the mask must be a bool vector")
        return Type(POSITION, (count,))

    def run(self, mask: Array, count: int) -> Array:
        return np.flatnonzero(mask)


index_get = IndexGet("index_get")
index_put = IndexPut("index_put")
index_combine = IndexCombine("index_combine")
index_put_grad = IndexPutGrad("index_put_grad")
nonzero = Nonzero("nonzero")
