"""The helpers that the body of a function under Numba's decorators is traced with."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
import operator
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import CellType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from ssagraph.trace.arrays.handles import Array, Scalar
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.iteration import Indexed, indexed, range_
from ssagraph.trace.flow.mixed import for_each_type
from ssagraph.trace.helpers import HELPERS
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.functions import original_code
from ssagraph.trace.objects.standins import Function
from ssagraph.trace.state.context import current_trace
from ssagraph.transpile import convert, is_converted

from ..numpy.operator_ufuncs import OPERATORS
from ..numpy.ufuncs import apply
from . import arithmetic, type_rules
from .arithmetic import as_type, dtype_of, is_number, is_numeric, settled, strong_as
from .random import own_version
from .type_rules import BOOL, FLOAT64, WIDE

_prange = importlib.import_module("numba").prange
_PYTHON: dict[str, Any] = HELPERS
_FLOAT32 = np.dtype(np.float32)
_UNCHECKED = "acos acosh asin asinh atan atanh cos cosh exp exp2 expm1 log log10 log1p log2 pow sin sinh sqrt"
# Numba's give a NaN or an infinity where Python's raise.
_MATH = {getattr(math, name): getattr(np, name) for name in f"{_UNCHECKED} tan tanh fabs hypot atan2".split()}
_CONVERSIONS = abs, float, int, math.erf, math.erfc, math.gamma, math.lgamma, math.degrees, math.radians


class Options(NamedTuple):
    # Whether a scalar divided by zero raises.
    may_raise: bool = True
    is_parallel: bool = False


# Those of the function that is being traced, or None in plain Python.
_OPTIONS: ContextVar[Options | None] = ContextVar("Numba's options", default=None)


@contextlib.contextmanager
def _under(options: Options) -> Iterator[None]:
    token = _OPTIONS.set(options)
    try:
        yield
    finally:
        _OPTIONS.reset(token)


def _options() -> Options:
    return _OPTIONS.get() or Options()


class Jitted(Function):
    """Stands for a function with Numba's meaning. `around` makes the call, to convert what passes."""

    def __init__(self, function: Any, options: Options, around: Callable[..., object] = call) -> None:
        super().__init__(lambda: self._from_anywhere)
        self._rewritten = functools.cache(lambda: _in_dialect(function))
        self._options, self._around = options, around
        if isinstance(function, Function):
            self.pin, self.read = function.pin, function.read

    def from_numba(self, /, *args: object, **kwargs: object) -> object:
        with _under(self._options):
            return settled(self._around(self._rewritten(), *args, **kwargs))

    def _from_anywhere(self, /, *args: object, **kwargs: object) -> object:
        if _OPTIONS.get():
            return self.from_numba(*args, **kwargs)

        def from_python(*typed: object) -> object:
            return arithmetic.boxed(self.from_numba(*typed, **kwargs))

        # Numba compiles a version for each dtype that Python passes.
        varies = any(isinstance(x, Scalar) and len({type_.dtype for type_ in x.types}) > 1 for x in args)
        return for_each_type(from_python, args) if varies else from_python(*args)


def _in_dialect(function: Function | FunctionType) -> FunctionType:
    """The rewritten function again, with the same variables and the helpers of this module."""
    plain: Any = function.loaded if isinstance(function, Function) else function
    examples = current_trace().guards.examples
    if isinstance(function, Function) and function.read is not None:
        original = examples[function.read]
    else:
        code, scope = original_code(plain), examples[CURRENT_OUTSIDE.get().origins[id(plain.__globals__)]]
        original = FunctionType(code, scope, closure=tuple(CellType() for _ in code.co_freevars))
    cells = dict(zip(plain.__code__.co_freevars, plain.__closure__ or (), strict=True))
    converted = convert(original, with_operators=True)
    rewritten = converted.instantiate({**HELPERS, **_OWN}, plain.__globals__, cells)
    rewritten.__defaults__, rewritten.__kwdefaults__ = plain.__defaults__, plain.__kwdefaults__
    return rewritten


def is_users(function: object) -> bool:
    """Whether it is a function in plain Python that can be given Numba's meaning."""
    if type(function) is Function:
        return function.read is not None
    return isinstance(function, FunctionType) and is_converted(function)


def _operate(name: str, is_inner: bool, *args: Any) -> object:
    args = tuple(map(_unless_term, args))
    if all(map(is_number, args)) and name != "matmul":
        return arithmetic.on_scalars(name, args, may_raise=_options().may_raise)
    if all(map(is_numeric, args)) and name != "matmul":
        result = arithmetic.on_arrays(name, args)
        return result if is_inner else settled(result)
    args = tuple(map(settled, args))
    if name in ("add", "mul"):
        return _PYTHON["combine"](name, *args)
    return (_PYTHON["modulo"] if name == "mod" else getattr(operator, f"__{name}__"))(*args)


def _unless_term(x: object) -> object:
    return x if isinstance(x, arithmetic.Term) else settled(x)


def _inplace(name: str, x: object, value: object) -> object:
    stem, value = name.removeprefix("i"), settled(value)
    if is_number(x):
        return _operate(stem, False, x, value)
    if isinstance(x, Array) and is_numeric(value) and x.type.dtype.kind in "iu" and stem in OPERATORS:
        ufunc = OPERATORS[stem]
        return apply(ufunc, *arithmetic.ufunc_operands(ufunc, [x, value]), out=x, casting="unsafe")
    return _PYTHON["inplace"](name, x, value)


def _setitem(x: object, key: object, value: object) -> object:
    if isinstance(x, Array) and is_number(value) and x.type.dtype.kind in "iu":
        value = as_type(settled(value), x.type.dtype)
    return _PYTHON["setitem"](x, key, value)


def _call(function: Any, /, *args: Any, **kwargs: object) -> object:
    args = tuple(map(_unless_term, args))
    if isinstance(function, np.ufunc) and not function.signature and all(map(is_numeric, args)):
        args = (*arithmetic.ufunc_operands(function, args[: function.nin]), *args[function.nin :])
    args = tuple(map(settled, args))
    if type(function) is Function and is_users(function):  # As under `register_jitable`.
        return Jitted(function, _options())(*args, **kwargs)
    if function is _prange and _options().is_parallel:
        return _ParallelRange(range_(*args))
    if function is sum and not kwargs and len(args) == 1:
        return _sum(*args)
    if args and all(map(is_number, args)) and not kwargs:
        if (result := _on_scalars(function, args)) is not NotImplemented:
            return result
    if function is np.where and len(args) == 3 and all(map(is_numeric, args)):
        args = (args[0], *[strong_as(x, dtype_of(x)) for x in args[1:]])
    return call(own_version(function), *args, **kwargs)


def _sum(items: Any) -> object:
    """It starts from an int64."""
    if not isinstance(items, Array):
        return settled(call(sum, items, np.int64(0)))
    return call(sum, as_type(items, type_rules.of_operator("add", (type_rules.INT64, dtype_of(items)))))


def _on_scalars(function: Any, args: tuple[Any, ...]) -> object:
    dtypes = tuple(map(dtype_of, args))
    if isinstance(function, type) and issubclass(function, np.integer) and len(args) == 1:
        return strong_as(args[0], np.dtype(function))
    if function is divmod:
        return _operate("floordiv", False, *args), _operate("mod", False, *args)
    if function is pow and len(args) == 2:
        return _operate("pow", False, *args)
    if function is min or function is max:
        dtype = type_rules.unified(dtypes)
        return settled(call(function, *[as_type(x, dtype) for x in args]))
    if isinstance(function, type(math.sqrt)) and function in _MATH and len(args) == _MATH[function].nin:
        dtype = _FLOAT32 if set(dtypes) == {_FLOAT32} else FLOAT64
        return apply(_MATH[function], *[as_type(x, dtype) for x in args])
    if any(function is other for other in _CONVERSIONS) and not (WIDE | {BOOL}).issuperset(dtypes):
        dtype = type_rules.of_call(function, dtypes)
        is_kept = function is int and dtype.kind == "u"
        return as_type(args[0] if is_kept else call(function, *args), dtype)
    return NotImplemented


class _ParallelRange(Indexed):
    """Numba never raises for a division in the body of a loop that it may run on threads."""

    def __init__(self, plain: Any) -> None:
        self.plain = plain
        super().__init__(indexed(plain).length, indexed(plain).item)


def _run_for(iterable: object, *args: object, **kwargs: object) -> None:
    if not isinstance(iterable, _ParallelRange):
        return _PYTHON["run_for"](iterable, *args, **kwargs)  # type: ignore[no-any-return]
    with _under(Options(may_raise=False)):
        _PYTHON["run_for"](iterable.plain, *args, **kwargs)


_OWN = {"call": _call, "inplace": _inplace, "operate": _operate, "run_for": _run_for, "setitem": _setitem}
