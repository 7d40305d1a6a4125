"""Counting values in bins."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Shape, Type
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.foreign import call_foreign
from ssagraph.ops.gathering import POSITION, index_get, index_put
from ssagraph.ops.pointwise import astype
from ssagraph.ops.shapes import iota, reshape, static_size, zeros
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, BoolLike, DTypeLike, IntLike, Numeric, RealLike
from ssagraph.trace.rules import implements, require_default
from ssagraph.trace.state.warning import warn_if
from ssagraph.trace.values.operands import as_array, as_shape, integer, is_integer, operand

from .creation import array, as_real
from .cumulative import cumsum
from .grids import linspace
from .joining import diff
from .rearranging import atleast_2d, flatten, transpose
from .reductions import all_, any_, max_, min_, sum_
from .selection import where
from .sorting import searchsorted
from .taking import as_positions
from .ufuncs import apply, example, made_from, require_shape

# As powers of two: the values that NumPy tallies at a time, and the most elements in all the tallies here.
_BLOCK_BITS, _TALLIED_BITS = 16, 14


def _tally(shape: Shape, places: Sequence[Numeric], weights: ArrayLike | None, dtype: DTypeLike) -> Numeric:
    """The weights, or else ones, added up at places that are known to be in bounds."""
    amounts = 1 if weights is None else reshape(operand(weights), as_array(places[0]).sizes)
    return wrap(
        index_put(zeros(Type(np.dtype(dtype), shape)), tuple(map(operand, places)), amounts, accumulate=True)
    )


def _tally_in_blocks(
    shape: Shape, places: Sequence[Numeric], weights: ArrayLike | None, dtype: DTypeLike
) -> Numeric:
    """`_tally` for float weights, which add up in double precision, block by block in several tallies."""
    (count,) = as_array(places[0]).sizes
    # A power of two, so that blocks take turns by a mask.
    most = 1 << max(
        _TALLIED_BITS - static_size(Type(POSITION, shape), unknown=2**_TALLIED_BITS).bit_length(), 0
    )
    blocks = sizes.smaller(sizes.steps_in(count, 2**_BLOCK_BITS), most)
    block = (wrap(iota(count)) >> _BLOCK_BITS) & (most - 1)
    tallies = _tally((blocks, *shape), [block, *places], weights, np.result_type(dtype, float))
    return array(sum_(tallies, 0), dtype)


@implements(np.bincount)
def bincount(x: ArrayLike, weights: ArrayLike | None = None, minlength: IntLike = 0) -> Numeric:
    places = as_positions(x)
    ensure(len(places.sizes) == 1, ValueError, "bincount needs a one-dimensional array")
    ensure(operand(all_(places >= 0)), ValueError, "'list' argument must have no negative elements")
    if weights is not None:
        require_shape(
            as_array(weights).sizes, places.sizes, "The weights and list don't have the same length."
        )
        # NumPy counts nothing in integers, whatever the weights.
        weights = None if places.sizes == (0,) else as_real(weights)
    size = sizes.larger(*as_shape([max_(places, initial=-1) + 1, minlength]))
    return _tally((size,), [places], weights, POSITION if weights is None else float)


@implements(np.digitize)
def digitize(x: ArrayLike, bins: ArrayLike, right: BoolLike = False) -> Numeric:
    edges, side = as_array(bins), "left" if right else "right"
    ensure(as_array(x).type.dtype.kind != "c", TypeError, "x may not be complex")
    # The first step that is not flat gives the direction. A NaN breaks no order.
    before, after = as_real(edges[:-1]), as_real(edges[1:])
    is_first_step = (before != after) & (cumsum(before != after) == 1)
    rises = all_(before < after, where=is_first_step)
    is_monotonic = ~any_(where(rises, before > after, before < after))
    ensure(operand(is_monotonic), ValueError, "bins must be monotonically increasing or decreasing")
    places = searchsorted(where(rises, edges, edges[::-1]), x, side)
    return made_from(where(rises, places, wrap(edges.sizes[0]) - places))


@implements(np.histogram_bin_edges)
def bin_edges(
    a: ArrayLike, bins: Any = 10, range: Sequence[RealLike] | None = None, weights: ArrayLike | None = None
) -> Array:
    message = "Converting input from bool to <class 'numpy.uint8'> for compatibility."
    warn_if(as_array(a).type.dtype == bool, RuntimeWarning, message)
    return _edges(a, bins, range, weights)


def _edges(
    a: ArrayLike, bins: Any, range: Sequence[RealLike] | None, weights: ArrayLike | None = None
) -> Array:
    if as_array(a).type.dtype.kind == "c":
        raise CompileError("a histogram of complex numbers is not supported", "Use their .real or np.abs.")
    if isinstance(bins, str):
        a = array(a, np.uint8) if as_array(a).type.dtype == bool else a
        require_default("weights", weights, None)
        dtype = np.histogram_bin_edges(example(a), bins).dtype
        args = [operand(a), bins, None if range is None else operand(range)]
        return Array.new(*call_foreign(np.histogram_bin_edges, args, [Type(dtype, ("edges",))]))  # type: ignore[arg-type]
    if (edges := as_array(bins)).sizes:
        is_sorted = len(edges.sizes) == 1 and operand(~any_(edges[:-1] > edges[1:]))
        ensure(is_sorted, ValueError, "`bins` must increase monotonically, when an array")
        return edges
    x = flatten(a)
    ensure(sizes.is_at_most(1, integer(bins)), ValueError, "`bins` must be positive, when an integer")
    if range is None:
        x = x if x.type.dtype.kind == "f" else array(x, float)
        is_empty = wrap(sizes.is_equal(x.sizes[0], 0))
        range = where(is_empty, 0, min_(x, initial=np.inf)), where(is_empty, 1, max_(x, initial=-np.inf))
    low, high = range
    is_proper = (low <= high) & apply(np.isfinite, low) & apply(np.isfinite, high)
    ensure(operand(is_proper), ValueError, "the range must be finite, and in order")
    dtype, widening = np.result_type(example(low), example(high), x.type.dtype, 1.0), (low == high) * 0.5
    return as_array(linspace(low - widening, high + widening, bins + 1, dtype=dtype))


def _bins_by_search(x: Array, cuts: Array) -> Numeric:
    """How many of the edges each value has reached. The last bin includes its end."""
    dtype = np.result_type(x.type.dtype, cuts.type.dtype)
    x, cuts = array(x, dtype), array(cuts, dtype)
    # Among edges with a NaN, the search may not get as far as the last one.
    return apply(np.maximum, searchsorted(cuts, x, "right") - (x == cuts[-1]), 0)


def _even_bins(x: Array, cuts: Array) -> Numeric:
    """`_bins_by_search` for even bins. As in NumPy, the edges correct an estimate that may be off by one."""
    ensure(operand(all_(cuts[:-1] < cuts[1:])), ValueError, "Too many bins for data range.")
    count, ends = wrap(cuts.sizes[0]) - 1, array(cuts, float)
    estimate = (x - ends[0]) / (ends[-1] - ends[0]) * count
    near = astype(operand(apply(np.fmin, apply(np.fmax, estimate, 0), count - 1)), POSITION)
    low, high = (wrap(index_get(operand(side), (near,))) for side in (cuts[:-1], cuts[1:]))
    return wrap(near) + (x >= low) + ((x >= high) & (x != cuts[-1]))


def _histogram(
    places: Sequence[Numeric],
    edges: Sequence[Array],
    weights: ArrayLike | None,
    dtype: DTypeLike,
    density: BoolLike | None,
) -> Numeric:
    """Values outside the edges are counted in a bin at each end, which is then cut off."""
    tally = _tally_in_blocks if weights is not None and np.dtype(dtype).kind in "fc" else _tally
    counts = tally(tuple(sizes.plus(cuts.sizes[0], 1) for cuts in edges), places, weights, dtype)
    counts = array(counts[(slice(1, -1),) * len(edges)])
    if not density:
        return counts
    densities = counts / sum_(counts)
    for axis, cuts in enumerate(edges):
        densities = densities / array(diff(cuts), float)[(..., *[None] * (len(edges) - axis - 1))]
    return densities


@implements(np.histogram)
def histogram(
    a: ArrayLike,
    bins: Any = 10,
    range: Sequence[RealLike] | None = None,
    density: BoolLike | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Numeric, Array]:
    edges, dtype = bin_edges(a, bins, range, weights), POSITION
    if weights is not None:
        require_shape(as_array(weights).sizes, as_array(a).sizes, "weights should have the same shape as a.")
        dtype = as_array(weights).type.dtype
    places = (_even_bins if is_integer(bins) else _bins_by_search)(flatten(a), edges)
    return _histogram([places], [edges], weights, dtype, density), edges


@implements(np.histogramdd)
def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Sequence[Sequence[RealLike] | None] | None = None,
    density: BoolLike | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Numeric, list[Array]]:
    is_table = isinstance(sample, Array) and len(sample.sizes) == 2
    columns = list(map(as_array, transpose(sample) if is_table else atleast_2d(sample)))
    all_bins = [bins] * len(columns) if is_integer(bins) else bins
    ranges = [None] * len(columns) if range is None else range
    edges = [_edges(*args) for args in zip(columns, all_bins, ranges, strict=True)]
    if weights is not None:
        require_shape(
            as_array(weights).sizes, columns[0].sizes, "The weights and list don't have the same length."
        )
        weights = as_real(weights)
    return _histogram(list(map(_bins_by_search, columns, edges)), edges, weights, float, density), edges


@implements(np.histogram2d)
def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Sequence[Sequence[RealLike] | None] | None = None,
    density: BoolLike | None = None,
    weights: ArrayLike | None = None,
) -> tuple[Numeric, ...]:
    are_edges = not is_integer(bins) and len(list(bins)) != 2
    counts, edges = histogramdd([x, y], [bins, bins] if are_edges else bins, range, density, weights)
    return counts, *edges
