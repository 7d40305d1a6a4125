"""The methods of ufuncs."""

from __future__ import annotations

from functools import partial

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Span, current_builder, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.broadcasting import fit_into
from ssagraph.ops.checks import ensure
from ssagraph.ops.control import Loop, for_
from ssagraph.ops.gathering import index_combine
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.reductions import sum_
from ssagraph.ops.shapes import broadcast, inverse, iota, reshape, transpose, zeros
from ssagraph.ops.slicing import set_slice, slice_, whole
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.arrays.views import Gather
from ssagraph.trace.objects.typing import ArrayLike, DTypeLike, IntLike, Numeric, Out
from ssagraph.trace.rules import implements
from ssagraph.trace.values.indexing import select
from ssagraph.trace.values.operands import as_array, operand, strong

from .cumulative import accumulate
from .joining import concatenate
from .rearranging import moveaxis
from .reductions import all_, reduce, reduction_dtype, require_closed
from .repeating import repeat
from .selection import where
from .taking import as_positions, pick
from .ufuncs import apply, deliver, made_from, output_array


def outer(
    ufunc: np.ufunc,
    a: ArrayLike,
    b: ArrayLike,
    *,
    out: Out = None,
    where: ArrayLike = True,
    dtype: DTypeLike | None = None,
) -> Numeric:
    left, right = as_array(a), as_array(b)
    return apply(ufunc, left[(..., *[None] * len(right.sizes))], right, out=out, where=where, dtype=dtype)


def at(ufunc: np.ufunc, a: Numeric, indices: object, b: ArrayLike) -> None:
    target, value = output_array(a), strong(operand(b))
    part = target.viewed(select(target, indices, accumulate=True).view)
    dtype, gather = target.type.dtype, part.view.stages[-1]
    if not isinstance(gather, Gather):
        apply(ufunc, part, wrap(value), out=part, casting="unsafe")
        return
    loop = ufunc.resolve_dtypes((dtype, type_of(value).dtype, None))[-1]
    is_sum, is_whole = ufunc in (np.add, np.subtract), dtype.kind in "biu"
    if part.view.part or not (is_whole or is_sum or loop.kind == dtype.kind):
        raise CompileError(
            f"np.{ufunc.__name__}.at with these dtypes is not supported", "Cast the values first."
        )
    value = fit_into(value, part.sizes)
    # Sums wrap or round alike whether they are narrowed at each step or the terms are narrowed first.
    if is_sum and (not is_whole or loop == dtype or {loop.kind, dtype.kind} <= set("iu")):
        part.write(value if ufunc is np.add else ew.negative(astype(value, loop)))
        return
    working = np.result_type(dtype, type_of(value).dtype, loop) if is_whole else dtype
    require_closed(ufunc, working)
    combining = _Combining(*gather)
    combining.ufunc = ufunc
    view = part.view._replace(stages=(*part.view.stages[:-1], combining))
    target.viewed(view).write(broadcast(astype(value, working), part.sizes))


class _Combining(Gather):
    """A gather through which a write combines with what is there."""

    ufunc: np.ufunc

    def write(self, x: Operand, value: Operand) -> Operand:
        source, value = reshape(x, self.window.source), transpose(value, axes=inverse(self._order))
        changed = index_combine(source, self.window.entries, value, of=self.ufunc.__name__)
        return reshape(changed, type_of(x).shape)


def reduceat(
    ufunc: np.ufunc,
    array: ArrayLike,
    indices: ArrayLike,
    axis: IntLike = 0,
    dtype: DTypeLike | None = None,
    out: Out = None,
) -> Numeric:
    x, starts = moveaxis(array, axis, 0), as_positions(indices)
    x, size = Array.new(astype(x.read(), reduction_dtype(ufunc, x, dtype, out))), wrap(x.sizes[0])
    ensure(len(starts.sizes) == 1, ValueError, "the indices of reduceat must be one-dimensional")
    ensure(operand(all_((starts >= 0) & (starts < size))), IndexError, "index out-of-bounds in reduceat")
    stops = concatenate([starts, [size]])[1:]
    others = where(stops > starts, stops - starts - 1, 0)
    if ufunc is np.add and x.type.dtype.kind in "fc":
        result = Array.new(_segment_sums(x.read(), operand(starts), operand(others + 1)))
    else:
        result = _segment_folds(ufunc, x, starts, others)
    return deliver(made_from(moveaxis(result, 0, axis), array), out, "unsafe")


def _segment_sums(x: Operand, starts: Operand, lengths: Operand) -> Operand:
    """Each is a sum of its own, since a scatter would add a long segment's terms one by one."""
    (count,), row = type_of(starts).shape, type_of(x).shape[1:]
    loop = Loop(for_, count)
    sums = loop.scope.carry(zeros(type_of(x).with_shape((count, *row))))
    with current_builder().inside(loop.scope):
        start, length = (cast(slice_(column, (loop.counter,)), to=INT) for column in (starts, lengths))
        segment = slice_(x, (Span(start, length), *whole(row)))
        filled = set_slice(sums, (loop.counter, *whole(row)), sum_(segment, axes=(0,)))
    return loop.finish({sums: filled})[sums]


def _segment_folds(ufunc: np.ufunc, x: Array, starts: Array, others: Numeric) -> Array:
    """Each segment starts as its first element, and so many others are combined into that."""
    owners = repeat(wrap(iota(starts.sizes[0])), others)
    offsets = starts + 1 + others - accumulate(np.add, others)
    result = as_array(pick(x, starts))
    at(ufunc, result, owners, pick(x, pick(offsets, owners) + wrap(iota(owners.sizes[0]))))
    return result


for _ufunc in ew.UFUNCS:
    if _ufunc.nin == 2:
        for _method in (reduce, accumulate, outer, at, reduceat):
            implements(getattr(_ufunc, _method.__name__))(partial(_method, _ufunc))
