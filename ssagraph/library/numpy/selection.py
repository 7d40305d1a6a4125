"""Choosing among elements, and functions of one array that are no ufuncs."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import partial, reduce
from typing import overload

import numpy as np

from ssagraph.ir import INT, Span, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import broadcast_together, fit_into
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import Pointwise, astype
from ssagraph.ops.slicing import slice_
from ssagraph.trace.arrays.handles import Array, Scalar, wrap
from ssagraph.trace.objects.typing import (
    ArrayLike,
    BoolLike,
    Casting,
    DTypeLike,
    IntLike,
    Numeric,
    Out,
    RealLike,
)
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.assignment import assign
from ssagraph.trace.values.indexing import true_positions
from ssagraph.trace.values.operands import as_array, condition, operand, strong

from .creation import array, asarray
from .joining import stack
from .rearranging import flatten, imag, real
from .reductions import all_
from .ufuncs import apply, deliver, example, in_unknown_order, like, made_from, output_array, store


@implements(np.nonzero, method="nonzero")
def nonzero(a: ArrayLike) -> tuple[Array, ...]:
    x = as_array(a)
    if not x.sizes:
        raise ValueError("Calling nonzero on 0d arrays is not allowed")
    return tuple(
        Array.new(positions, None if x.sizes[1:] else "C")
        for positions in true_positions(astype(x.read(), bool))
    )


@implements(np.flatnonzero)
def flatnonzero(a: ArrayLike) -> Array:
    return nonzero(flatten(a))[0]


@implements(np.argwhere)
def argwhere(a: ArrayLike) -> Numeric:
    x = as_array(a)
    return in_unknown_order(stack(nonzero(x), 1).read()) if x.sizes else argwhere(x[None])[:, :0]


@overload
def where(condition: ArrayLike) -> tuple[Array, ...]: ...
@overload
def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> Array: ...
@implements(np.where)
def where(condition: ArrayLike, *choices: ArrayLike) -> Numeric | tuple[Array, ...]:
    if not choices:
        return nonzero(condition)
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    operands = [astype(operand(condition), bool), *map(operand, choices)]
    dtype = ew.where.dtypes(*operands)[-1]
    chosen = ew.where(*broadcast_together([operands[0], *(astype(x, dtype) for x in operands[1:])]))
    return like(chosen, [condition, *choices]) if type_of(chosen).shape else Array.new(chosen)


@implements(np.select)
def select(condlist: Iterable[ArrayLike], choicelist: Iterable[ArrayLike], default: ArrayLike = 0) -> Numeric:
    conditions, choices = list(condlist), list(choicelist)
    dtype = np.select([*map(example, conditions)], [*map(example, choices)], example(default)).dtype
    result = wrap(astype(operand(default), dtype))
    for mask, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = where(mask, wrap(astype(operand(choice), dtype)), result)
    return Array.new(operand(result))


def _within(bound: ArrayLike | None, tighter: Pointwise, limit: int) -> ArrayLike | None:
    """A Python int beyond the range of a dtype clips nothing."""
    if type(bound) is int:
        return (max if tighter is ew.maximum else min)(bound, limit)
    if isinstance(bound, Scalar) and bound.types == {INT}:
        return wrap(tighter(bound.read(), min(limit, sizes.INT_MAX)))
    return bound


@implements(np.clip, method="clip")
def clip(
    a: ArrayLike,
    a_min: ArrayLike | None = None,
    a_max: ArrayLike | None = None,
    out: Out = None,
    *,
    min: ArrayLike | None = None,
    max: ArrayLike | None = None,
) -> Numeric:
    x = as_array(a)
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    if x.type.dtype.kind in "iu":
        limits = np.iinfo(x.type.dtype)
        low, high = _within(low, ew.maximum, limits.min), _within(high, ew.minimum, limits.max)
    # The three are promoted together.
    dtype = np.result_type(*[example(one) for one in (x, low, high) if one is not None])
    result: Numeric = array(x, dtype, copy=None)
    if low is not None and high is not None and dtype.kind == "f":
        # Between equal bounds the result is the bound, and so is its derivative.
        are_equal = apply(np.equal, low, high)
        if operand(are_equal) is not np.False_:
            result = where(are_equal & (result == low), low, result)
    if low is not None:
        result = apply(np.maximum, result, low)
    result = apply(np.positive, result, out=out) if high is None else apply(np.minimum, result, high, out=out)
    return like(operand(result), [a, low, high]) if out is None else result


@implements(np.copyto)
def copyto(dst: Numeric, src: ArrayLike, casting: Casting = "same_kind", where: ArrayLike = True) -> None:
    target, value = output_array(dst), operand(src)
    if type_of(value).weak:
        value = operand(
            apply(np.positive, src, dtype=np.result_type(target.type.dtype, type_of(value).scalar(0)))
        )
    value = fit_into(value, target.sizes)
    if where is True and type_of(value).dtype == target.type.dtype:
        assign(target, src, astype(value, target.type.dtype))
    else:
        store(value, target, where=where, name="copyto", casting=casting)


@implements(np.round, np.around, method="round")
def round_(a: ArrayLike, decimals: IntLike = 0, out: Out = None) -> Numeric:
    value, digits = strong(operand(a)), known(decimals, "a number of decimals")
    dtype = type_of(value).dtype
    if dtype.kind in "iu" and digits >= 0:
        # Older versions of NumPy give the array itself.
        if out is None and isinstance(a, Array) and np.round(sample := example(a)) is sample:
            return a
        return deliver(like(value, [a]), out)
    if not digits:
        return apply(np.rint, a, out=out)
    if dtype.kind == "c":
        parts = [operand(round_(wrap(part(value)), digits)) for part in (ew.real, ew.imag)]
        return deliver(like(ew.make_complex(*parts), [a]), out)
    there, back = (np.multiply, np.divide) if digits > 0 else (np.divide, np.multiply)
    factor = 10.0 ** abs(digits)
    rounded = apply(back, apply(np.rint, apply(there, a, factor, out=out), out=out), factor, out=out)
    return made_from(astype(operand(rounded), dtype), a) if out is None else rounded


@implements(np.fix)
def fix(x: ArrayLike, out: Out = None) -> Numeric:
    return apply(np.trunc, x, out=out)


@implements(method="conj")
@implements(method="conjugate")
def conjugate(a: Numeric) -> Numeric:
    value = operand(a)
    return like(ew.conjugate(value), [a]) if type_of(value).dtype.kind == "c" else a


@implements(np.angle)
def angle(z: ArrayLike, deg: BoolLike = False) -> Numeric:
    x = as_array(z)
    radians = apply(np.arctan2, imag(x) if x.type.dtype.kind == "c" else 0, real(x))
    return radians * (180 / np.pi) if deg else radians


@implements(np.sinc)
def sinc(x: ArrayLike) -> Numeric:
    y = apply(np.multiply, np.pi, as_array(x))
    # Near 0 the derivatives of the quotient cancel, and those of the series do not.
    is_small = abs(y) < 1
    safe, square = where(is_small, 1, y), where(is_small, y, 0) ** 2
    series: RealLike = 0
    for k in reversed(range(11)):
        series = series * square + (-1) ** k / math.factorial(2 * k + 1)
    return like(operand(where(is_small, series, apply(np.sin, safe) / safe)), [x])


@implements(np.nan_to_num)
def nan_to_num(
    x: ArrayLike,
    copy: BoolLike = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike | None = None,
    neginf: ArrayLike | None = None,
) -> Numeric:
    result = array(x, copy=copy)
    if (kind := result.type.dtype.kind) in "fc":
        limits = np.finfo(result.type.dtype)
        fills = nan, limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
        for part in (real(result), imag(result)) if kind == "c" else (result,):
            masks = apply(np.isnan, part), part == np.inf, part == -np.inf
            for fill, mask in zip(fills, masks, strict=True):
                copyto(part, fill, where=mask)
    return result if result.sizes else result[()]


@implements(np.asarray_chkfinite)
def asarray_chkfinite(a: ArrayLike, dtype: DTypeLike | None = None, order: str | None = None) -> Numeric:
    x = asarray(a, dtype, order)
    ensure(operand(all_(apply(np.isfinite, x))), ValueError, "array must not contain infs or NaNs")
    return x


@implements(np.isclose)
def isclose(
    a: ArrayLike, b: ArrayLike, rtol: RealLike = 1e-5, atol: RealLike = 1e-8, equal_nan: BoolLike = False
) -> Numeric:
    y = apply(np.multiply, b, 1.0) if not type_of(operand(b)).weak else wrap(operand(b))
    is_near = apply(np.less_equal, apply(np.absolute, apply(np.subtract, a, y)), atol + rtol * abs(y))
    result = is_near & apply(np.isfinite, y) | apply(np.equal, a, y)
    return result | apply(np.isnan, a) & apply(np.isnan, y) if equal_nan else result


@implements(np.allclose)
def allclose(
    a: ArrayLike, b: ArrayLike, rtol: RealLike = 1e-5, atol: RealLike = 1e-8, equal_nan: BoolLike = False
) -> Numeric:
    return wrap(condition(all_(isclose(a, b, rtol, atol, equal_nan))))


@implements(np.array_equal)
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: BoolLike = False) -> BoolLike:
    if a1 is None or a2 is None:
        return a1 is a2
    a, b = as_array(a1), as_array(a2)
    if len(a.sizes) != len(b.sizes):
        return False
    corner = tuple(Span(0, size) for size in map(sizes.smaller, a.sizes, b.sizes))
    x, y = (wrap(slice_(one.read(), corner)) for one in (a, b))
    agree = all_((x == y) | (x != x) & (y != y) if equal_nan else x == y)
    return wrap(reduce(ew.logical_and, map(sizes.is_equal, a.sizes, b.sizes), condition(agree)))


def _is_infinite(sign: int, x: ArrayLike, out: Out = None) -> Numeric:
    ensure(as_array(x).type.dtype.kind != "c", TypeError, "the sign of a complex infinity is ambiguous")
    return apply(np.equal, x, sign * np.inf, out=out)


implements(np.isposinf)(partial(_is_infinite, 1))
implements(np.isneginf)(partial(_is_infinite, -1))
implements(np.iscomplex)(lambda x: made_from(imag(as_array(x)) != 0, x))
implements(np.isreal)(lambda x: imag(x) == 0)
