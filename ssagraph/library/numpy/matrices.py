"""Diagonals and triangles."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial, singledispatch

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Size, Span
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.limits import clamped, require_size
from ssagraph.ops.scans import positions_along
from ssagraph.ops.shapes import iota, zeros
from ssagraph.trace.arrays.cells import Cell, Link
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.arrays.views import View, Window
from ssagraph.trace.objects.typing import ArrayLike, BoolLike, DTypeLike, IntLike, Numeric, Out
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import as_array, integer, operand, require_fits, wrap_shape

from .creation import adopt, array, array_shape
from .cumulative import cumprod
from .grids import arange
from .rearranging import flatten, moveaxis, swapaxes
from .reductions import sum_
from .selection import where
from .taking import set_flat
from .ufuncs import apply, made_from, output_array, require_shape


def selection(source: Array, select: Callable[[Array], Operand], *, writable: bool | None) -> Array:
    """A view of the elements that `select` picks, for where slices and reshapes cannot express it."""
    return Array(selected_cell(source.cell, source.view, select), writable=writable)


@singledispatch
def selected_cell(cell: Cell, view: View, select: Callable[[Array], Operand]) -> Cell:
    """In a trace it holds a copy, and a write to either is refused if the other is then read."""
    copy = Array.new(select(Array(cell, view)), None).cell
    for other in (cell, *cell.links):
        copy.link(other, Link(overlaps=True))
    return copy


def _diagonal_extent(x: Array, offset: Operand) -> tuple[Operand, Operand, Size]:
    """The row and column at which a diagonal of the last two axes starts, and its length."""
    row, column = sizes.larger(sizes.times(offset, -1), 0), sizes.larger(offset, 0)
    length = sizes.smaller(sizes.minus(x.sizes[-2], row), sizes.minus(x.sizes[-1], column))
    return row, column, sizes.larger(length, 0)


def _diagonal_number(offset: IntLike) -> Operand:
    number = integer(offset)
    require_fits(number, np.dtype(np.intc))
    return number


def _matrices(a: ArrayLike, axis1: IntLike, axis2: IntLike) -> Array:
    ensure(len(as_array(a).sizes) >= 2, ValueError, "diag requires an array of at least two dimensions")
    return moveaxis(a, (axis1, axis2), (-2, -1))


def diagonal_values(x: Array, offset: Operand = 0) -> Operand:
    """A copy of a diagonal of the last two axes, as the last axis."""
    *starts, length = _diagonal_extent(x, offset)
    last = len(x.sizes) - 2
    positions = {last + k: ew.add(iota(length), start) for k, start in enumerate(starts)}
    return x.viewed(x.view.gathered(positions, last)).read()


def _through_rows(x: Array, offset: Operand) -> Array:
    """A diagonal of the last two axes, as one stride through the rows of the array that `x` is cut from."""
    row, column, length = _diagonal_extent(x, offset)
    view = x.view.reshaped(x.sizes) if None in x.view.stages[-1].axes else x.view
    window = view.stages[-1]
    *stack, down, across = window.axes
    dropped = [axis for axis in range(len(window.source)) if axis not in window.axes]
    others, width = [*dropped, *stack], window.source[across]
    whole = view._replace(stages=(*view.stages[:-1], Window.onto(window.source)))
    merged = whole.rearranged([*others, down, across]).reshaped(
        (*(window.source[axis] for axis in others), sizes.times(window.source[down], width))
    )
    rows, columns = window.entries[down], window.entries[across]
    row_step = sizes.times(rows.step, width)
    corner = sizes.plus(sizes.times(rows.start, width), columns.start)
    start = sizes.plus(corner, sizes.plus(sizes.times(row, row_step), sizes.times(column, columns.step)))
    entries = [
        *(window.entries[axis] for axis in others),
        Span(start, length, sizes.plus(row_step, columns.step)),
    ]
    return x.viewed(merged.narrowed(dict(enumerate(entries))))


def diagonal_view(x: Array, offset: Operand = 0) -> Array:
    for view in (_through_rows(x, offset), _through_rows(swapaxes(x, -1, -2), sizes.times(offset, -1))):
        if view.layout is not None and 0 not in view.layout:
            return view
    return selection(x, partial(diagonal_values, offset=offset), writable=x.writable)


@implements(np.diagonal, method="diagonal")
def diagonal(a: ArrayLike, offset: IntLike = 0, axis1: IntLike = 0, axis2: IntLike = 1) -> Array:
    view = diagonal_view(_matrices(a, axis1, axis2), _diagonal_number(offset))
    return Array(view.cell, view.view, writable=False)


@implements(np.trace, method="trace")
def trace(
    a: ArrayLike,
    offset: IntLike = 0,
    axis1: IntLike = 0,
    axis2: IntLike = 1,
    dtype: DTypeLike | None = None,
    out: Out = None,
) -> Numeric:
    return sum_(
        made_from(diagonal_values(_matrices(a, axis1, axis2), _diagonal_number(offset)), a), -1, dtype, out
    )


@implements(np.diag)
def diag(v: ArrayLike, k: IntLike = 0) -> Array:
    x = as_array(v)
    ensure(len(x.sizes) in (1, 2), ValueError, "Input must be 1- or 2-d.")
    return diagonal(x, k) if x.sizes[1:] else diagflat(x, k)


@implements(np.diagflat)
def diagflat(v: ArrayLike, k: IntLike = 0) -> Array:
    x, offset = flatten(v), clamped(integer(k))
    size = sizes.plus(x.sizes[0], sizes.larger(offset, sizes.times(offset, -1)))
    require_size((size, size), x.type.dtype.itemsize)
    result = Array.new(zeros(x.type.with_shape((size, size))))
    set_item(_through_rows(result, offset), ..., x)
    return result


@implements(np.fill_diagonal)
def fill_diagonal(a: Numeric, val: ArrayLike, wrap: BoolLike = False) -> None:
    x = output_array(a)
    ensure(len(x.sizes) >= 2, ValueError, "array must be at least 2-d")
    width = wrap_shape(x.sizes)[1]
    if x.sizes[2:]:
        require_shape(x.sizes, x.sizes[:1] * len(x.sizes), "All dimensions of input must be of equal length")
        set_flat(x, slice(None, None, sum(width**k for k in range(len(x.sizes)))), val)
    elif wrap:
        set_flat(x, slice(None, None, width + 1), val)
    else:
        set_flat(_through_rows(x, 0), ..., val)


def _offsets(rows: IntLike, columns: IntLike | None) -> Numeric:
    """For each element of a matrix, the number of the diagonal that it lies on."""
    shape = array_shape((rows, rows if columns is None else columns))
    return wrap(ew.subtract(positions_along(shape, 1), positions_along(shape, 0)))


@implements(np.eye)
def eye(
    N: IntLike, M: IntLike | None = None, k: IntLike = 0, dtype: DTypeLike = float, order: str = "C"
) -> Array:
    return array(_offsets(N, M) == wrap(integer(k)), np.dtype(dtype), order=order)


implements(np.identity)(lambda n, dtype=None: eye(n, dtype=dtype))


@implements(np.tri)
def tri(N: IntLike, M: IntLike | None = None, k: IntLike = 0, dtype: DTypeLike = float) -> Array:
    return array(_offsets(N, M) <= k, np.dtype(dtype))


def _triangle(keeps: np.ufunc, m: ArrayLike, k: IntLike) -> Numeric:
    x = as_array(m)
    is_kept = apply(keeps, _offsets(*wrap_shape((x.sizes * 2)[-2:])), k)
    return made_from(where(is_kept, x, x.type.scalar(0)), x)


@implements(np.tril)
def tril(m: ArrayLike, k: IntLike = 0) -> Numeric:
    return _triangle(np.less_equal, m, k)


@implements(np.triu)
def triu(m: ArrayLike, k: IntLike = 0) -> Numeric:
    return _triangle(np.greater_equal, m, k)


@implements(np.diag_indices)
def diag_indices(n: IntLike, ndim: int = 2) -> tuple[Array, ...]:
    if isinstance(ndim, Array):  # NumPy would multiply the positions by it.
        raise CompileError("np.diag_indices with an array for ndim is not supported", "Pass an int.")
    return tuple(itertools.repeat(arange(n), known(ndim, "np.diag_indices")))


@implements(np.diag_indices_from)
def diag_indices_from(arr: ArrayLike) -> tuple[Numeric, ...]:
    shape = as_array(arr).sizes
    require_shape(shape, shape[:1] * max(len(shape), 2), "the input must be at least 2-d, with equal sizes")
    return (wrap(iota(shape[0])),) * len(shape)


def _triangle_indices(function: Callable[..., object], arr: ArrayLike, k: IntLike = 0) -> object:
    (rows, columns), k = known((wrap_shape(as_array(arr).sizes), k), f"np.{function.__name__}_from")
    return adopt(function(rows, k, columns))


implements(np.tril_indices_from)(partial(_triangle_indices, np.tril_indices))
implements(np.triu_indices_from)(partial(_triangle_indices, np.triu_indices))


@implements(np.vander)
def vander(x: ArrayLike, N: IntLike | None = None, increasing: BoolLike = False) -> Numeric:
    nodes = as_array(x)
    ensure(len(nodes.sizes) == 1, ValueError, "x must be a one-dimensional array or sequence.")
    (count,) = nodes.sizes if N is None else array_shape(N)
    factors = where(wrap(iota(count)) == 0, 1, array(nodes, np.promote_types(nodes.type.dtype, int))[:, None])
    return wrap(operand(cumprod(factors, 1)[:, :: 1 if increasing else -1]))
