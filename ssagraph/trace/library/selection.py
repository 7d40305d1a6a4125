"""Choosing among elements, and functions of one array that are no ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.broadcasting import broadcast_together, fit_into
from ssagraph.ops.pointwise import astype

from ..constants import known
from ..handles import Array
from ..indexing import true_positions
from ..operands import as_array, operand, strong
from ..rules import implements, require_default
from .rearranging import flatten, imag, real
from .ufuncs import apply, like, output_array, store


@implements(np.nonzero, method="nonzero")
def nonzero(a: Any) -> tuple[Array, ...]:
    x = as_array(a)
    if not x.sizes:
        raise ValueError("Calling nonzero on 0d arrays is not allowed")
    return tuple(Array.new(positions, None) for positions in true_positions(astype(x.read(), bool)))


@implements(np.flatnonzero)
def flatnonzero(a: Any) -> Array:
    return nonzero(flatten(a))[0]


@implements(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return nonzero(condition)
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    operands = [astype(operand(condition), bool), *map(operand, choices)]
    dtype = ew.where.dtypes(*operands)[-1]
    chosen = ew.where(*broadcast_together([operands[0], *(astype(x, dtype) for x in operands[1:])]))
    return like(chosen, [condition, *choices]) if type_of(chosen).shape else Array.new(chosen)


@implements(np.clip, method="clip")
def clip(
    a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    result: Any = as_array(a)
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    if result.type.dtype.kind in "iu":
        # A Python int beyond the dtype's range clips nothing.
        limits = np.iinfo(result.type.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    if low is not None:
        result = apply(np.maximum, result, low)
    return apply(np.positive, result, out=out) if high is None else apply(np.minimum, result, high, out=out)


@implements(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    target, value = output_array(dst), operand(src)
    if type_of(value).weak:
        value = operand(
            apply(np.positive, src, dtype=np.result_type(target.type.dtype, type_of(value).scalar(0)))
        )
    store(fit_into(value, target.sizes), target, where=where, name="copyto", casting=casting)


@implements(np.round, np.around, method="round")
def round_(a: Any, decimals: Any = 0) -> Any:
    value, digits = strong(operand(a)), known(decimals, "a number of decimals")
    if type_of(value).dtype.kind in "iu" and digits >= 0:
        return like(value, [a])
    if not digits:
        return apply(np.rint, a)
    there, back = (np.multiply, np.divide) if digits > 0 else (np.divide, np.multiply)
    factor = 10.0 ** abs(digits)
    return like(
        astype(operand(apply(back, apply(np.rint, apply(there, a, factor)), factor)), type_of(value).dtype),
        [a],
    )


@implements(method="conj")
@implements(method="conjugate")
def conjugate(a: Any) -> Any:
    value = operand(a)
    return like(ew.conjugate(value), [a]) if type_of(value).dtype.kind == "c" else a


@implements(np.angle)
def angle(z: Any, deg: Any = False) -> Any:
    require_default("deg", deg, False)
    x = as_array(z)
    return apply(np.arctan2, imag(x) if x.type.dtype.kind == "c" else 0, real(x))


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    y = apply(np.multiply, b, 1.0) if not type_of(operand(b)).weak else b
    is_near = apply(np.less_equal, apply(np.absolute, apply(np.subtract, a, y)), atol + rtol * abs(y))
    return is_near & apply(np.isfinite, y) | apply(np.equal, a, y)
