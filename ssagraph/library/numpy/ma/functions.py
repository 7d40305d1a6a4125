"""The functions of `np.ma`."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ops.checks import ensure
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call, call_rewritten
from ssagraph.trace.rules import FUNCTIONS, OVERRIDES, Rule
from ssagraph.trace.state.warning import warn_if
from ssagraph.trace.values.operands import as_array, as_axis, condition

from ...traced_numpy import xp
from ..ufuncs import require_shape
from .parts import Parts, core, is_masked_array, masked_operation, parts_of, power, wrapped_ufunc

_OTHER_WEIGHTS = "Shape of weights must be consistent with shape of a along specified axis."


def _register(names: str, function: Callable[..., object]) -> None:
    """With no dry run, which would take a miniature of a mask for data."""
    for name in names.split():
        FUNCTIONS[getattr(np.ma, name)] = Rule(f"np.ma.{name}", function)


def masked_array(
    data: object, mask: Any = np.ma.nomask, dtype: Any = None, copy: bool = False, *, fill_value: Any = None
) -> object:
    given = parts_of(data)
    values = xp.array(given.data, dtype, copy=bool(copy) or None)
    fill_value = given.fill_value if fill_value is None else fill_value
    fill_value = None if fill_value is None else xp.array(fill_value, values.type.dtype)[()]
    result = given._replace(data=values, fill_value=fill_value, has_mask=xp.array(given.has_mask))
    if mask is np.ma.nomask:
        return result._replace(mask=xp.array(given.mask, copy=values is not given.data or None)).instance()
    more = xp.array(mask is not None and mask, bool, copy=bool(copy) or None)
    if more.sizes != values.sizes and more.sizes:
        ensure(condition(xp.size(more) == xp.size(values)), np.ma.MaskError, "Mask and data not compatible")
        more = as_array(xp.reshape(more, xp.shape(values)))
    return result._replace(
        mask=more if condition(given.has_mask) is False else given.mask | more, has_mask=True
    ).instance()


def _array(
    data: object, dtype: Any = None, copy: bool = False, *, mask: Any = np.ma.nomask, fill_value: Any = None
) -> object:
    return masked_array(data, mask, dtype, copy, fill_value=fill_value)


def _as_masked(a: object, dtype: Any = None) -> object:
    return a if is_masked_array(a) and dtype is None else masked_array(a, dtype=dtype)


def _made_by(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    return masked_array(call(function, *args, **kwargs))


def _masked_where(where: object, a: object, copy: bool = True) -> Parts:
    given, chosen = parts_of(a), as_array(xp.astype(parts_of(where).filled(True), bool))
    if chosen.sizes:
        require_shape(
            chosen.sizes,
            given.data.sizes,
            "Inconsistent shape between the condition and the input",
            IndexError,
        )
    ensure(
        bool(copy) or not is_masked_array(a), CompileError, "copy=False is not supported here. Leave it out."
    )
    result = given._replace(
        data=xp.array(given.data) if copy else call(np.array, a, copy=copy),
        mask=xp.array(given.mask | chosen),
    )
    return result._replace(has_mask=xp.any(result.mask) | given.has_mask)


def _masked_if(ufunc: np.ufunc, x: object, value: Any, copy: bool = True) -> object:
    result = _masked_where(call(ufunc, parts_of(x).data, xp.array(value)), x, copy)
    fill_value = xp.array(value, result.data.type.dtype)[()] if ufunc is np.equal else result.fill_value
    return result._replace(fill_value=fill_value).instance()


def _masked_invalid(a: object, copy: bool = True) -> object:
    return _masked_where(~xp.isfinite(parts_of(a).data), a, copy)._replace(has_mask=True).instance()


def _masked_values(x: object, value: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> object:
    data = parts_of(x).filled(value)
    mask = xp.isclose(data, value, rtol, atol) if data.type.dtype.kind == "f" else data == value
    return parts_of(masked_array(data, mask, fill_value=value)).shrunk().instance()


def _where(test: object, x: object, y: object) -> object:
    chooser, *sides = map(parts_of, (test, x, y))
    # `masked` has no say in the dtype.
    values = [
        other.data.type.dtype.type(0) if given is np.ma.masked else side.data
        for given, side, other in zip((x, y), sides, sides[::-1], strict=True)
    ]
    taken = chooser.filled(False)
    mask = xp.where(taken, sides[0].mask, sides[1].mask) | chooser.mask
    return Parts(xp.where(taken, *values), mask, None).shrunk().instance()


def _joined(function: Callable[..., object], arrays: Any, *args: object, **kwargs: object) -> object:
    items = list(map(parts_of, arrays))
    data, mask = (call(function, [item[k] for item in items], *args, **kwargs) for k in (0, 1))
    result = Parts(data, mask, True)
    return (result.shrunk() if function is np.concatenate else result).instance()


def _at_least(function: Callable[..., object], a: object) -> object:
    given = parts_of(a)
    return masked_array(call(function, given.data), call(function, given.mask_array()))


def _dot(a: object, b: object) -> object:
    left, right = parts_of(a), parts_of(b)
    return Parts(xp.dot(left.filled(0), right.filled(0)), ~xp.dot(~left.mask, ~right.mask), True).instance()


def _average(a: object, axis: Any = None, weights: Any = None) -> object:
    values = parts_of(a)
    sizes = values.data.sizes
    along = None if axis is None else as_axis(axis, len(sizes))
    if weights is None:
        return _method("mean", a, along)
    given = parts_of(weights)
    if along is None:
        require_shape(given.data.sizes, sizes, "Axis must be specified when shapes differ.", TypeError)
    elif len(given.data.sizes) == 1:
        require_shape(given.data.sizes, (sizes[along],), _OTHER_WEIGHTS, ValueError)
        key = (..., *[None] * (len(sizes) - 1 - along))
        given = given._replace(data=given.data[key], mask=given.mask[key])
    else:
        require_shape(given.data.sizes, sizes, _OTHER_WEIGHTS, ValueError)
    dtypes = values.data.type.dtype, given.data.type.dtype
    dtype = np.result_type(*dtypes, *[float][: dtypes[0].kind in "biu"])
    shares = xp.broadcast_to(xp.astype(given.data, dtype), xp.shape(values.data))
    scale = Parts(shares, given.mask | values.mask, given.has_mask | values.has_mask).instance()
    terms = wrapped_ufunc(np.multiply, masked_array(a), scale)
    return masked_operation(np.divide, _method("sum", terms, along), _method("sum", scale, along))


def _median(a: object, axis: Any = None) -> object:
    values = parts_of(a)
    if not is_masked_array(a):
        return parts_of(call(np.median, values.data, axis)).result()
    ranked = xp.sort(xp.where(values.mask, math.inf, values.data * 1.0), axis)
    count, along = xp.sum(~values.mask, axis, keepdims=True), axis or 0
    count = xp.ravel(count) if axis is None else count
    low, high = (xp.take_along_axis(ranked, xp.maximum(k, 0), along) for k in ((count - 1) // 2, count // 2))
    has_nan = xp.any(xp.isnan(values.filled(0)), axis)
    middle = xp.where(has_nan, math.nan, xp.squeeze(xp.where(count > 0, low + high, 0) / 2, along))
    return Parts(middle, xp.squeeze(count == 0, along), values.has_mask).result()


def _unary(function: object, a: object) -> object:
    return masked_operation(function, a)


def _binary(function: object, a: object, b: object) -> object:
    return masked_operation(function, a, b)


def _method(name: str, a: object, /, *args: object, **kwargs: object) -> Any:
    return call(attr(_as_masked(a), name), *args, **kwargs)


def _convert_masked(function: object, args: tuple[object, ...], kwargs: object) -> object:
    """`float` and `int` of an element that is masked."""
    if function not in (float, int) or not args or args[0] is not np.ma.masked:
        return NotImplemented
    if function is int:
        raise np.ma.MaskError("Cannot convert masked element to a Python int.")
    warn_if(True, UserWarning, "Warning: converting a masked element to nan.")
    return math.nan


_register("MaskedArray", masked_array)
_register("array", _array)
_register("asarray asanyarray", _as_masked)
_register("masked_where", lambda condition, a, copy=True: _masked_where(condition, a, copy).instance())
_register("masked_invalid", _masked_invalid)
_register("masked_values", _masked_values)
_register("getdata", lambda a: parts_of(a).data)
_register("getmask", lambda a: attr(a, "mask") if is_masked_array(a) else np.ma.nomask)
_register("getmaskarray", lambda arr: parts_of(arr).mask_array())
_register("is_masked", lambda x: call(bool, xp.any(parts_of(x).mask)))
_register("isMaskedArray", lambda x: call(isinstance, x, np.ma.MaskedArray))
_register("count_masked", lambda arr, axis=None: xp.sum(parts_of(arr).mask, axis))
_register("masked_all", lambda shape, dtype=float: masked_array(xp.zeros(shape, dtype), True))
_register("where", _where)
_register("power", power)
_register("dot", _dot)
_register("average", _average)
_register("median", _median)
for _name in ("greater", "greater_equal", "less", "less_equal", "equal", "not_equal"):
    _register(f"masked_{_name}", partial(_masked_if, getattr(np, _name)))
for _name in ("masked_inside", "masked_outside", "filled", "reshape", "transpose"):
    _register(_name, partial(call_rewritten, getattr(np.ma, _name)))
for _name in ("zeros", "ones", "empty", "arange"):
    _register(_name, partial(_made_by, getattr(np, _name)))
for _name in ("atleast_1d", "atleast_2d", "atleast_3d"):
    _register(_name, partial(_at_least, getattr(np, _name)))
for _name in ("concatenate", "stack", "vstack", "hstack", "column_stack"):
    _register(_name, partial(_joined, getattr(np, _name)))
_METHODS = "all any argmax argmin compressed copy count cumprod cumsum max mean min prod ravel std sum var"
for _name in _METHODS.split():
    _register(_name, partial(_method, _name))
for _name, _operation in vars(core).items():
    if (
        isinstance(_operation, core._MaskedUFunc)
        and not isinstance(_operation, core._extrema_operation)
        and hasattr(np.ma, _name)
    ):
        _is_unary = isinstance(_operation, core._MaskedUnaryOperation)
        _register(_name, partial(_unary if _is_unary else _binary, _operation.f))
_register("maximum", lambda a, b: _where(masked_operation(np.greater, a, b), a, b))
_register("minimum", lambda a, b: _where(masked_operation(np.less, a, b), a, b))
OVERRIDES.append(_convert_masked)
