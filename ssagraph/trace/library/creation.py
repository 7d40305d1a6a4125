"""Making, copying and converting arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, is_literal, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import fit_into
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.shapes import broadcast, constant, iota

from .. import layout
from ..cells import Link
from ..constants import holds_handles, known
from ..handles import Array, Handle, wrap
from ..indexing import set_item
from ..iteration import Range
from ..layout import Strides
from ..operands import (
    as_array,
    as_dtype,
    as_shape,
    converted,
    integer,
    is_integer,
    operand,
    require_fits,
    strong,
)
from ..rules import implements, require_default


def _strides(shape: Any, order: Any, source: Array | None = None) -> Strides:
    if source is not None and order in ("K", None):
        return (
            layout.like(shape, [(source.sizes, source.layout)])
            if len(shape) == len(source.sizes)
            else layout.dense(shape)
        )
    require_default("order", order, "C", "F", None)
    return layout.dense(shape, range(len(shape))[::-1] if order == "F" else None)


def _filled(shape: Any, value: Any, dtype: Any, strides: Strides) -> Array:
    fill = operand(value)
    dtype = type_of(strong(fill)).dtype if dtype is None else as_dtype(dtype)
    if type_of(fill) == INT and dtype.kind in "iu":
        require_fits(fill, dtype)
    return Array.new(broadcast(fit_into(astype(fill, dtype), shape), shape), strides)


@implements(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Array:
    shape = as_shape(shape)
    return _filled(shape, fill_value, dtype, _strides(shape, order))


@implements(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Array:
    source = as_array(a)
    shape = source.sizes if shape is None else as_shape(shape)
    return _filled(
        shape, fill_value, source.type.dtype if dtype is None else dtype, _strides(shape, order, source)
    )


def _register_fill(function: Any, like: Any, number: int) -> None:
    @implements(function)
    def make(shape: Any, dtype: Any = None, order: Any = "C") -> Array:
        return full(shape, number, np.dtype(dtype), order)

    @implements(like)
    def make_like(a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Array:
        return full_like(a, number, dtype, order, shape=shape)


_register_fill(np.zeros, np.zeros_like, 0)
_register_fill(np.empty, np.empty_like, 0)
_register_fill(np.ones, np.ones_like, 1)


@implements(np.array)
def array(
    object: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = "K", ndmin: int = 0
) -> Array:
    if isinstance(object, Array):
        dtype = object.type.dtype if dtype is None else as_dtype(dtype)
        result = _converted_array(object, dtype, order, copy=bool(copy))
    else:
        source = list(object) if isinstance(object, Range) else object
        value = strong(operand(source)) if dtype is None else converted(source, as_dtype(dtype))
        result = Array.new(value, _strides(type_of(value).shape, None if order == "K" else order))
    if copy is False and result is not object:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    rank = len(result.sizes)
    return (
        result.viewed(result.view.rearranged([*[None] * (ndmin - rank), *range(rank)]))
        if ndmin > rank
        else result
    )


def _converted_array(x: Array, dtype: np.dtype[Any], order: Any, *, copy: bool) -> Array:
    strides = _strides(x.sizes, order, x)
    may_stay = not copy and dtype == x.type.dtype
    flip = slice(None, None, -1 if order == "F" else 1)
    if may_stay and (
        order in ("K", None) or layout.is_contiguous(x.sizes[flip], x.layout and x.layout[flip])
    ):
        return x
    result = Array.new(astype(x.read(), dtype), strides)
    return unless_same_memory(result, x) if may_stay else result


def unless_same_memory(copy: Array, source: Array) -> Array:
    """`copy`, made since the layout allows no view. Where that is unsure, NumPy may give one."""
    if source.layout is None or not source.type.is_static or not source.cell.type.is_static:
        for cell in (source.cell, *source.cell.links):
            copy.cell.link(cell, Link(overlaps=True))
    return copy


@implements(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Array:
    return array(a, dtype, copy=copy, order=order or "K")


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Array:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.copy)
def copy_(a: Any, order: Any = "K") -> Array:
    return array(a, order=order)


@implements(method="copy")
def copy_method(a: Any, order: Any = "C") -> Any:
    return array(a, order=order) if isinstance(a, Array) else a


@implements(np.astype, method="astype")
def astype_(a: Any, dtype: Any, order: Any = "K", *, copy: bool = True) -> Any:
    if not isinstance(a, Array):
        return wrap(astype(operand(a), as_dtype(dtype)))
    return _converted_array(a, as_dtype(dtype), order, copy=copy)


@implements(method="fill")
def fill(a: Array, value: Any) -> None:
    set_item(a, ..., value)


@implements(method="item")
def item(a: Any) -> Any:
    x = as_array(a)
    ensure(
        sizes.is_equal(sizes.product(x.sizes), 1),
        ValueError,
        "can only convert an array of size 1 to a Python scalar",
    )
    element = operand(x[(0,) * len(x.sizes)])
    python = type_of(x.type.dtype.type(0).item())
    if python == INT:
        require_fits(element, INT.dtype)
    return wrap(cast(element, to=python))


@implements(method="tolist")
def tolist(a: Any) -> Any:
    return [tolist(row) for row in a] if as_array(a).sizes else item(a)


@implements(np.arange)
def arange(*bounds: Any, dtype: Any = None) -> Any:
    if not holds_handles(bounds) and not all(type(bound) is int for bound in bounds):
        return adopt(np.arange(*bounds, dtype=dtype))
    if not 1 <= len(bounds) <= 3:
        raise TypeError("arange() takes a stop, and perhaps a start and a step")
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    ensure(ew.not_equal(operand(step), 0), ZeroDivisionError, "division by zero")
    if all(map(is_integer, bounds)) and not any(type_of(operand(b)).dtype == np.uint64 for b in bounds):
        start, step = integer(start), integer(step)
        count = Range(start, integer(stop), step).length
    else:
        require_default("dtype", dtype, None, float, np.float64)
        start, stop, step = (astype(operand(bound), np.float64) for bound in (start, stop, step))
        steps = ew.UFUNCS[np.ceil](ew.divide(ew.subtract(stop, start), step))
        require_fits(steps, INT.dtype)
        # NumPy steps by the distance between the first two values, as they were rounded.
        count, step = cast(steps, to=INT), ew.subtract(ew.add(start, step), start)
    values = ew.add(ew.multiply(iota(sizes.larger(count, 0)), step), start)
    return Array.new(values if dtype is None else astype(values, as_dtype(dtype)))


@implements(np.linspace)
def linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, retstep: Any = False) -> Any:
    if not holds_handles([start, stop, num]):
        return adopt(np.linspace(start, stop, num, endpoint, retstep))
    if as_array(start).sizes or as_array(stop).sizes:
        raise CompileError(
            "np.linspace between arrays is not supported yet", "Broadcast a linspace from 0 to 1."
        )
    (count,) = as_shape(num)
    dtype = ew.divide.dtypes(ew.add(operand(start), operand(stop)), 1.0)[-1]
    first, last = astype(operand(start), dtype), astype(operand(stop), dtype)
    intervals = sizes.minus(count, int(bool(endpoint)))
    step = ew.divide(ew.subtract(last, first), sizes.larger(intervals, 1))
    values = ew.add(ew.multiply(astype(iota(count), dtype), step), first)
    values = ew.where(ew.equal(iota(count), sizes.larger(intervals, 1)), last, values)
    step = ew.where(ew.less(0, intervals), step, np.nan)
    return (Array.new(values), wrap(step)) if retstep else Array.new(values)


def adopt(result: Any) -> Any:
    """A result that NumPy gave while tracing, with a handle for each array in it."""
    if type(result) in (tuple, list):
        return type(result)(map(adopt, result))
    if not isinstance(result, np.ndarray):
        return result
    as_dtype(result.dtype)
    strides = tuple(stride // result.itemsize for stride in result.strides)
    return Array.new(constant(value=np.array(result, order="C")), strides)


def _at_compile_time(function: Any) -> Callable[..., Any]:
    def evaluate(*args: Any, **kwargs: Any) -> Any:
        use = f"np.{function.__name__}"
        return adopt(function(*known(args, use), **{key: known(arg, use) for key, arg in kwargs.items()}))

    return evaluate


# Their results are new, and follow from their arguments, which are mostly sizes.
_TABLES = """eye identity tri indices diag_indices tril_indices triu_indices logspace geomspace
    bartlett blackman hamming hanning kaiser dtype finfo iinfo issubdtype promote_types"""
for _function in (*(getattr(np, name) for name in _TABLES.split()), np.fft.fftfreq, np.fft.rfftfreq):
    implements(_function)(_at_compile_time(_function))


@implements(np.result_type)
def result_type(*things: Any) -> np.dtype[Any]:
    return np.result_type(*[type_of(operand(x)).scalar(0) if isinstance(x, Handle) else x for x in things])


def _register_scalar_type(kind: Any) -> None:
    @implements(kind)
    def convert(x: Any = 0) -> Any:
        if is_literal(x) or isinstance(x, str):
            return kind(x)
        return wrap(converted(x, kind, checks_numpy_scalars=False))


for _code in "?bhilqBHILQefdFD":
    _register_scalar_type(np.dtype(_code).type)
