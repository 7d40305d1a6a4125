"""Python's own numbers: conversions, `round`, and the `math` and `cmath` modules."""

from __future__ import annotations

import cmath
import functools
import inspect
import math
from collections.abc import Callable, Iterable

import numpy as np

from ssagraph.ir import BOOL, INT, Operand, Type, is_literal, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.foreign import call_foreign
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.reductions import sum_
from ssagraph.ops.special import OF_MATH, Special
from ssagraph.support.interception import intercepted_warnings
from ssagraph.trace.arrays.handles import Array, Handle, as_number, wrap
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.flow.iteration import Guarded, Indexed
from ssagraph.trace.objects.typing import ArrayLike, IntLike, Numeric
from ssagraph.trace.rules import FUNCTIONS, Rule, implements
from ssagraph.trace.state.warning import warn_if
from ssagraph.trace.values.operands import converted, integer, operand, require_fits, warn_of_discarding
from ssagraph.trace.values.python_scalars import constant_if_cheap, require_64_bits
from ssagraph.trace.values.subclasses import base_number
from ssagraph.trace.values.text import RunTimeText, holds_run_time_values

from ..numpy.selection import round_ as round_array
from ..numpy.ufuncs import example

_FLOAT, _COMPLEX = type_of(0.0), type_of(0j)
# The real functions that have a value everywhere, and those that take no finite number to an infinity.
_DEFINED = {np.exp, np.exp2, np.expm1, np.sinh, np.cosh, np.tanh, np.arctan, np.arctan2, np.fabs}
_FINITE = {np.sqrt, np.sin, np.cos, np.tan, np.tanh, np.arcsin, np.arccos, np.arctan, np.arctan2, np.fabs}
# The functions that give an int, each with the largest argument for which that surely has 64 bits.
_WHOLE: dict[Callable[..., int], float] = {
    math.comb: 66,
    math.factorial: 20,
    math.perm: 20,
    **dict.fromkeys((math.gcd, math.isqrt, math.lcm), math.inf),
}


def _number(x: ArrayLike, name: str) -> Operand:
    value = operand(as_number(x))
    if type_of(value).shape:
        raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
    if name != "complex":
        # Of complex numbers, only NumPy's scalars let their imaginary part be dropped.
        if type_of(value) == _COMPLEX or (type_of(value).dtype.kind == "c" and isinstance(x, Array)):
            raise TypeError(f"{name}() argument must be a real number, not 'complex'")
        warn_of_discarding(type_of(value).dtype, _FLOAT.dtype)
    return value


def _on_handles(*functions: Callable[..., object]) -> Callable[[Callable[..., object]], None]:
    """Register a rule for when an argument is a handle. Otherwise the function itself answers."""

    def register(traced: Callable[..., object]) -> None:
        for function in functions:
            implements(function)(functools.partial(_dispatch, function, traced))

    return register


def _dispatch(
    function: Callable[..., object], traced: Callable[..., object], /, *args: object, **kwargs: object
) -> object:
    args = tuple(list(x) if isinstance(x, (Guarded, Indexed)) else base_number(x) for x in args)
    if any(isinstance(x, RunTimeText) for x in args) or not holds_run_time_values([args, kwargs]):
        with intercepted_warnings("ignore") as warned:
            result = function(*args, **kwargs)
        # Only converting one of NumPy's complex numbers warns, which is for the program to do.
        for message in warned:
            warn_if(True, np.exceptions.ComplexWarning, message)
        return result
    return Rule(function.__name__, traced)(*args, **kwargs)


def _whole(value: Operand) -> Numeric:
    require_fits(value, INT.dtype)
    return wrap(cast(value, to=INT))


def _real(x: ArrayLike, name: str = "float") -> Operand:
    return cast(_number(x, name), to=_FLOAT)


def _rounding(ufunc: np.ufunc) -> Callable[[ArrayLike], Numeric]:
    def rounded(x: ArrayLike) -> Numeric:
        value = _number(x, "round")
        return _whole(value if type_of(value).dtype.kind in "biu" else ew.UFUNCS[ufunc](_real(x)))

    return rounded


def _trunc(x: ArrayLike) -> Numeric:
    if isinstance(x, Handle):
        math.trunc(example(x))  # Arrays and most of NumPy's scalars lack the method.
    return _rounding(np.trunc)(x)


def _round(number: ArrayLike, ndigits: IntLike | None = None) -> object:
    if isinstance(number, Array):
        raise TypeError("type numpy.ndarray doesn't define __round__ method")
    if ndigits is None:
        return _rounding(np.rint)(number)
    type_ = type_of(operand(number))
    if not type_.weak:
        return round_array(number, ndigits)
    # Python rounds its own floats in decimal.
    return _in_python(round, INT if type_ == BOOL else type_)(number, ndigits)


def _complex(re: ArrayLike, im: ArrayLike = 0.0, /) -> Numeric:
    a, b = (cast(_number(x, "complex"), to=_COMPLEX) for x in (re, im))
    if all(type_of(operand(x)).dtype.kind != "c" for x in (re, im)):
        return wrap(ew.make_complex(ew.real(a), ew.real(b)))
    return wrap(ew.make_complex(ew.subtract(ew.real(a), ew.imag(b)), ew.add(ew.imag(a), ew.real(b))))


def _checked_as_in_python(
    ufunc: np.ufunc, values: list[Operand], at_infinity: type[Exception] = OverflowError
) -> Numeric:
    """A NaN or an infinity that the ufunc makes from ordinary numbers is an error."""
    result = ew.UFUNCS[ufunc](*values)
    kind = type_of(result).dtype.kind
    for test, error, safe in ((np.isnan, ValueError, _DEFINED), (np.isinf, at_infinity, _FINITE)):
        if kind == "c" or (kind == "f" and ufunc not in safe):
            excused = [ew.UFUNCS[test](x) for x in values]
            is_fine = functools.reduce(ew.logical_or, excused, ew.logical_not(ew.UFUNCS[test](result)))
            ensure(is_fine, error, "math domain error" if error is ValueError else "math range error")
    return wrap(result)


def _like_ufunc(name: str, convert: Callable[[ArrayLike, str], Operand]) -> Callable[..., Numeric]:
    ufunc = getattr(np, name)
    at_infinity = ValueError if name.startswith("log") or name == "atanh" else OverflowError

    def function(*args: ArrayLike) -> Numeric:
        if len(args) != ufunc.nin:
            raise TypeError(f"{name} expected {ufunc.nin} arguments, got {len(args)}")
        return _checked_as_in_python(ufunc, [convert(x, name) for x in args], at_infinity)

    return function


def _as_complex(x: ArrayLike, name: str) -> Operand:
    return cast(_number(x, "complex"), to=_COMPLEX)


def _logarithm(convert: Callable[[ArrayLike, str], Operand]) -> Callable[..., Numeric]:
    log = _like_ufunc("log", convert)

    def function(x: ArrayLike, base: ArrayLike | None = None) -> Numeric:
        if base is None:
            return log(x)
        numerator, divisor = log(x), log(base)
        if convert is _as_complex:
            ensure(ew.not_equal(operand(divisor), 0), ValueError, "math domain error")
        return numerator / divisor

    return function


def _pow(x: ArrayLike, y: ArrayLike) -> Numeric:
    base, exponent = _real(x), _real(y)
    is_pole = ew.logical_and(
        ew.equal(base, 0), ew.logical_and(ew.less(-math.inf, exponent), ew.less(exponent, 0))
    )
    ensure(ew.logical_not(is_pole), ValueError, "math domain error")
    return _checked_as_in_python(np.power, [base, exponent])


def _hypot(*coordinates: ArrayLike) -> Numeric:
    first, *others = map(_real, coordinates)
    return wrap(functools.reduce(ew.UFUNCS[np.hypot], others, ew.absolute(first)))


def _dist(p: Iterable[ArrayLike], q: Iterable[ArrayLike]) -> Numeric:
    return _hypot(0.0, *[wrap(_real(a)) - wrap(_real(b)) for a, b in zip(p, q, strict=True)])


def _is_close(convert: Callable[[ArrayLike, str], Operand]) -> Callable[..., Numeric]:
    def is_close(
        a: ArrayLike, b: ArrayLike, *, rel_tol: ArrayLike = 1e-9, abs_tol: ArrayLike = 0.0
    ) -> Numeric:
        x, y, relative, absolute = convert(a, "float"), convert(b, "float"), _real(rel_tol), _real(abs_tol)
        is_negative = ew.logical_or(ew.less(relative, 0), ew.less(absolute, 0))
        ensure(ew.logical_not(is_negative), ValueError, "tolerances must be non-negative")
        bounds = [absolute, *(ew.multiply(relative, ew.absolute(z)) for z in (x, y))]
        gap = ew.absolute(ew.subtract(x, y))
        is_near = functools.reduce(ew.logical_or, [ew.less_equal(gap, bound) for bound in bounds])
        are_finite = ew.logical_and(*map(ew.UFUNCS[np.isfinite], (x, y)))
        return wrap(cast(ew.logical_or(ew.equal(x, y), ew.logical_and(are_finite, is_near)), to=BOOL))

    return is_close


def _modf(x: ArrayLike) -> tuple[Numeric, Numeric]:
    value = _real(x)
    whole = ew.UFUNCS[np.trunc](value)
    fraction = choose(wrap(ew.UFUNCS[np.isinf](value)), lambda: 0.0, lambda: wrap(ew.subtract(value, whole)))
    return wrap(ew.UFUNCS[np.copysign](operand(fraction), value)), wrap(whole)


def _remainder(x: ArrayLike, y: ArrayLike, /) -> Numeric:
    """What `fmod` leaves, or one step further if that is nearer to zero. Every operation is exact."""
    fmod, dividend, divisor = ew.UFUNCS[np.fmod], _real(x), _real(y)
    rest = operand(_like_ufunc("fmod", _real)(x, y))
    near = ew.absolute(rest)
    far = ew.subtract(ew.absolute(divisor), near)
    is_odd = ew.not_equal(fmod(ew.multiply(ew.subtract(dividend, rest), 0.5), divisor), 0)
    goes_on = ew.logical_or(ew.less(far, near), ew.logical_and(ew.equal(far, near), is_odd))
    beyond = ew.subtract(rest, ew.UFUNCS[np.copysign](divisor, rest))
    return wrap(cast(ew.where(goes_on, beyond, rest), to=_FLOAT))


def _phase(z: ArrayLike) -> Numeric:
    value = _as_complex(z, "phase")
    return wrap(ew.UFUNCS[np.arctan2](ew.imag(value), ew.real(value)))


def _rect(r: ArrayLike, phi: ArrayLike) -> Numeric:
    """Beside an infinity or a NaN, a zero size or angle still decides the result."""
    size, angle = _real(r), _real(phi)
    isinf, isfinite = ew.UFUNCS[np.isinf], ew.UFUNCS[np.isfinite]
    is_lost = ew.logical_and(isinf(angle), ew.less(0, ew.absolute(size)))
    ensure(ew.logical_not(is_lost), ValueError, "math domain error")
    re, im = (ew.multiply(size, ew.UFUNCS[part](angle)) for part in (np.cos, np.sin))
    keeps_size = ew.logical_and(
        ew.logical_not(isfinite(angle)), ew.logical_or(ew.equal(size, 0), isinf(size))
    )
    is_real = ew.logical_and(ew.UFUNCS[np.isnan](im), ew.logical_or(ew.equal(size, 0), ew.equal(angle, 0)))
    return wrap(ew.make_complex(ew.where(keeps_size, ew.absolute(size), re), ew.where(is_real, 0.0, im)))


def _in_python(function: Callable[..., object], *results: Type) -> Callable[..., object]:
    """Calls the function itself at run time. That has no derivative."""

    def argument(x: object) -> object:
        return tuple(map(argument, x)) if isinstance(x, (tuple, list)) else operand(x)

    def rule(*args: object) -> object:
        values = tuple(map(wrap, call_foreign(function, tuple(map(argument, args)), results)))
        return values if len(values) > 1 else values[0]

    return rule


def _special(op: Special, x: ArrayLike, /) -> Numeric:
    return wrap(cast(op(astype(_real(x), float)), to=_FLOAT))


def _exact_sum(numbers: ArrayLike, /) -> object:
    """Python gives the value, and the plain sum the derivative."""
    if isinstance(numbers, Array) and numbers.type.dtype.kind == "c":
        return _in_python(math.fsum, _FLOAT)(numbers)  # Which warns for each item.
    terms = converted(numbers, float)
    ensure(type_of(terms).rank == 1, TypeError, "fsum() takes a sequence of real numbers")
    (exact,) = call_foreign(math.fsum, [stop_gradient(terms)], [_FLOAT])
    rounded = sum_(terms, axes=(0,))
    zero = ew.where(ew.UFUNCS[np.isfinite](rounded), ew.subtract(rounded, stop_gradient(rounded)), 0.0)
    return wrap(cast(ew.add(exact, zero), to=_FLOAT))


def _whole_in_python(function: Callable[..., int], safe: float) -> Callable[..., object]:
    """A result of any size is to be had from constants. At run time it must have 64 bits."""

    @functools.wraps(function)
    def checked(*args: int) -> int:
        return require_64_bits(function(*args))

    def rule(*args: object) -> object:
        values = [integer(x) for x in args]
        if any(sizes.Linear.of(x).magnitude() > safe for x in values):
            values = [constant_if_cheap(x, f"math.{function.__name__}") for x in values]
        if all(map(is_literal, values)):
            return function(*values)
        return wrap(*call_foreign(checked, values, [INT]))

    return rule


_on_handles(float)(lambda x: wrap(_real(x)))
_on_handles(int)(lambda x: _whole(_number(x, "int")))
_on_handles(complex)(_complex)
_on_handles(round)(_round)

_on_handles(math.frexp)(_in_python(math.frexp, _FLOAT, INT))

_SHARED = "acos acosh asin asinh atan atanh cos cosh exp isfinite isinf isnan log10 sin sinh sqrt tan tanh"
_REAL = "atan2 cbrt copysign degrees exp2 expm1 fabs fmod log1p log2 radians"
for _module, _convert, _names in ((math, _real, f"{_SHARED} {_REAL}"), (cmath, _as_complex, _SHARED)):
    for _name in _names.split():
        _on_handles(getattr(_module, _name))(_like_ufunc(_name, _convert))
    _on_handles(_module.log)(_logarithm(_convert))
    _on_handles(_module.isclose)(_is_close(_convert))
_on_handles(math.trunc)(_trunc)
for _name in ("floor", "ceil"):
    _on_handles(getattr(math, _name))(_rounding(getattr(np, _name)))
for _name, _op in OF_MATH.items():
    _on_handles(getattr(math, _name))(functools.partial(_special, _op))
_on_handles(math.fsum)(_exact_sum)
_on_handles(math.pow)(_pow)
_on_handles(math.hypot)(_hypot)
_on_handles(math.dist)(_dist)
_on_handles(math.modf)(_modf)
_on_handles(math.remainder)(_remainder)
_on_handles(cmath.phase)(_phase)
_on_handles(cmath.polar)(lambda z: (abs(wrap(_as_complex(z, "polar"))), _phase(z)))
_on_handles(cmath.rect)(_rect)
for _function, _safe in _WHOLE.items():
    _on_handles(_function)(_whole_in_python(_function, _safe))
for _function in vars(math).values():
    if inspect.isbuiltin(_function) and _function is not math.prod and _function not in FUNCTIONS:
        _on_handles(_function)(_in_python(_function, _FLOAT))
