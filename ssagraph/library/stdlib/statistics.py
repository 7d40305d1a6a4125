"""`statistics`. Its own code computes with exact fractions, so results agree up to rounding."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.language.calls import call, call_rewritten, python_type
from ssagraph.trace.rules import RESOLVERS, Rule
from ssagraph.trace.values.operands import condition
from ssagraph.trace.values.text import holds_run_time_values

from ..traced_numpy import xp


class _Sample:
    """Some numbers, as a vector of float64."""

    def __init__(self, data: Any, at_least: int = 1) -> None:
        self._items = data if isinstance(data, Array) else call(list, data)
        self.count: Any = call(len, self._items)
        _require(self.count >= at_least, f"at least {at_least} data points are required")
        self._given = xp.array(self._items)
        if len(self._given.sizes) != 1 or self._given.type.dtype.kind == "c":
            raise TypeError("the data must be real numbers")
        self.values = xp.array(self._given, float)

    def typed(self, number: Any) -> object:
        """In the type of the data."""
        kinds = {python_type(x) for x in (self._items if type(self._items) is list else [self._items[0]])}
        if len(kinds - {int}) != 1 or self._given.type.dtype.kind != "f":
            raise CompileError(
                "the type of this statistic would depend on data", "Convert the data to floats."
            )
        return call((kinds - {int}).pop(), number)

    def deviations(self, centre: Any = None) -> Any:
        return self.values - (xp.mean(self.values) if centre is None else centre)


def _require(holds: object, message: str) -> None:
    ensure(condition(holds), sys.modules["statistics"].StatisticsError, message)


def _mean(data: object) -> object:
    sample = _Sample(data)
    return sample.typed(xp.mean(sample.values))


def _fmean(data: object, weights: object = None) -> object:
    sample = _Sample(data)
    if weights is None:
        return call(float, xp.mean(sample.values))
    shares = _Sample(weights)
    _require(sample.count == shares.count, "data and weights must be the same length")
    _require(xp.sum(shares.values) != 0, "sum of weights must be non-zero")
    return call(float, xp.dot(sample.values, shares.values) / xp.sum(shares.values))


def _geometric_mean(data: object) -> object:
    values = _Sample(data).values
    _require(
        ~xp.any(values < 0 if sys.version_info >= (3, 13) else values <= 0), "the numbers must be positive"
    )
    return call(float, xp.exp(xp.mean(xp.log(values))))


def _harmonic_mean(data: object) -> object:
    sample = _Sample(data)
    _require(~xp.any(sample.values < 0), "harmonic mean does not support negative values")
    return sample.typed(1 / xp.mean(1 / sample.values))


def _variance(freedom: int, is_root: bool, data: object, centre: object = None) -> object:
    sample = _Sample(data, 1 + freedom)
    variance = xp.sum(sample.deviations(centre) ** 2) / (sample.count - freedom)
    return call(float, xp.sqrt(variance)) if is_root else sample.typed(variance)


def _products(x: object, y: object) -> tuple[Any, ...]:
    """The sums of products of the deviations: xx, xy and yy. Then the two samples."""
    first, second = _Sample(x, 2), _Sample(y, 2)
    _require(first.count == second.count, "both inputs must have the same number of data points")
    u, v = first.deviations(), second.deviations()
    return *(call(float, xp.dot(*pair)) for pair in ((u, u), (u, v), (v, v))), first, second


def _covariance(x: object, y: object, /) -> object:
    _, xy, _, first, _ = _products(x, y)
    return xy / (first.count - 1)


def _correlation(x: object, y: object, /) -> object:
    xx, xy, yy, *_ = _products(x, y)
    _require(xx * yy != 0, "at least one of the inputs is constant")
    return call(float, xy / xp.sqrt(xx * yy))


def _linear_regression(x: object, y: object, /) -> object:
    xx, xy, _, first, second = _products(x, y)
    _require(xx != 0, "x is constant")
    intercept = call(float, xp.mean(second.values) - xy / xx * xp.mean(first.values))
    return sys.modules["statistics"].LinearRegression(xy / xx, intercept)


_FUNCTIONS: dict[str, Callable[..., object]] = {
    "mean": _mean,
    "fmean": _fmean,
    "geometric_mean": _geometric_mean,
    "harmonic_mean": _harmonic_mean,
    "variance": partial(_variance, 1, False),
    "pvariance": partial(_variance, 0, False),
    "stdev": partial(_variance, 1, True),
    "pstdev": partial(_variance, 0, True),
    "covariance": _covariance,
    "correlation": _correlation,
    "linear_regression": _linear_regression,
}
# These only sort, index and interpolate.
_TRACED = ("median", "median_low", "median_high", "quantiles")


def _resolve(function: Any) -> Rule | None:
    name = getattr(function, "__name__", "")
    if name not in (*_FUNCTIONS, *_TRACED) or getattr(function, "__module__", "") != "statistics":
        return None
    rule = Rule(name, _FUNCTIONS.get(name) or partial(call_rewritten, function))

    def apply(*args: object, **kwargs: object) -> object:
        is_constant = not holds_run_time_values((args, kwargs)) and all(
            type(x) in (list, tuple, range) for x in args
        )
        return (function if is_constant and name != "quantiles" else rule)(*args, **kwargs)

    return Rule(f"statistics.{name}", apply)


RESOLVERS.append(_resolve)
