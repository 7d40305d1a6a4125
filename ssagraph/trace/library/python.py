"""Python's builtins and the `math` module."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import BOOL, INT, Operand, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import cast

from .. import iteration
from ..branches import choose, logical_and, logical_or, truth
from ..calls import attr, call, fresh, python_type
from ..constants import holds_handles
from ..handles import Array, Handle, wrap
from ..iteration import Guarded, Range
from ..loops import fold
from ..operands import as_array, operand, require_fits
from ..rules import implements
from ..standins import Instance
from .selection import round_ as round_array

_FLOAT, _COMPLEX = type_of(0.0), type_of(0j)
_NO_DEFAULT: Any = object()

implements(range)(iteration.range_)
implements(enumerate, takes_mixed=True)(iteration.enumerate_)
implements(zip)(iteration.zip_)
implements(reversed)(iteration.reversed_)
implements(bool, takes_mixed=True)(lambda x=False: truth(x))
implements(type)(python_type)
implements(isinstance)(lambda x, kinds: issubclass(python_type(x), kinds))
implements(np.isscalar)(lambda x: not isinstance(x, Array) and (isinstance(x, Handle) or np.isscalar(x)))
implements(callable)(lambda x: "__call__" in dir(python_type(x)))
implements(divmod, takes_mixed=True)(lambda a, b: (a // b, a % b))
implements(map)(lambda function, *iterables: Guarded(map(functools.partial(call, function), *iterables)))
implements(sorted)(
    lambda x, *, key=None, reverse=False: fresh(
        sorted(x, key=key and functools.partial(call, key), reverse=reverse)
    )
)


def _register_plain(function: Any) -> None:
    """These only move objects about, or apply operators to them, which handles answer for themselves."""
    implements(function, takes_mixed=True)(lambda *args, **kwargs: fresh(function(*args, **kwargs)))


_OPERATORS = (operator.add, operator.sub, operator.mul, operator.truediv, operator.neg, operator.matmul)
for _function in (
    list,
    tuple,
    dict,
    set,
    frozenset,
    slice,
    str,
    repr,
    format,
    abs,
    pow,
    iter,
    functools.partial,
    *_OPERATORS,
):
    _register_plain(_function)


@implements(len)
def length(x: Any) -> Any:
    if isinstance(x, Handle):
        if not as_array(x).sizes:
            raise TypeError("len() of unsized object")
        return wrap(as_array(x).sizes[0])
    if isinstance(x, Range):
        return wrap(sizes.larger(x.length, 0))
    return call(attr(x, "__len__")) if isinstance(x, Instance) else len(x)


@implements(getattr)
def getattr_(thing: Any, name: str) -> Any:
    return attr(thing, name)


@implements(sum, takes_mixed=True)
def sum_(iterable: Any, start: Any = 0) -> Any:
    return fold(operator.add, iterable, start)


@implements(math.prod, takes_mixed=True)
def prod(iterable: Any, *, start: Any = 1) -> Any:
    return fold(operator.mul, iterable, start)


@implements(functools.reduce, takes_mixed=True)
def reduce(function: Any, iterable: Any, initial: Any = _NO_DEFAULT) -> Any:
    if initial is _NO_DEFAULT:
        initial, iterable = _split_first(
            iterable, TypeError, "reduce() of empty iterable with no initial value"
        )
    return fold(functools.partial(call, function), iterable, initial)


def _split_first(iterable: Any, error: type[Exception], message: str) -> tuple[Any, Any]:
    items = iterable if isinstance(iterable, Array) else list(iterable)
    ensure(sizes.is_at_most(1, operand(length(items))), error, message)
    return items[0], items[1:]


def _register_extreme(function: Any, beats: Callable[[Any, Any], Any]) -> None:
    @implements(function, takes_mixed=True)
    def extreme(*args: Any, key: Any = None) -> Any:
        first, rest = _split_first(
            args[0] if len(args) == 1 else args, ValueError, "arg is an empty sequence"
        )
        if key is None:
            return fold(lambda best, x: choose(beats(x, best), lambda: x, lambda: best), rest, first)

        def better(best: tuple[Any, Any], x: Any) -> Any:
            score = call(key, x)
            return choose(beats(score, best[0]), lambda: (score, x), lambda: best)

        return fold(better, rest, (call(key, first), first))[1]


_register_extreme(max, operator.gt)
_register_extreme(min, operator.lt)


def _register_quantifier(function: Any, combine: Callable[[Any, Any], Any], neutral: bool) -> None:
    @implements(function)
    def quantifier(iterable: Any) -> Any:
        if iteration.is_indexed(iterable):
            return fold(lambda so_far, x: combine(so_far, lambda: truth(x)), iterable, neutral)
        # A generator makes an item only while the answer is open.
        items = iterable.iterator if isinstance(iterable, Guarded) else iter(iterable)
        result, is_finished = neutral, False

        def examine() -> Any:
            nonlocal is_finished
            item = next(items, _NO_DEFAULT)
            is_finished = item is _NO_DEFAULT
            return neutral if is_finished else truth(item)

        while not is_finished and result is not (not neutral):
            result = combine(result, examine)
        return result


_register_quantifier(all, logical_and, neutral=True)
_register_quantifier(any, logical_or, neutral=False)


def _number(x: Any, name: str) -> Operand:
    value = operand(x)
    if type_of(value).shape:
        raise TypeError("only 0-dimensional arrays can be converted to Python scalars")
    if type_of(value) == _COMPLEX and name != "complex":
        raise TypeError(f"{name}() argument must be a real number, not 'complex'")
    return value


def _on_handles(*functions: Any) -> Callable[[Callable[..., Any]], None]:
    """Register a rule for when an argument is a handle. Otherwise the function itself answers."""

    def register(traced: Callable[..., Any]) -> None:
        for function in functions:
            implements(function)(functools.partial(_dispatch, function, traced))

    return register


def _dispatch(function: Any, traced: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if not holds_handles([args, kwargs]):
        return function(*args, **kwargs)
    if kwargs or traced is _not_yet:
        _not_yet(function)
    return traced(*args)


def _not_yet(function: Any) -> None:
    raise CompileError(
        f"this call of {function.__name__} on run-time values is not supported yet", "Use NumPy's version."
    )


def _whole(value: Operand) -> Any:
    require_fits(value, INT.dtype)
    return wrap(cast(value, to=INT))


def _real(x: Any, name: str = "float") -> Operand:
    return cast(_number(x, name), to=_FLOAT)


def _rounding(ufunc: Any) -> Callable[[Any], Any]:
    def rounded(x: Any) -> Any:
        value = _number(x, "round")
        return _whole(value if type_of(value).dtype.kind in "biu" else ew.UFUNCS[ufunc](_real(x)))

    return rounded


def _round(x: Any, digits: Any = None) -> Any:
    if digits is None:
        return _rounding(np.rint)(x)
    # Python rounds its own floats in decimal.
    return _not_yet(round) if type_of(operand(x)).weak else round_array(x, digits)


def _complex(re: Any, im: Any = 0.0) -> Any:
    a, b = (cast(_number(x, "complex"), to=_COMPLEX) for x in (re, im))
    if all(type_of(operand(x)).dtype.kind != "c" for x in (re, im)):
        return wrap(ew.make_complex(ew.real(a), ew.real(b)))
    return wrap(ew.make_complex(ew.subtract(ew.real(a), ew.imag(b)), ew.add(ew.imag(a), ew.real(b))))


def _math(ufunc: Any, at_infinity: type[Exception] = OverflowError) -> Callable[..., Any]:
    """Like the ufunc, but a NaN or an infinity made from ordinary numbers is an error."""

    def function(*args: Any) -> Any:
        if len(args) != ufunc.nin:
            _not_yet(ufunc)
        values = [_real(x, ufunc.__name__) for x in args]
        result = ew.UFUNCS[ufunc](*values)
        if type_of(result) != BOOL:
            for test, error in ((np.isnan, ValueError), (np.isinf, at_infinity)):
                excused = [ew.UFUNCS[test](x) for x in values]
                is_fine = functools.reduce(ew.logical_or, excused, ew.logical_not(ew.UFUNCS[test](result)))
                ensure(is_fine, error, "math domain error" if error is ValueError else "math range error")
        return wrap(result)

    return function


_on_handles(
    *[f for f in vars(math).values() if callable(f) and not isinstance(f, type) and f is not math.prod]
)(_not_yet)
_on_handles(float)(lambda x: wrap(_real(x)))
_on_handles(int)(lambda x: _whole(_number(x, "int")))
_on_handles(complex)(_complex)
_on_handles(round)(_round)
for _name in ("floor", "ceil", "trunc"):
    _on_handles(getattr(math, _name))(_rounding(getattr(np, _name)))
for _name in [
    "sqrt",
    "cbrt",
    "exp",
    "exp2",
    "expm1",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "fabs",
    "hypot",
    "copysign",
    "fmod",
    "isnan",
    "isinf",
    "isfinite",
]:
    _on_handles(getattr(math, _name))(_math(getattr(np, _name)))
for _name in ["asin", "acos", "atan", "atan2", "asinh", "acosh", "radians", "degrees"]:
    _on_handles(getattr(math, _name))(_math(getattr(np, _name)))
for _name in ["log", "log2", "log10", "log1p", "atanh"]:
    _on_handles(getattr(math, _name))(_math(getattr(np, _name), at_infinity=ValueError))
