"""Making, copying and converting arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum
from itertools import islice
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Shape, type_of
from ssagraph.ops.broadcasting import fit_into
from ssagraph.ops.checks import ensure
from ssagraph.ops.limits import require_size
from ssagraph.ops.pointwise import astype
from ssagraph.ops.shapes import broadcast, constant
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Link
from ssagraph.trace.arrays.handles import Array, Handle, TracedSequence, wrap
from ssagraph.trace.arrays.layout import Strides
from ssagraph.trace.flow.iteration import Range
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.typing import (
    ArrayLike,
    BoolLike,
    Casting,
    DType,
    DTypeLike,
    IntLike,
    Numeric,
    ShapeLike,
)
from ssagraph.trace.rules import implements, require_default
from ssagraph.trace.state.known import known
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import (
    as_array,
    as_dtype,
    as_shape,
    converted,
    operand,
    require_fits,
    strong,
)


def array_shape(shape: ShapeLike, dtype: DTypeLike = bool) -> Shape:
    """A shape that the user's code asks for, and that an array can have."""
    checked = as_shape(shape)
    require_size(checked, np.dtype(dtype).itemsize)
    return checked


def c_or_fortran(order: str | None, x: Array | None = None) -> str:
    """What `order` comes to, where "A" follows the array `x`."""
    letter = "C" if order is None else str(order).upper()
    if letter == "A" and x is not None:
        return "F" if is_fortran(x) else "C"
    if letter not in ("C", "F"):
        raise ValueError(f"order {order!r} is not permitted here")
    return letter


def known_layout(x: Array) -> tuple[int, ...]:
    if x.layout is not None:
        return x.layout
    if sum(size != 1 for size in x.sizes) > 1:
        cause = "this depends on how NumPy would lay the array out in memory, which is not known"
        raise CompileError(cause, "Make a copy in a stated order, such as x.copy(order='C').")
    return layout.dense(x.sizes)


def is_fortran(x: Array) -> bool:
    """Whether `x` is contiguous in Fortran's order, and not in C's."""
    strides = known_layout(x)
    order = layout.memory_order(x.sizes, strides)
    if order == sorted(order):
        return False
    if not (x.type.is_static and x.cell.type.is_static):
        cause = "whether this array is in Fortran's order depends on sizes known only at run time"
        raise CompileError(cause, "State the order: 'C' or 'F'.")
    return 0 not in x.sizes and layout.is_contiguous(x.sizes[::-1], strides[::-1])


def _strides(shape: Shape, order: str | None, source: Array | None = None) -> Strides:
    if source is not None and order in ("K", None):
        return layout.copied(shape, source.sizes, source.layout)
    return layout.dense(shape, range(len(shape))[::-1] if c_or_fortran(order, source) == "F" else None)


def _filled(shape: Shape, value: ArrayLike, dtype: DType, strides: Strides) -> Array:
    fill = operand(value)
    if type_of(fill) == INT and dtype.kind in "iu":
        require_fits(fill, dtype)
    return Array.new(broadcast(fit_into(astype(fill, dtype), shape), shape), strides)


@implements(np.full)
def full(
    shape: ShapeLike, fill_value: ArrayLike, dtype: DTypeLike | None = None, order: str | None = "C"
) -> Array:
    dtype = type_of(strong(operand(fill_value))).dtype if dtype is None else as_dtype(dtype)
    sizes = array_shape(shape, dtype)
    return _filled(sizes, fill_value, dtype, _strides(sizes, order))


@implements(np.full_like)
def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str | None = "K",
    subok: BoolLike = True,
    shape: ShapeLike | None = None,
) -> Array:
    source = as_array(a)
    dtype = source.type.dtype if dtype is None else as_dtype(dtype)
    sizes = source.sizes if shape is None else array_shape(shape, dtype)
    return _filled(sizes, fill_value, dtype, _strides(sizes, order, source))


def _register_fill(function: Callable[..., object], like: Callable[..., object], number: int) -> None:
    @implements(function)
    def make(shape: ShapeLike, dtype: DTypeLike | None = None, order: str | None = "C") -> Array:
        return full(shape, number, np.dtype(dtype), order)

    @implements(like)
    def make_like(
        a: ArrayLike,
        dtype: DTypeLike | None = None,
        order: str | None = "K",
        subok: BoolLike = True,
        shape: ShapeLike | None = None,
    ) -> Array:
        return full_like(a, number, dtype, order, shape=shape)


_register_fill(np.zeros, np.zeros_like, 0)
_register_fill(np.empty, np.empty_like, 0)
_register_fill(np.ones, np.ones_like, 1)
implements(np.ndarray)(lambda shape, dtype=None, *, order=None: full(shape, 0, np.dtype(dtype), order))


@implements(np.array)
def array(
    object: ArrayLike,
    dtype: DTypeLike | None = None,
    *,
    copy: BoolLike | None = True,
    order: str | None = "K",
    subok: BoolLike = False,
    ndmin: int = 0,
) -> Array:
    if isinstance(copy, Enum):  # SciPy passes NumPy's own names for the three choices.
        copy = {"ALWAYS": True, "NEVER": False}.get(copy.name)
    if isinstance(object, Array):
        dtype = object.type.dtype if dtype is None else as_dtype(dtype)
        result = _converted_array(object, dtype, order, copy=bool(copy))
    else:
        source = list(object) if isinstance(object, Range) else object
        value = strong(operand(source)) if dtype is None else converted(source, as_dtype(dtype))
        result = Array.new(value, _strides(type_of(value).shape, None if order in ("K", "A") else order))
    if copy is False and result is not object:
        if result.cell.links:
            raise CompileError("whether this needs a copy is not known while compiling", "Pass copy=None.")
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    rank = len(result.sizes)
    return (
        result.viewed(result.view.rearranged([*[None] * (ndmin - rank), *range(rank)]))
        if ndmin > rank
        else result
    )


def _converted_array(x: Array, dtype: DType, order: str | None, *, copy: bool) -> Array:
    order = "K" if order == "A" and not copy and dtype == x.type.dtype else order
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
def asarray(
    a: ArrayLike, dtype: DTypeLike | None = None, order: str | None = None, *, copy: bool | None = None
) -> Array:
    return array(a, dtype, copy=copy, order=order or "K")


@implements(np.ascontiguousarray)
def ascontiguousarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    return array(a, dtype, copy=None, order="C", ndmin=1)


def as_real(x: ArrayLike) -> Array:
    """`x` as float64, for a function that takes no complex numbers."""
    if as_array(x).type.dtype.kind == "c":
        raise TypeError("Cannot cast array data from complex to float64 according to the rule 'safe'")
    return array(x, float)


@implements(np.asfortranarray)
def asfortranarray(a: ArrayLike, dtype: DTypeLike | None = None) -> Array:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.require)
def require(a: ArrayLike, dtype: DTypeLike | None = None, requirements: Iterable[str] | None = None) -> Array:
    flags = {flag[0].upper() for flag in requirements or ()}
    if flags - set("CFAWE") or flags >= set("CF"):
        require_default("requirements", requirements)
    x = array(a, dtype, copy=None, order="C" if "C" in flags else "F" if "F" in flags else "A")
    if "W" in flags and x.writable is None:
        x.require_writable()
    return x if "W" not in flags or x.writable else array(x, order="A")


@implements(np.fromiter)
def fromiter(iter: Iterable[ArrayLike], dtype: DTypeLike, count: IntLike = -1) -> Array:
    count = known(count, "the count of np.fromiter")
    if isinstance(iter, TracedSequence) and count < 0:
        return array(call(list, iter), np.dtype(dtype))
    items = list(islice(iter, None if count < 0 else count))
    ensure(len(items) >= count, ValueError, "iterator too short")
    return array(items, np.dtype(dtype))


@implements(np.copy)
def copy_(a: ArrayLike, order: str | None = "K") -> Array:
    return array(a, order=order)


@implements(method="copy")
def copy_method(a: Numeric, order: str | None = "C") -> Numeric:
    return array(a, order=order) if isinstance(a, Array) else a


@implements(np.astype, method="astype")
def astype_(
    a: Numeric,
    dtype: DTypeLike,
    order: str | None = "K",
    casting: Casting = "unsafe",
    subok: BoolLike = True,
    copy: bool = True,
) -> Numeric:
    if not np.can_cast(source := type_of(operand(a)).dtype, dtype, casting):
        raise TypeError(
            f"Cannot cast array data from {source!r} to {np.dtype(dtype)!r} under the rule {casting!r}"
        )
    if not isinstance(a, Array):
        return wrap(astype(operand(a), as_dtype(dtype)))
    return _converted_array(a, as_dtype(dtype), order, copy=copy)


@implements(method="fill")
def fill(a: Array, value: ArrayLike) -> None:
    set_item(a, ..., value)


def adopt(result: Any) -> Any:
    """A result that NumPy gave while tracing, with a handle for each array in it."""
    if type(result) in (tuple, list):
        return type(result)(map(adopt, result))
    if not isinstance(result, np.ndarray):
        return result
    as_dtype(result.dtype)
    strides = tuple(stride // result.itemsize for stride in result.strides)
    return Array.new(constant(value=np.array(result, order="C")), strides)


def _at_compile_time(function: Callable[..., object]) -> Callable[..., object]:
    def evaluate(*args: object, **kwargs: object) -> object:
        use = f"np.{function.__name__}"
        return adopt(function(*known(args, use), **{key: known(arg, use) for key, arg in kwargs.items()}))

    return evaluate


# Their results are new, and follow from their arguments, which are mostly sizes.
_TABLES = """tril_indices triu_indices bartlett blackman hamming hanning kaiser
    dtype finfo iinfo issubdtype isdtype promote_types"""
for _function in (getattr(np, name) for name in _TABLES.split()):
    implements(_function)(_at_compile_time(_function))


@implements(np.result_type)
def result_type(*things: Any) -> DType:
    return np.result_type(*[type_of(operand(x)).scalar(0) if isinstance(x, Handle) else x for x in things])
