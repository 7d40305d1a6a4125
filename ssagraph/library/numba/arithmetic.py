"""Numba's arithmetic. No number is weak, integers wrap, and a scalar divided by zero may raise."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ssagraph.errors import CompileError, trap_for
from ssagraph.ir import INT, Operand, Type, is_literal, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import astype, cast
from ssagraph.trace.arrays.handles import Array, Scalar, wrap
from ssagraph.trace.objects.typing import DType
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import converted, mixes_signs, operand
from ssagraph.trace.values.python_scalars import WRAPPING, checked

from ..numpy.operator_ufuncs import OPERATORS
from ..numpy.ufuncs import apply, like
from . import type_rules
from .type_rules import BOOL, FLOAT64, INT64, WIDE

_DIVISIONS = "truediv", "floordiv", "mod"
# A constant of this size marks a hash or a random generator, and not the arithmetic of an index.
_LARGE = 2**20
# So does a larger factor than this, on what a loop carries.
_WIDEST_RECORD = 16


class Term(NamedTuple):
    """Part of an expression of integer arrays, which Numba computes as scalars and narrows at its end."""

    wide: Array
    dtype: DType


def is_number(x: object) -> bool:
    return isinstance(x, Scalar) or is_literal(x)


def is_numeric(x: object) -> bool:
    return isinstance(x, (Array, Term)) or is_number(x)


def settled(x: Any) -> Any:
    """`x` with the one type that Numba gives it."""
    if isinstance(x, Term):
        return as_type(x.wide, x.dtype)
    if isinstance(x, Scalar) and x.is_mixed:
        if mixes_signs(x.types):
            return wrap(converted(x, FLOAT64))
        dtype = type_rules.unified([type_.dtype for type_ in x.types])
        return wrap(cast(x.read(), to=Type(dtype, (), all(type_.weak for type_ in x.types))))
    return np.uint64(x) if type(x) is int and 2**63 <= x < 2**64 else x


def dtype_of(x: Any) -> DType:
    return (
        x.dtype
        if isinstance(x, Term)
        else x.type.dtype
        if isinstance(x, Array)
        else type_of(operand(x)).dtype
    )


def as_type(x: Any, dtype: DType) -> Any:
    """A cast as in C. A Python scalar stays one if it has the dtype already."""
    if dtype_of(x) == dtype:
        return x
    value = astype(operand(x), dtype)
    return like(value, [x]) if isinstance(x, Array) else wrap(value)


def on_scalars(name: str, args: Sequence[Any], *, may_raise: bool) -> object:
    """An operator, by the stem of its special method."""
    dtype = type_rules.of_operator(name, tuple(map(dtype_of, args)))
    if name in _DIVISIONS and (may_raise or dtype.kind == "c"):
        ensure(ew.not_equal(operand(args[1]), 0), ZeroDivisionError, "division by zero")
    if name == "pow" and dtype_of(args[1]).kind in "iu" and dtype.kind != "c":
        return _shown(_whole_power(as_type(args[0], dtype), args[1], may_raise))
    args = [as_type(x, dtype) for x in args]
    operands = list(map(operand, args))
    if all(type_of(x).weak for x in operands) and not all(map(is_literal, operands)):
        if name in type_rules.COMPARISONS or (dtype in (BOOL, INT64) and _is_safe(name, operands, may_raise)):
            return wrap(ew.UFUNCS[OPERATORS[name]](*operands))
        if dtype == INT64 and name in ("add", "sub", "mul", "neg") and _may_be_index(name, operands):
            return wrap(_unless_it_wraps(name, *operands))
    result = apply(OPERATORS[name], *args)
    return _shown(result) if all(type_of(x).weak for x in operands) else result


def _shown(x: Any) -> object:
    """A constant integer or truth as Python's, which can be a size."""
    return x.item() if is_literal(x) and not type_of(x).weak and x.dtype in (BOOL, INT64) else x


def _is_safe(name: str, operands: Sequence[Operand], is_checked: bool) -> bool:
    if name in _DIVISIONS:
        return is_checked or (is_literal(operands[1]) and operands[1] != 0)
    return name in ("and", "or", "xor", "pos") or (name == "rshift" and is_literal(operands[1]))


def _may_be_index(name: str, operands: Sequence[Operand]) -> bool:
    constants = [abs(x) for x in operands if is_literal(x)]
    if name == "mul" and any(map(_is_carried, operands)) and min(constants, default=_LARGE) > _WIDEST_RECORD:
        return False
    return max(constants, default=0) < _LARGE and WRAPPING not in current_trace().foresight.cases


def _is_carried(x: Operand) -> bool:
    loops = [construct.scope.region for construct in current_trace().open if construct.scope.is_loop]
    unbounded = [value for value in sizes.Linear.of(x).variables if value.limit is None]
    return any(value in loop.params[1:] for loop in loops for value in unbounded)


def _unless_it_wraps(name: str, *operands: Operand) -> Operand:
    """Loops are analysed by their Python ints, which never wrap. So that is a rare case."""
    refusal = CompileError(
        "this integer wraps around, which was not foreseen while compiling",
        "Convert an operand with np.int64.",
    )
    a, b = (0, *operands)[-2:]
    return checked("sub" if name == "neg" else name, a, b, trap_for(WRAPPING, refusal))


def _whole_power(base: Any, exponent: Any, may_raise: bool) -> object:
    dtype, count = dtype_of(base), cast(operand(exponent), to=INT)
    is_negative = ew.less(count, 0)
    if may_raise and is_negative is not False:
        is_pole = ew.logical_and(is_negative, ew.equal(operand(base), 0))
        ensure(ew.logical_not(is_pole), ZeroDivisionError, "0 cannot be raised to a negative power")
    if dtype.kind == "f" or is_negative is False:
        return apply(np.power, wrap(astype(operand(base), dtype)), wrap(count))
    value = astype(operand(base), dtype)
    power = ew.power(value, astype(ew.where(is_negative, ew.remainder(count, 2), count), dtype))
    fraction = ew.where(ew.equal(value, 0), INT64.type(-(2**63)).astype(dtype), dtype.type(0))
    return wrap(ew.where(ew.logical_and(is_negative, ew.not_equal(ew.absolute(value), 1)), fraction, power))


def on_arrays(name: str, args: Sequence[Any]) -> object:
    """An operator. The result may be a `Term`."""
    if WIDE.issuperset(map(dtype_of, args)) and not any(isinstance(x, Term) for x in args):
        return getattr(operator, f"__{name}__")(*args)
    *inputs, output = type_rules.of_ufunc(OPERATORS[name], tuple(map(dtype_of, args)))
    args = list(map(_widest, args))
    if all(dtype.kind in "biu" for dtype in map(dtype_of, args)):
        inputs = [type_rules.of_operator(name, tuple(map(dtype_of, args)))] * len(args)
    result = apply(OPERATORS[name], *map(strong_as, args, inputs))
    if not isinstance(result, Array) or dtype_of(result) == output or output.kind in "fc":
        return as_type(result, output)
    return Term(result, output)


def ufunc_operands(ufunc: np.ufunc, args: Sequence[Any]) -> list[Any]:
    """The inputs of a ufunc, with the dtypes of the loop that Numba picks."""
    if WIDE.issuperset(map(dtype_of, args)):
        return list(map(settled, args))
    dtypes = type_rules.of_ufunc(ufunc, tuple(map(dtype_of, args)))
    return list(map(strong_as, map(_widest, args), dtypes))


def _widest(x: Any) -> Any:
    return x.wide if isinstance(x, Term) else x


def strong_as(x: Any, dtype: DType) -> Any:
    return as_type(x, dtype) if isinstance(x, Array) else wrap(astype(operand(x), dtype))


def boxed(x: Any) -> object:
    """What Python gets of a result: its own scalars in place of NumPy's."""
    if type(x) in (tuple, list) and any(is_number(item) or type(item) is tuple for item in x):
        return _rebuilt(x, list(map(boxed, x)))
    if not is_number(x):
        return x
    value = operand(settled(x))
    if is_literal(value):
        return value if type_of(value).weak else value.item()
    kind = type_of(value).dtype.kind
    if kind == "u":
        converted(wrap(value), INT64)  # For its check.
    return wrap(cast(value, to=type_of({"b": False, "f": 0.0, "c": 0j}.get(kind, 0))))


def _rebuilt(original: Any, items: list[object]) -> object:
    if type(original) is tuple:
        return tuple(items)
    if current_trace().birth_of(original) is not current_trace().open[-1]:
        return original  # It is the caller's.
    original[:] = items
    return original
