"""Runs a call plain and compiled, and says how the two differ."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np

import ssagraph as sg

# Compiled code leaves out the warnings of floating-point arithmetic.
_FLOATING_POINT = re.compile(r"(divide by zero|overflow|underflow|invalid value) encountered|One of rtol")
# Which of two equal zeros these pick is not defined.
_PICKS = re.compile(r"max|min|clip")


class Outcome(NamedTuple):
    result: Any
    error: Exception | None
    arguments: list[Any]
    warned: set[type]
    # Whether a float was cast to an integer that cannot hold it, for which C has no rule.
    is_undefined: bool


class Verdict(NamedTuple):
    # "agreed", "rejected" if both raised, "refused", or else the kind of fault.
    name: str
    detail: str = ""

    @property
    def is_fault(self):
        return self.name not in ("agreed", "rejected", "refused")


def observe(function, arguments):
    result = error = None
    np.random.seed(0)
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            result = function(*arguments)
        except Exception as raised:
            error = raised
    warned = {one.category for one in caught if not _FLOATING_POINT.match(str(one.message))}
    is_undefined = any("invalid value encountered in cast" in str(one.message) for one in caught)
    return Outcome(result, error, arguments, warned, is_undefined)


def check(call, backend="interpreter"):
    function = call.function()
    theirs = observe(function, call.arguments())
    compiled = sg.to_static(function, backend=backend)
    if (compiling := observe(compiled.program, call.arguments())).warned:
        return Verdict("warning", f"{_names(compiling.warned)} while compiling")
    ours = compiling if compiling.error else observe(compiled, call.arguments())
    if isinstance(ours.error, sg.CompileError):
        return Verdict("refused", ours.error.cause)
    if theirs.error or ours.error:
        verdict = _compare_errors(ours.error, theirs.error)
        is_excused = verdict.name == "exception" and _has_two_mistakes(call, ours.error, theirs.error)
        return Verdict("rejected") if is_excused else verdict
    precision = None if theirs.is_undefined or _is_undefined(call) else _precision(call, theirs)
    if call.out and isinstance(theirs.result, np.generic):
        # The methods of NumPy's scalars fill `out`, and return a copy of it.
        ours = ours._replace(result=ours.result[()])
    if verdict := _compare(ours.result, theirs.result, precision):
        return verdict
    if "overwrite" not in call.text and (verdict := _compare(ours.arguments, theirs.arguments, precision)):
        return Verdict("argument", verdict.detail)
    if _sharing(ours) != _sharing(theirs) and "overwrite" not in call.text and not call.has_open_sizes:
        return Verdict("sharing", f"{_sharing(ours)} instead of {_sharing(theirs)}")
    if ours.warned != theirs.warned:
        return Verdict("warning", f"{_names(ours.warned)} instead of {_names(theirs.warned)}")
    return Verdict("agreed")


def _names(classes):
    return sorted(kind.__name__ for kind in classes)


def _compare_errors(ours, theirs):
    if ours is None:
        return Verdict("accepted", f"the library raises {theirs!r:.150}")
    if theirs is None:
        if isinstance(ours, OverflowError) and re.search("the 64 bits|bounds for int64", str(ours)):
            return Verdict("refused", "a Python int has 64 bits at run time")
        return Verdict("raised", f"{ours!r:.150}")
    public = next(kind for kind in type(theirs).__mro__ if "._" not in kind.__module__)
    if isinstance(ours, public):
        return Verdict("rejected")
    return Verdict("exception", f"{ours!r:.100} instead of {theirs!r:.100}")


def _has_two_mistakes(call, ours, theirs):
    """Whether both exceptions are right, so that either may be raised."""
    others = [error for error in (ours, theirs) if not isinstance(error, IndexError)]
    if len(others) == 1 and not re.match(".*(bound|range|entry)", str(others[0])):
        return True
    # Floats may bring a TypeError or an IndexError of their own.
    repairs = call.repairs("float" if isinstance(ours, ValueError) else "int")
    repaired = (observe(repair.function(), repair.arguments()) for repair in repairs)
    return any(isinstance(outcome.error, type(ours)) for outcome in repaired)


def _leaves(x):
    return [leaf for item in x for leaf in _leaves(item)] if isinstance(x, (tuple, list)) else [x]


def _numbers(x):
    return [np.asarray(leaf) for leaf in _leaves(x) if isinstance(leaf, (np.ndarray, np.generic, float, int))]


def _ufunc(call):
    function = getattr(np, call.text.partition("(")[0].removeprefix("np."), None)
    return function if isinstance(function, np.ufunc) else None


def _is_undefined(call):
    """Whether it leaves elements unset, or may pass running totals through an `out` that is too narrow."""
    if _ufunc(call):
        return "where=" in call.text and not call.out
    return call.text.startswith(("np.empty", "np.ma.core.empty", "np.ma.extras.masked_all")) or call.is_lossy


class Precision(NamedTuple):
    relative: float
    # Sums may cancel, so an error is measured against this as well as against the result.
    scale: float
    has_signed_zeros: bool


def _precision(call, outcome):
    arrays = _numbers([outcome.result, call.arguments()])
    named = [np.dtype(name) for name in re.findall(r"np\.((?:float|complex)\d+)", call.text)]
    dtypes = [np.dtype(float), *named, *(x.dtype for x in arrays if x.dtype.kind in "fc")]
    relative = max(1e-11, *(16 * float(np.finfo(dtype).eps) for dtype in dtypes))
    if _ufunc(call) and not _ufunc(call).signature:
        return Precision(relative, 0.0, not _PICKS.search(call.text))
    sizes = [np.abs(x[np.isfinite(x)].astype(complex)).max(initial=1) for x in arrays if x.dtype != object]
    return Precision(relative, max(sizes, default=1), False)


def _compare(ours, theirs, precision):
    """None if they agree. Without a precision, values are not compared."""
    if type(ours) is not type(theirs):
        return Verdict("type", f"{type(ours).__name__} instead of {type(theirs).__name__}")
    if isinstance(theirs, (tuple, list)):
        if len(ours) != len(theirs):
            return Verdict("shape", f"{len(ours)} items instead of {len(theirs)}")
        return next(filter(None, (_compare(*pair, precision) for pair in zip(ours, theirs))), None)
    if isinstance(theirs, (np.random.Generator, np.random.RandomState)):
        return None if ours.random() == theirs.random() else Verdict("value", "the generator's state differs")
    if np.ma.isMaskedArray(theirs) and (verdict := _compare(ours.mask, theirs.mask, precision)):
        return Verdict("mask", verdict.detail)
    a, b = np.asarray(ours), np.asarray(theirs)
    for name in ("dtype", "shape"):
        if getattr(a, name) != getattr(b, name):
            return Verdict(name, f"{getattr(a, name)} instead of {getattr(b, name)}")
    if precision is None or (_are_close(a, b, precision) if b.dtype.kind in "fc" else np.array_equal(a, b)):
        return None
    return Verdict("value", f"{a.tolist()!r:.200} instead of {b.tolist()!r:.200}")


def _are_close(a, b, precision):
    if b.dtype.kind == "c":
        # Which parts of a complex result are infinite and which NaN depends on the order of the steps.
        a, b = (np.where(np.isfinite(x), x, np.nan).astype(complex) for x in (a, b))
    else:
        a, b = a.astype(float), b.astype(float)
        if precision.has_signed_zeros and np.any((b == 0) & (np.signbit(a) != np.signbit(b))):
            return False
    with np.errstate(all="ignore"):
        return np.allclose(a, b, precision.relative, precision.relative * precision.scale, equal_nan=True)


def _sharing(outcome):
    given, results = (
        [x for x in _leaves(part) if isinstance(x, np.ndarray)]
        for part in (outcome.arguments, outcome.result)
    )
    return [[bool(np.shares_memory(result, x)) for x in given] for result in results]
