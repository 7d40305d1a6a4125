"""From what the user's code passes to the operands of ops."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import BOOL, INT, Operand, Shape, Span, Type, Value, is_literal, is_supported, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.shapes import constant, reshape, zeros
from ssagraph.ops.slicing import set_slice
from ssagraph.support.interception import intercepted_warnings
from ssagraph.trace.arrays.handles import (
    SCALAR_TYPES,
    Array,
    Choice,
    Handle,
    Scalar,
    TracedSequence,
    as_number,
    as_plain,
    base_array,
    unboxed,
    wrap,
)
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.standins import Instance, TracedText
from ssagraph.trace.objects.storage import defines, member_of
from ssagraph.trace.objects.typing import DType, DTypeLike, Numeric
from ssagraph.trace.state.known import folded, holds_handles, known
from ssagraph.trace.state.leniency import value_found
from ssagraph.trace.state.warning import warn_if

from .subclasses import base_number, numpy_number

_ARRAY_HOOKS = ("__array__", "__array_function__", "__array_interface__", "__array_ufunc__")
_UINT64 = Type(np.dtype(np.uint64))


def operand(x: object) -> Operand:
    """The present value of anything that NumPy takes as an array. A Python scalar stays weak."""
    x = x.as_array() if isinstance(x, TracedSequence) else as_plain(numpy_number(x))
    if isinstance(x, Scalar) and len({type_.dtype for type_ in x.types}) > 1:
        kinds = " or ".join(sorted(map(str, x.types)))
        refusal = CompileError(
            f"this number may be of type {kinds}, depending on data",
            "Give it one type on every path: start a sum from 0.0, say, instead of 0.",
        )
        return cast(
            x.read(), to=SCALAR_TYPES[value_found(x.tag, refusal) if isinstance(x.tag, Value) else x.tag]
        )
    if isinstance(x, (Array, Scalar)):
        return x.read()
    return x if is_literal(x) else assemble(x)


def as_array(x: object) -> Array:
    x = as_plain(x)
    return x if isinstance(x, Array) else Array.new(strong(operand(x)))


def as_index(x: object) -> Any:
    """`x`, or for a list that grew on data, an array that can index even if it is empty."""
    return x.as_index() if isinstance(x, TracedSequence) else _unless_array_like(_as_integer(x))


def _as_integer(x: object) -> object:
    """What an object's own `__index__` gives, or the number that it is. Otherwise `x`."""
    has_own = isinstance(x, Instance) and isinstance(member_of(x.kind, "__index__"), FunctionType)
    return x.__index__() if has_own and not defines(x.kind, "__array__") else base_number(x)  # type: ignore[attr-defined]


def _unless_array_like(x: object) -> object:
    return x.array if isinstance(x, Instance) and defines(x.kind, "__array__") else x


def strong(x: Operand) -> Operand:
    """A Python scalar as the NumPy scalar that it becomes on its own."""
    return assemble(x) if is_literal(x) else astype(x, type_of(x).dtype)


def as_dtype(spec: DTypeLike | None) -> DType:
    dtype: DType = np.dtype(spec)
    if not is_supported(dtype):
        raise CompileError(f"dtype {dtype} is not supported", "Use a bool, integer, float or complex dtype.")
    return dtype


def assemble(nested: object, dtype: DTypeLike | None = None) -> Operand:
    """`np.array` of nested sequences."""
    if nested is None and dtype is not None and np.dtype(dtype).kind == "f":
        return converted(np.nan, dtype)
    if isinstance(nested, TracedSequence):
        return operand(nested) if dtype is None else converted(nested, dtype)
    if base_array(base_number(nested)) is not nested:
        return operand(nested) if dtype is None else converted(nested, dtype)
    if isinstance(nested, Instance) and _is_taken_by_item(nested.kind, dtype):
        return assemble(list(nested), dtype)  # type: ignore[call-overload]
    if isinstance(nested, Instance):
        if not isinstance(array := _unless_array_like(nested), Array):
            raise CompileError(
                f"a {nested.kind.__name__} cannot be used as an array here", "Pass an array of numbers."
            )
        return array.read() if dtype is None else converted(array, dtype)
    if isinstance(nested, Choice):
        raise CompileError(
            "data decides whether this is a number", "Use it inside the branch that gives one."
        )
    if not holds_handles(nested) and not any(isinstance(x, Instance) for _, x in _leaves(nested, ())):
        if not (isinstance(nested, (list, tuple, range)) or type(nested) is np.ndarray or is_literal(nested)):
            raise _not_numbers(nested)
        with intercepted_warnings("ignore") as warned:
            value = np.array(nested, dtype, order="C")
        if warned:
            warn_of_discarding(np.array(nested).dtype, value.dtype)
        if value.dtype.kind in "OU" and any(_is_label(x) for _, x in _leaves(nested, ())):
            raise _not_numbers(nested)
        as_dtype(value.dtype)
        return constant(value=value)
    leaves = dict(_leaves(nested, ()))
    dtype = _dtype_whatever_the_types(list(leaves.values())) if dtype is None else dtype
    parts = {at: operand(leaf) if dtype is None else converted(leaf, dtype) for at, leaf in leaves.items()}
    dtype = np.result_type(*{type_of(part).dtype for part in parts.values()})
    shape = _nested_shape(nested, parts, ())
    result = zeros(Type(dtype, shape))
    for at, part in parts.items():
        inner = shape[len(at) :]
        result = set_slice(
            result, (*at, *[Span(0, size) for size in inner]), reshape(astype(part, dtype), inner)
        )
    return result


def _is_label(x: object) -> bool:
    return x is None or type(x) is str


def _not_numbers(x: object) -> CompileError:
    what = f"{x!r:.60}" if _is_label(x) else f"a {type(x).__name__}"
    is_sequence = type(x) in (list, tuple)
    what += " that holds None or a string" if is_sequence else ""
    error = CompileError(f"{what} cannot be used as an array", "Pass numbers or arrays.")
    error.not_numbers = type(x) if is_sequence or _is_label(x) else None
    return error


def _dtype_whatever_the_types(leaves: list[object]) -> DType | None:
    """That of an array of scalars, some of them mixed, if it does not depend on which types those have."""
    scalars = [Scalar(x) if is_literal(x) else x for x in leaves]
    if not any(isinstance(x, Scalar) and x.is_mixed for x in scalars):
        return None
    kinds = {x.types if isinstance(x, Scalar) else None for x in scalars}
    if None in kinds:
        return None
    cases = itertools.product(*filter(None, kinds))
    dtypes = {np.result_type(*[type_.dtype for type_ in case]) for case in cases}
    return dtypes.pop() if len(dtypes) == 1 else None


def _is_taken_by_item(kind: type, dtype: DTypeLike | None) -> bool:
    """A sequence is, and so is an array of objects that is cast to numbers."""
    is_sequence = defines(kind, "__len__") and defines(kind, "__getitem__") and not is_library(kind)
    is_other = issubclass(kind, (Mapping, str)) or any(defines(kind, name) for name in _ARRAY_HOOKS)
    return (is_sequence and not is_other) or (kind is np.ndarray and dtype is not None)


def _leaves(nested: object, at: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], object]]:
    if isinstance(nested, (list, tuple)) and nested:
        for position, item in enumerate(nested):
            yield from _leaves(item, (*at, position))
    else:
        yield at, nested


def _nested_shape(nested: Any, parts: dict[tuple[int, ...], Operand], at: tuple[int, ...]) -> Shape:
    if at in parts:
        return type_of(parts[at]).shape
    first, *others = [_nested_shape(item, parts, (*at, position)) for position, item in enumerate(nested)]
    message = "setting an array element with a sequence. The requested array has an inhomogeneous shape"
    for other in others:
        ensure(len(other) == len(first), ValueError, message)
        for a, b in zip(first, other, strict=True):
            ensure(sizes.is_equal(a, b), ValueError, message)
    return (len(nested), *first)


def converted(x: object, dtype: DTypeLike, *, checks_numpy_scalars: bool = True) -> Operand:
    """`x` as it is stored in an array of `dtype`. Arrays are cast; scalars that do not fit are errors."""
    x = x.as_array(has_dtype=True) if isinstance(x, TracedSequence) else as_plain(base_number(x))
    dtype = np.dtype(dtype)
    if isinstance(x, Scalar) and mixes_signs(x.types):
        return _by_sign(x, lambda part: converted(part, dtype, checks_numpy_scalars=checks_numpy_scalars))
    if not isinstance(x, Handle) and not is_literal(x):
        return assemble(x, dtype)
    value = x.read() if isinstance(x, (Array, Scalar)) else x
    types = x.types if isinstance(x, Scalar) else [type_of(value)]
    weak = any(type_.weak for type_ in types)
    if type_of(0j) in types and dtype.kind in "iuf":
        raise TypeError("float() argument must be a string or a real number, not 'complex'")
    warn_of_discarding(type_of(value).dtype, dtype)
    checked = weak or (checks_numpy_scalars and not isinstance(x, Array) and dtype.kind == "i")
    if checked and dtype.kind in "iu":
        require_fits(value, dtype)
    return astype(value, dtype)


def mixes_signs(types: frozenset[Type]) -> bool:
    """Whether no integer dtype holds them all. A scalar of such types is kept as a uint64, wrapped around."""
    return _UINT64 in types and any(type_.dtype.kind == "i" for type_ in types)


def _by_sign(x: Scalar, convert: Callable[[Scalar], Operand]) -> Operand:
    """Convert a scalar whose types mix signs. The case that does not hold gets 0, which passes any check."""
    is_unsigned, bits = ew.equal(x.tag, SCALAR_TYPES.index(_UINT64)), x.read()
    unsigned = Scalar(ew.where(is_unsigned, bits, np.uint64(0)))
    signed = Scalar(ew.where(is_unsigned, np.int64(0), astype(bits, np.int64)), x.types - {_UINT64}, x.tag)
    return ew.where(is_unsigned, convert(unsigned), convert(signed))


def warn_of_discarding(source: DType, dtype: DType) -> None:
    """Give NumPy's warning if a cast between these dtypes drops an imaginary part."""
    message = "Casting complex values to real discards the imaginary part"
    warn_if(source.kind == "c" and dtype.kind in "iuf", np.exceptions.ComplexWarning, message)


def require_fits(x: Operand, dtype: np.dtype[Any]) -> None:
    """Raise what Python does if the scalar `x`, truncated, is no integer of this dtype."""
    source, limits = type_of(x).dtype, np.iinfo(dtype)
    if np.can_cast(source, dtype) and not is_literal(x):
        return
    if source.kind in "fc":
        x = ew.UFUNCS[np.trunc](astype(x, np.float64))
        ensure(ew.equal(x, x), ValueError, "cannot convert float NaN to integer")
        fits = ew.logical_and(ew.less_equal(float(limits.min), x), ew.less(x, float(limits.max + 1)))
    elif is_literal(x):
        fits = limits.min <= int(x) <= limits.max
    elif source == np.uint64:
        fits = ew.less_equal(x, int(limits.max))
    else:
        x = cast(x, to=INT)
        highest = min(int(limits.max), sizes.INT_MAX)
        fits = ew.logical_and(sizes.is_at_most(int(limits.min), x), sizes.is_at_most(x, highest))
    ensure(fits, OverflowError, f"Python integer out of bounds for {dtype}")


def is_integer(x: object) -> bool:
    """Whether `operator.index` takes `x`."""
    x = unboxed(as_number(_as_integer(x)))
    if isinstance(x, Scalar):
        return all(type_.dtype.kind in "iu" or type_ == BOOL for type_ in x.types)
    if isinstance(x, Array):
        return not x.sizes and x.type.dtype.kind in "iu"
    return isinstance(x, (int, np.integer))


def integer(x: object) -> Operand:
    """`operator.index(x)`, as an int operand."""
    x = unboxed(as_number(_as_integer(x)))
    if isinstance(x, Scalar) and mixes_signs(x.types):
        return _by_sign(x, integer)
    if not isinstance(x, (Array, Scalar)):
        return int(operator.index(x))
    if not is_integer(x):
        if isinstance(x, Scalar) and any(type_.dtype.kind in "iu" for type_ in x.types):
            operand(x)  # Says that the type depends on data.
        raise TypeError("only integer scalars can be interpreted as an integer")
    value = x.read()
    require_fits(value, INT.dtype)
    return cast(value, to=INT)


def integers(x: object) -> list[Operand]:
    """One integer or a sequence of them, as for a shape."""
    x = unboxed(x)
    is_sequence = isinstance(x, (list, tuple, range)) or (isinstance(x, Array) and x.sizes)
    return [integer(item) for item in (x if is_sequence else [x])]


def as_shape(x: object) -> Shape:
    shape = []
    for size in integers(x):
        ensure(sizes.is_at_most(0, size), ValueError, "negative dimensions are not allowed")
        shape.append(size)
    return tuple(shape)


def wrap_shape(shape: Shape) -> tuple[Numeric, ...]:
    """A shape with a handle for each size that is known only at run time."""
    return tuple(map(wrap, shape))


def as_axis(axis: object, rank: int) -> int:
    return int(np.lib.array_utils.normalize_axis_index(known(axis, "an axis"), rank))


def as_axes(axes: object, rank: int) -> tuple[int, ...]:
    if axes is None:
        return tuple(range(rank))
    return tuple(np.lib.array_utils.normalize_axis_tuple(known(axes, "an axis"), rank))


def condition(x: object) -> Operand:
    """`bool(x)`, as an operand."""
    if isinstance(x, (Choice, Instance)):
        x = x.__bool__()  # type: ignore[union-attr]  # Not through `bool`, which would want a constant.
    x = x.answer(bool) if isinstance(x, TracedText) else x
    x = wrap(x.length) if isinstance(x, TracedSequence) else unboxed(x)
    if not isinstance(x, (Array, Scalar)):
        return bool(x)
    value = x.read()
    if shape := type_of(value).shape:
        message = (
            "The truth value of an array with other than one element is ambiguous. Use a.any() or a.all()"
        )
        ensure(sizes.is_equal(sizes.product(shape), 1), ValueError, message)
        value = reshape(value, ())
    truth = cast(folded(value) if isinstance(value, Value) else value, to=BOOL)
    return truth if isinstance(truth, Value) else bool(truth)
