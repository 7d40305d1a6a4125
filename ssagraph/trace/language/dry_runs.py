"""Lets the library judge each call that a rule stands in for, so that rules need not repeat its checks.

The library is tried on a miniature of the call: the same options, with small made-up arrays and numbers. A
miniature may be wrong where the real call is right. So if anything raises or warns, the rule is run on the
miniature too, and only a difference between the two counts:

| library | rule | what the program does |
|---|---|---|
| raises | accepts | Calls the library on the real arguments first, which raises if they are wrong too |
| raises | raises another error | Raises the library's error, if the rule rejects the real call as well |
| accepts | raises | Is refused, if the rule rejects the real call as well |
| warns | is silent | Gives the warning, if it is of a kind that data has no part in |
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Program, Scope, Value, is_literal
from ssagraph.ir.references import lookup, name_of
from ssagraph.ops.foreign import leaves_of
from ssagraph.runtime.backends import BACKENDS
from ssagraph.support.interception import intercepted_warnings
from ssagraph.trace.arrays.handles import NONE_IS_PASSED, Array, Choice, Scalar, Variant
from ssagraph.trace.flow.choices import for_each_choice, is_of_containers
from ssagraph.trace.flow.failures import is_ours
from ssagraph.trace.rules import Rule
from ssagraph.trace.state.context import Construct, current_trace
from ssagraph.trace.state.trials import UNCHECKED_INDEXING, sample_array
from ssagraph.trace.state.warning import warn_if
from ssagraph.trace.values.operands import as_array
from ssagraph.trace.values.subclasses import numpy_number
from ssagraph.trace.values.text import Deferred

from .float_checks import call_on_data, obeying_modes

Arguments: TypeAlias = tuple[object, ...]

_NUMBERS = (int, float, complex)
# In a miniature no size is above this, and no number, since it may be a count.
_LARGEST = 5
# The warnings that are about options and types.
_ABOUT_THE_CALL = (
    DeprecationWarning,
    PendingDeprecationWarning,
    FutureWarning,
    UserWarning,
    np.exceptions.ComplexWarning,
    np.exceptions.VisibleDeprecationWarning,
)


class _NoMiniature(Exception):
    """An argument is a function, an object, or of a type that depends on data."""


class _Filling(NamedTuple):
    """What stands for the elements of an integer array, and for a size that is known only at run time."""

    integer: int
    open_size: int


# The first is mostly in range as an index. The second serves as a divisor, and broadcasts.
_FIRST, _SECOND = _Filling(0, _LARGEST), _Filling(1, 1)


class _Outcome(NamedTuple):
    error: Exception | None = None
    warning: Warning | None = None


def call_after_dry_run(rule: Rule, args: Arguments, kwargs: dict[str, object]) -> Any:
    """`rule(*args, **kwargs)`, which raises and warns as the library does."""
    given = [*args, *kwargs.values()]
    by_case = Choice if NONE_IS_PASSED in current_trace().foresight.cases else Variant
    if any(isinstance(x, by_case) or is_of_containers(x) for x in given):
        count = len(args)
        return for_each_choice(
            lambda *case: call_after_dry_run(
                rule, case[:count], dict(zip(kwargs, case[count:], strict=True))
            ),
            given,
        )
    function = rule.original or (lookup(rule.name) if rule.name.startswith(("numpy.", "scipy.")) else None)
    if function is None or not _can_try(function):
        return rule(*args, **kwargs)
    if rule.original is None:
        return obeying_modes(lambda: rule(*args, **kwargs), function, *args, **kwargs)
    return obeying_modes(lambda: _after_dry_run(rule, args, kwargs), function, *args, **kwargs)


def _after_dry_run(rule: Rule, args: Arguments, kwargs: dict[str, object]) -> Any:
    assert rule.original is not None
    try:
        plain = _mapped(numpy_number, (args, kwargs))
        dry_run = _DryRun(rule, *plain)
    except _NoMiniature:
        return rule(*args, **kwargs)
    args, kwargs = plain
    if dry_run.misses_error():
        Deferred(functools.partial(_check_arguments, rule.original), args, kwargs).emit()
    if warning := dry_run.missed_warning():
        warn_if(True, type(warning), str(warning).replace("{", "{{").replace("}", "}}"))
    try:
        # A rule may ask the library about types, which must not warn now.
        with intercepted_warnings("ignore"):
            return rule(*args, **kwargs)
    except Exception as error:
        if (better := dry_run.in_place_of(error)) is None:
            raise
        raise better from None


class _DryRun:
    def __init__(self, rule: Rule, args: Arguments, kwargs: dict[str, object]) -> None:
        self._rule, self._call = rule, (args, kwargs)
        self._filling = _FIRST
        self._theirs = first = self._try_library(_FIRST)
        # Whether the library's verdict has been seen not to hang on what was made up.
        self._is_settled = True
        if first.error is not None:
            second = self._try_library(_SECOND)
            if second.error is None:
                self._filling, self._theirs = _SECOND, second
            else:
                self._is_settled = type(second.error) is type(first.error)

    def misses_error(self) -> bool:
        """Whether the rule may accept the real call although the library does not."""
        if self._theirs.error is None:
            return False
        if (ours := self._try_rule().error) is None:
            return True
        # With open sizes, the rule may raise only for those that were made up.
        given = leaves_of([*self._call[0], *self._call[1].values()])
        has_open_sizes = any(isinstance(x, Array) and not x.type.is_static for x in given)
        return has_open_sizes and not is_ours(ours) and not _is_alike(ours, self._theirs.error)

    def missed_warning(self) -> Warning | None:
        warning = self._theirs.warning
        return warning if type(warning) in _ABOUT_THE_CALL and not self._try_rule().warning else None

    def in_place_of(self, error: Exception) -> Exception | None:
        """What to raise instead of an error that the rule raised for the real call, if that is at fault."""
        theirs = self._theirs.error
        if isinstance(theirs, TypeError) and "NoneType" in str(theirs) and isinstance(error, CompileError):
            return theirs  # No rule need say what its library makes of None.
        if is_ours(error) or not self._is_settled or _is_alike(error, theirs):
            return None
        if type(self._try_rule().error) is not type(error):
            return None  # The miniature has lost the cause.
        return theirs or CompileError(
            f"this call of {self._rule.name} is not supported ({type(error).__name__}: {error})",
            "Pass its arguments in their usual form: arrays for data, and ints for axes and counts.",
        )

    def _miniature(self, filling: _Filling) -> Any:
        return _mapped(functools.partial(_miniature, filling), self._call)

    def _try_library(self, filling: _Filling) -> _Outcome:
        return _outcome(functools.partial(call_on_data, self._rule.original, *self._miniature(filling)))

    def _try_rule(self) -> _Outcome:
        return _outcome(functools.partial(_run, self._rule, *self._miniature(self._filling)))


@functools.cache
def _can_try(function: object) -> bool:
    """Whether it is safe to call on samples: it has no effect but writing to its arguments."""
    name = name_of(function)
    return (
        bool(re.match(r"(numpy|scipy)\.(?!random\.|[gs]eterr$|errstate$)", name))
        and name not in UNCHECKED_INDEXING
    )


def _is_alike(ours: Exception, theirs: Exception | None) -> bool:
    """Whether each handler for their error would catch ours. No handler names a private class."""
    if theirs is None:
        return False
    return isinstance(ours, next(kind for kind in type(theirs).__mro__ if "._" not in kind.__module__))


def _mapped(convert: Callable[[object], object], x: object) -> Any:
    if type(x) is dict:
        return {key: _mapped(convert, item) for key, item in x.items()}
    if isinstance(x, (tuple, list)):
        return (list if isinstance(x, list) else tuple)(_mapped(convert, item) for item in x)
    return convert(x)


def _miniature(filling: _Filling, x: object) -> object:
    if isinstance(x, Array):
        dtype = x.type.dtype
        shape = tuple(filling.open_size if isinstance(n, Value) else min(n, _LARGEST) for n in x.sizes)
        if dtype.kind in "fc":
            return sample_array(shape).astype(dtype)
        integers = np.full(shape, dtype.kind == "b" or filling.integer, dtype)
        if integers.size > 1:
            integers.flat[-1] = 1  # Scaling by zeros alone gives NaNs, of which LAPACK complains aloud.
        return integers
    if isinstance(x, Scalar) and not x.is_mixed:
        (type_,) = x.types
        return type_.scalar(0.5 if type_.dtype.kind in "fc" else 1)
    if isinstance(x, (int, float, np.integer, np.floating)) and is_literal(x):
        magnitude = abs(float(x)) if isinstance(x, np.generic) else abs(x)
        bounded = min(max(magnitude, 1 / _LARGEST), _LARGEST)
        return type(x)(bounded if x > 0 else -bounded) if 0 < magnitude < math.inf else x
    if isinstance(x, range):
        return x[:_LARGEST]
    is_dtype = isinstance(x, np.dtype) or (isinstance(x, type) and issubclass(x, (np.generic, *_NUMBERS)))
    if x is None or x is ... or type(x) is str or is_literal(x) or is_dtype:
        return x
    raise _NoMiniature


def _outcome(action: Callable[[], object]) -> _Outcome:
    """The error that `action` raises, and the first warning that it gives."""
    warning = None
    try:
        try:
            with intercepted_warnings("error"):
                action()
        except Warning as given:
            warning = given
            with intercepted_warnings("ignore"):
                action()
    except Exception as error:
        return _Outcome(error.with_traceback(None), warning)
    return _Outcome(None, warning)


def _run(rule: Rule, args: Arguments, kwargs: dict[str, object]) -> None:
    """Trace a rule on constants into a program of its own, and run that."""
    scope = Scope(None)
    with current_trace().inside(Construct(scope, is_call=True)), intercepted_warnings("ignore"):
        args, kwargs = _mapped(lambda x: as_array(x) if isinstance(x, np.ndarray) else x, (args, kwargs))
        results = leaves_of(rule(*args, **kwargs))
        scope.region.results = [x.read() for x in results if isinstance(x, (Array, Scalar))]
    BACKENDS["interpreter"](Program(rule.name, scope.region), {})([])


def _check_arguments(original: Callable[..., object], args: Arguments, kwargs: dict[str, object]) -> None:
    """Call the library at run time for the sake of its exception."""
    with intercepted_warnings("ignore"):
        call_on_data(original, args, kwargs)
