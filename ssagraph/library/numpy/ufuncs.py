"""NumPy's ufuncs: promotion, broadcasting, `out=` and `where=`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ssagraph.ir import INT, Operand, Shape, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import broadcast_together, fit_into
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import Pointwise, astype
from ssagraph.ops.reductions import all_axes, max_
from ssagraph.ops.shapes import broadcast, reshape
from ssagraph.ops.underflow import flat_where_underflowed
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array, Handle, wrap
from ssagraph.trace.flow.mixed import COMPARISONS, for_each_type, is_mixed, without_branches
from ssagraph.trace.objects.typing import ArrayLike, Casting, DType, DTypeLike, Numeric, Out
from ssagraph.trace.rules import implements
from ssagraph.trace.values.operands import as_array, as_dtype, operand, require_fits, strong

Result = TypeVar("Result", bound=Numeric)


def apply(
    ufunc: np.ufunc,
    *args: ArrayLike,
    out: ArrayLike | None = None,
    where: ArrayLike = True,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Numeric:
    """`ufunc(*args)`, where a last extra argument is `out`."""
    if not ufunc.nin <= len(args) <= ufunc.nin + (out is None):
        raise TypeError(f"{ufunc.__name__}() takes {ufunc.nin} inputs, but {len(args)} arguments were given")
    inputs, given = args[: ufunc.nin], args[ufunc.nin] if args[ufunc.nin :] else out
    op = ew.UFUNCS[ufunc]
    if any(map(is_mixed, inputs)):
        again = partial(apply, ufunc, out=given, where=where, dtype=dtype, casting=casting)
        shortcut = without_branches(op, inputs)
        return again(*shortcut[0]) if shortcut else for_each_type(again, inputs)
    operands = _promoted(ufunc, [operand(x) for x in inputs], dtype, casting)
    if ufunc is np.power and where is not True and type_of(operands[1]).dtype.kind == "i":
        # A negative exponent is an error only where it is used.
        chosen, exponent = broadcast_together([operand(where), operands[1]])
        operands[1] = ew.where(astype(chosen, bool), astype(exponent, op.dtypes(*operands)[1]), 0)
    if given is None:
        # What `where` leaves out is uninitialised in NumPy, so the mask only lends its shape.
        *operands, mask = broadcast_together([*operands, operand(where)])
        result = _compute(op, operands)
        return like(broadcast(result, type_of(mask).shape or type_of(result).shape), [*inputs, where])
    target = output_array(given)
    if any(type_of(x).rank > len(target.sizes) for x in operands):
        raise ValueError("non-broadcastable output operand doesn't match the broadcast shape")
    spread = [broadcast(fit_into(x, target.sizes), target.sizes) if type_of(x).shape else x for x in operands]
    return store(_compute(op, spread), target, where=where, name=ufunc.__name__, casting=casting)


def like(result: Operand, sources: Sequence[object]) -> Numeric:
    """A result that is laid out in memory as its sources are."""
    return wrap(result, common_layout(type_of(result).shape, sources))


def common_layout(shape: Shape, sources: Sequence[object]) -> layout.Strides:
    arrays = [as_array(x) for x in sources if isinstance(x, (Array, list, tuple))]
    return layout.like(shape, [(x.sizes, x.layout) for x in arrays])


def like_copy(result: Operand, source: object) -> Numeric:
    """A result that NumPy computes in a copy of `source`, or in an empty array like it."""
    if not isinstance(source, Array):
        return wrap(result)
    return wrap(result, layout.copied(type_of(result).shape, source.sizes, source.layout))


def made_from(result: Numeric | Operand, *sources: object) -> Numeric:
    """A handle or an operand as a new result: in C order if its sources are, else in an unknown order."""
    value = operand(result) if isinstance(result, Handle) else result
    arrays = [x for x in sources if isinstance(x, Array)]
    is_plain = all(layout.is_contiguous(x.sizes, x.layout) for x in arrays)
    return wrap(value) if is_plain else in_unknown_order(value)


def in_unknown_order(value: Operand) -> Numeric:
    return wrap(value, "C" if sum(size != 1 for size in type_of(value).shape) <= 1 else None)


def example(x: ArrayLike) -> Any:
    """Ones of the same dtype, rank and kind as `x`, on which NumPy can be asked what it would give."""
    type_ = type_of(operand(x))
    return np.ones((1,) * type_.rank, type_.dtype) if type_.rank or isinstance(x, Array) else type_.scalar(1)


def require_shape(shape: Shape, wanted: Shape, message: str, error: type[Exception] = ValueError) -> None:
    ensure(len(shape) == len(wanted), error, message)
    for pair in zip(shape, wanted, strict=True):
        ensure(sizes.is_equal(*pair), error, message)


def deliver(result: Result, out: Out, casting: Casting = "same_kind") -> Result | Array:
    """Store `result` in `out`, which must have its shape, and return that. Without `out`, return `result`."""
    if out is None:
        return result
    target, value = output_array(out), operand(result)
    require_shape(type_of(value).shape, target.sizes, "the output array has the wrong shape")
    return store(reshape(value, target.sizes), target, name="function", casting=casting)


def output_array(out: object) -> Array:
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if not isinstance(out, Array):
        raise TypeError("return arrays must be of ArrayType")
    out.require_writable("output array is read-only")
    return out


def store(
    result: Operand, target: Array, *, where: ArrayLike = True, name: str, casting: Casting = "same_kind"
) -> Array:
    """Put a result into the array given as `out`."""
    source, dtype = type_of(result).dtype, target.type.dtype
    if not np.can_cast(source, dtype, casting):
        raise TypeError(
            f"Cannot cast '{name}' output from {source!r} to {dtype!r} with casting rule {casting!r}"
        )
    result = astype(result, dtype)
    if where is not True:
        mask = operand(where)
        if type_of(mask).dtype != bool:
            raise TypeError("`where` must be an array of bools")
        mask, result = (broadcast(fit_into(x, target.sizes), target.sizes) for x in (mask, result))
        result = ew.where(mask, result, target.read())
    target.write(result)
    return target


def _promoted(
    ufunc: np.ufunc, operands: list[Operand], dtype: DTypeLike | None, casting: Casting
) -> list[Operand]:
    op = ew.UFUNCS[ufunc]
    if all(type_of(x).weak for x in operands) and dtype is None:
        return [strong(x) for x in operands]
    if dtype is not None or casting != "same_kind":
        given: list[DType | type] = [
            type(type_of(x).scalar(0)) if type_of(x).weak else type_of(x).dtype for x in operands
        ]
        signature = (*[None] * ufunc.nin, None if dtype is None else as_dtype(dtype))
        loop = ufunc.resolve_dtypes(
            (*[np.dtype(bool) if d is bool else d for d in given], None), signature=signature, casting=casting
        )
        operands = [x if type_of(x).weak else astype(x, d) for x, d in zip(operands, loop, strict=False)]
    else:
        loop = op.dtypes(*operands)
    is_exact = op.name in COMPARISONS and loop[0].kind in "iu"
    if is_exact and any(type_of(x) == INT for x in operands):
        # A Python int is compared as it is, even with a dtype too small for it.
        return [_widest(x) for x in operands]
    for x, wanted in zip(operands, loop, strict=False):
        if type_of(x) == INT and wanted.kind in "iu":
            require_fits(x, wanted)
    if dtype is not None or ufunc in (np.logical_and, np.logical_or, np.logical_xor):
        return [astype(x, d) for x, d in zip(operands, loop, strict=False)]
    return [
        float(x) if type(x) is int and abs(x) > sizes.INT_MAX and d.kind in "fc" else x
        for x, d in zip(operands, loop, strict=False)
    ]


def _widest(x: Operand) -> Operand:
    if type(x) is int and not -(2**63) <= x < 2**64:
        return np.float64(np.inf if x > 0 else -np.inf)
    if type(x) is int and not -sizes.INT_MAX - 1 <= x <= sizes.INT_MAX:
        return np.uint64(x)
    return astype(x, np.uint64 if type_of(x).dtype == np.uint64 else np.int64)


def _compute(op: Pointwise, operands: Sequence[Operand]) -> Operand:
    if op is ew.power and op.dtypes(*operands)[1].kind == "i":
        is_negative = ew.less(operands[1], 0)
        any_negative = max_(is_negative, axes=all_axes(is_negative))
        ensure(
            ew.logical_not(any_negative), ValueError, "Integers to negative integer powers are not allowed."
        )
    is_root = op is ew.sqrt or (op is ew.power and type(operands[1]) is float and 0 < operands[1] < 1)
    return op(flat_where_underflowed(operands[0]), *operands[1:]) if is_root else op(*operands)


def _register_pair(ufunc: np.ufunc, compute: Callable[..., tuple[Numeric, Numeric]]) -> None:
    @implements(ufunc)
    def pair(
        *args: ArrayLike, out: tuple[Numeric | None, ...] = (None, None), where: ArrayLike = True
    ) -> tuple[Numeric, ...]:
        inputs, targets = args[: ufunc.nin], (*args[ufunc.nin :], None)[:2] if args[ufunc.nin :] else out
        dtype = ufunc(*map(example, inputs))[0].dtype
        results = compute(*[x if ufunc.nin > 1 else like(astype(operand(x), dtype), [x]) for x in inputs])
        return tuple(
            like(operand(result), [*inputs, *targets, where])
            if target is None
            else apply(np.positive, result, out=target, where=where)
            for result, target in zip(results, targets, strict=True)
        )


def divmod_(a: ArrayLike, b: ArrayLike) -> tuple[Numeric, Numeric]:
    return apply(np.floor_divide, a, b), apply(np.remainder, a, b)


def _modf(x: Numeric) -> tuple[Numeric, Numeric]:
    whole = apply(np.trunc, x)
    fraction = ew.where(operand(apply(np.isinf, x)), 0, operand(x - whole))
    return apply(np.copysign, like(fraction, [x]), x), whole


def _frexp(x: Numeric) -> tuple[Numeric, Numeric]:
    is_ordinary = operand(apply(np.isfinite, x) & (x != 0))
    magnitude = wrap(ew.where(is_ordinary, operand(abs(x)), 0.5))
    # The logarithm may have been rounded across a power of two.
    guess = wrap(astype(operand(apply(np.floor, apply(np.log2, magnitude))), np.intc))
    scaled = apply(np.ldexp, magnitude, -guess)
    exponent = like(operand(guess + (scaled >= 1) + (scaled >= 2) - (scaled < 0.5)), [x])
    return apply(np.ldexp, x, -exponent), exponent


_register_pair(np.divmod, divmod_)
_register_pair(np.modf, _modf)
_register_pair(np.frexp, _frexp)
for _ufunc in ew.UFUNCS:
    implements(_ufunc, takes_mixed=True)(partial(apply, _ufunc))
