"""Python's arithmetic on its own scalars, which raises where NumPy's wraps or gives an infinity."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable

import numpy as np

from ssagraph.errors import Case, CompileError, trap_for
from ssagraph.ir import BOOL, INT, Operand, Operation, Value, is_literal, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import check, ensure, fits, raise_
from ssagraph.ops.pointwise import Pointwise, cast
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import depends_on_data, known, loops_behind

RETYPING_POWER = "a power of another type than its operands"
# For code whose ints wrap around in place of growing.
WRAPPING = Case((), "an integer wraps around")
_MOST_UNROLLED = 1100
_TOO_BIG = "this Python int needs more than the 64 bits that compiled code has"
_BIG_PRODUCT = f"{_TOO_BIG} (in a product, a power or a shift)"
# A float holds every int up to this.
_EXACT = 2**53
_FLOAT = type_of(0.0)
isfinite = ew.UFUNCS[np.isfinite]


def python_arithmetic(op: Pointwise, *operands: Operand) -> Operand:
    """What Python's operator gives, where NumPy's would be `op`."""
    if not (op.name.startswith("bitwise") and all(type_of(x) == BOOL for x in operands)):
        operands = tuple(cast(x, to=INT) if type_of(x) == BOOL else x for x in operands)
    kinds = {type_of(x).dtype.kind for x in operands}
    if "c" in kinds and op.name.startswith(("less", "greater")):
        raise TypeError("complex numbers cannot be ordered")
    if "i" in kinds and len(kinds) > 1 and op.name.startswith(("less", "greater", "equal", "not_equal")):
        return _compare_exactly(op, *operands)
    if kinds != {"i"}:
        operands = tuple(float(x) if type(x) is int and abs(x) > sizes.INT_MAX else x for x in operands)
    operands = tuple(require_64_bits(x) if type(x) is int else x for x in operands)
    if op in (ew.divide, ew.floor_divide, ew.remainder):
        op.dtypes(*operands)  # A TypeError comes first.
        ensure(ew.not_equal(operands[1], 0), ZeroDivisionError, "division by zero")
    if kinds == {"i"} and op in _ON_INTS:
        return _ON_INTS[op](*operands)
    return _float_power(*operands) if op is ew.power else op(*operands)


def constants_might_spare(operation: Operation) -> bool:
    """Whether it is a refusal, or a limit on ints, that Python itself would not meet on constant operands.

    The limit on sums does not count, since every counter has it and hardly any meets it.
    """
    if operation.kind not in (check, raise_):
        return False
    error = operation.attrs["error"]
    return error.case != WRAPPING if isinstance(error, CompileError) else error.args == (_BIG_PRODUCT,)


def checked(arithmetic: str, a: Operand, b: Operand, error: Exception | None = None) -> Operand:
    """`add`, `sub` or `mul` of two ints. One that does not fit raises `error`, or else `OverflowError`."""
    if arithmetic == "mul":
        factor, other = (a, b) if isinstance(b, Value) else (b, a)
        exact = None if isinstance(factor, Value) else sizes.Linear.of(other) * factor
    else:
        exact = getattr(operator, arithmetic)(sizes.Linear.of(a), b)
    if exact is None or not (sizes.at_most(-sizes.INT_MAX, exact) and sizes.at_most(exact, sizes.INT_MAX)):
        if error:
            check(fits(a, b, of=arithmetic), error=error)
        else:
            ensure(
                fits(a, b, of=arithmetic), OverflowError, _BIG_PRODUCT if arithmetic == "mul" else _TOO_BIG
            )
    return {"add": ew.add, "sub": ew.subtract, "mul": ew.multiply}[arithmetic](a, b)


def _floor_divide(a: Operand, b: Operand) -> Operand:
    ensure(ew.logical_or(ew.not_equal(b, -1), sizes.is_at_most(-sizes.INT_MAX, a)), OverflowError, _TOO_BIG)
    return ew.floor_divide(a, b)


def _constant_if_risky(exponent: Operand, base: Operand) -> Operand:
    """Python's result may be a float or a huge int. Where a constant exponent is to be had, that is exact."""
    if not isinstance(exponent, Value):
        return exponent
    lowest, highest = sizes.Linear.of(exponent).lowest(), sizes.Linear.of(exponent).highest()
    is_small = isinstance(base, Value) or abs(base) <= 1 or highest * math.log2(abs(base)) < 63
    return exponent if lowest >= 0 and is_small else constant_if_cheap(exponent, "this power")


def constant_if_cheap(x: Operand, use: str) -> Operand:
    """The value of an int, if that takes no more than unrolling a short loop."""
    if not isinstance(x, Value) or depends_on_data(x):
        return x
    spread = sizes.Linear.of(x).highest() - sizes.Linear.of(x).lowest()
    return known(wrap(x), use) if not loops_behind(x) or spread <= _MOST_UNROLLED else x


def require_64_bits(number: int) -> int:
    if not -sizes.INT_MAX - 1 <= number <= sizes.INT_MAX:
        raise OverflowError(_TOO_BIG)
    return number


def _compare_exactly(op: Pointwise, a: Operand, b: Operand) -> Operand:
    """An int against a float. Where the rounded int ties with the float, what rounding dropped decides."""
    whole, other = (a, b) if type_of(a) == INT else (b, a)
    if sizes.Linear.of(whole).magnitude() <= _EXACT or (is_literal(other) and abs(other) < _EXACT):
        return op(a, b)
    if isinstance(whole, Value):
        rounded = cast(whole, to=_FLOAT)
        # The largest ints round to 2**63, which is no int.
        dropped = ew.subtract(whole, cast(ew.minimum(rounded, math.nextafter(2.0**63, 0)), to=INT))
        dropped = ew.where(ew.less(rounded, 2.0**63), dropped, -1)
    else:
        rounded = float(min(max(whole, -sys.float_info.max), sys.float_info.max))
        dropped = (whole > rounded) - (whole < rounded)
    order = 1 if whole is a else -1
    return ew.where(ew.equal(rounded, other), op(*(dropped, 0)[::order]), op(*(rounded, other)[::order]))


def _int_power(base: Operand, exponent: Operand) -> Operand:
    exponent = _constant_if_risky(exponent, base)
    if not isinstance(base, Value) and not isinstance(exponent, Value):
        return base**exponent
    if not isinstance(exponent, Value) and exponent < 0:
        return _float_power(base, float(exponent))
    is_whole = sizes.is_at_most(0, exponent)
    trace = current_trace()
    if is_whole is not True and (case := Case(trace.site(), RETYPING_POWER)) not in trace.foresight.cases:
        trace.traps.expect(case)
    _refuse_unless(is_whole, "an int to a negative power is a float", "Make the base a float.")
    size = ew.absolute(ew.power(cast(base, to=_FLOAT), exponent))
    ensure(ew.less(size, 2.0**63), OverflowError, _BIG_PRODUCT)
    return ew.power(base, exponent)


def has_complex_power(base: Operand, exponent: Operand) -> Operand:
    """For two real numbers."""
    real_exponent = cast(exponent, to=_FLOAT)
    is_fraction = type_of(exponent) != INT and ew.less(ew.UFUNCS[np.floor](real_exponent), real_exponent)
    return ew.logical_and(ew.logical_and(ew.less(base, 0), ew.less(-math.inf, base)), is_fraction)


def _float_power(base: Operand, exponent: Operand) -> Operand:
    kinds = {type_of(x).dtype.kind for x in (base, exponent)}
    if "c" in kinds:
        parts = cast(exponent, to=type_of(0j))
        is_safe = ew.logical_and(ew.less_equal(0, ew.real(parts)), ew.equal(ew.imag(parts), 0))
    else:
        is_safe = ew.logical_not(ew.logical_and(ew.less(exponent, 0), isfinite(exponent)))
        cause = "a negative float to a fractional power is a complex number"
        _refuse_unless(ew.logical_not(has_complex_power(base, exponent)), cause, "Make the base complex.")
    ensure(ew.logical_or(is_safe, ew.not_equal(base, 0)), ZeroDivisionError, "zero to a negative power")
    result = ew.power(base, exponent)
    given_finite = ew.logical_and(isfinite(base), isfinite(exponent))
    ensure(ew.logical_or(isfinite(result), ew.logical_not(given_finite)), OverflowError, "Result too large")
    return result


def _shift(op: Pointwise, x: Operand, count: Operand) -> Operand:
    ensure(sizes.is_at_most(0, count), ValueError, "negative shift count")
    result = op(x, count)
    if op.name == "left_shift":
        ensure(ew.equal(ew.UFUNCS[np.right_shift](result, count), x), OverflowError, _BIG_PRODUCT)
    return result


def _refuse_unless(condition: Operand, cause: str, way_out: str) -> None:
    """The result's type would depend on data. The rare type is a trap."""
    refusal = CompileError(f"{cause}, which was not foreseen while compiling. {way_out}")
    check(condition, error=trap_for(Case(current_trace().site(), RETYPING_POWER), refusal))


_ON_INTS: dict[Pointwise, Callable[..., Operand]] = {
    ew.add: lambda a, b: checked("add", a, b),
    ew.subtract: lambda a, b: checked("sub", a, b),
    ew.multiply: lambda a, b: checked("mul", a, b),
    ew.negative: lambda x: checked("sub", 0, x),
    ew.absolute: lambda x: sizes.larger(x, checked("sub", 0, x)),
    ew.floor_divide: _floor_divide,
    ew.power: _int_power,
    ew.UFUNCS[np.left_shift]: lambda x, count: _shift(ew.UFUNCS[np.left_shift], x, count),
    ew.UFUNCS[np.right_shift]: lambda x, count: _shift(ew.UFUNCS[np.right_shift], x, count),
}
