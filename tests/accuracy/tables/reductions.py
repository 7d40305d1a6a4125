"""Reductions, running totals and statistics."""

import mpmath as mp
import numpy as np

from accuracy.cases import Case, each, reused
from accuracy.points import EVERYWHERE, NOT_FINITE, ordinary, scaled, shifted
from accuracy.tables.elementwise import isnan, real, sqrt

_random = np.random.default_rng(4)

INPUTS = {
    "a": _random.normal(size=(2, 3)),
    "rows": _random.normal(size=(3, 3)),
    "weights": _random.uniform(0.5, 2, 3),
    "leading_zeros": np.array([0.0, 0.0, -3.0, 4.0]),
    "gaps": np.array([[0.3, np.nan, -1.2, 0.8], [np.nan, 1.7, 0.1, np.nan]]),
}


def _variance(*args, **options):
    return real(np.var(*args, **options))


def _skipping_nans(function):
    def skipping(x, *args, axis):
        return np.apply_along_axis(lambda row: function(row[~isnan(row)], *args), axis, x)

    return skipping


def _quantile(x, q, axis=None):
    ordered = np.sort(x, axis).swapaxes(0, axis or 0)
    below = int(rank := q * (len(ordered) - 1))
    return ordered[below] + (ordered[below + 1] - ordered[below]) * (rank - below)


def _percentile(x, q, axis=None):
    return _quantile(x, mp.mpf(q) / 100, axis)


def _covariance(x, aweights=None):
    w = np.ones(x.shape[1], int) if aweights is None else aweights
    centred = x - ((x * w).sum(1) / mp.fsum(w))[:, None]
    return (centred * w) @ centred.T.conj() / (mp.fsum(w) - mp.fdot(w, w) / mp.fsum(w))


def _correlation(x):
    deviations = sqrt(real(np.diagonal(_covariance(x))))
    return _covariance(x) / np.outer(deviations, deviations)


def _bin_edges(x, bins):
    return np.array([min(x) + (max(x) - min(x)) * k / bins for k in range(bins + 1)])


def _histogram(columns, bins, weights, density=False):
    edges, counts = [_bin_edges(x, bins) for x in columns], np.zeros([bins] * len(columns), object)
    places = [np.searchsorted(cuts[1:-1], x) for cuts, x in zip(edges, columns)]
    np.add.at(counts, tuple(places), weights)
    volume = mp.fprod(cuts[1] - cuts[0] for cuts in edges)
    return counts / (counts.sum() * volume if density else 1), edges


EXACT = {
    "np.var": _variance,
    "np.std": lambda *args, **options: sqrt(_variance(*args, **options)),
    "np.nanmean": _skipping_nans(np.mean),
    "np.nanvar": _skipping_nans(np.var),
    "np.nanstd": _skipping_nans(lambda x: mp.sqrt(np.var(x))),
    "np.nanmax": _skipping_nans(max),
    "np.nanmin": _skipping_nans(min),
    "np.nanmedian": _skipping_nans(np.median),
    "np.nanquantile": _skipping_nans(_quantile),
    "np.nanpercentile": _skipping_nans(_percentile),
    "np.quantile": _quantile,
    "np.percentile": _percentile,
    "np.cov": _covariance,
    "np.corrcoef": _correlation,
    "np.bincount": lambda places, weights: np.equal.outer(range(places.max() + 1), places) @ weights,
    "np.histogram_bin_edges": _bin_edges,
    "np.histogram": lambda x, *args, **options: _histogram([x], *args, **options),
    "np.histogram2d": lambda x, y, *args, **options: _histogram([x, y], *args, **options),
    "np.histogramdd": lambda x, *args, **options: _histogram(x.T, *args, **options),
}

_LINEAR = {"order": 1, "at": [ordinary, scaled(-0.9), scaled(0.9), *NOT_FINITE]}
# Far from zero, the items are nearly equal.
_SPREADS = {"at": [*EVERYWHERE, shifted(1000)]}

CASES = [
    Case("np.sum(a, 1)", "np.sum(z[0], where=b[0], initial=s)", ops="sum", **_LINEAR),
    Case("np.mean(a, 1)", ("np.mean(u, where=[True, False, True])", "np.mean(u[::2])"), **_LINEAR),
    Case("np.cumsum(a, 1)", ops="scan", **_LINEAR),
    Case("np.cumulative_sum(u, include_initial=True)", **_LINEAR),
    *each("np.nansum np.nancumsum np.nanmean np.nanmax np.nanmin np.nanmedian", "$(gaps, axis=1)", **_LINEAR),
    Case("np.max(a, 1), np.max(u[i])", ops="max", **_LINEAR),
    Case("np.min(a, 1), np.min(u[i])", ops="min", **_LINEAR),
    *each("np.amax np.amin np.ptp np.median", "$(a, 1), $(u[i])", **_LINEAR),
    *each("np.var np.std", "$(a, 1)", "$(z[0], ddof=1)", **_SPREADS),
    *each("np.nanvar np.nanstd", "$(gaps, axis=1)", **_SPREADS),
    Case("np.var(u[[0, 0, 0]] + 0 * u)", at=[ordinary]),
    Case("np.average(a, 1, weights)", **_SPREADS),
    Case("np.quantile(a, s, 1)", "np.quantile(u[i], s)", at=[ordinary, *NOT_FINITE]),
    Case("np.percentile(a, 30, 1)", **_LINEAR),
    Case("np.nanquantile(gaps, s, axis=1)", at=[ordinary]),
    Case("np.nanpercentile(gaps, 30, axis=1)", **_LINEAR),
    Case("np.cov(rows)", "np.cov(a, aweights=weights)", "np.cov(z[:2, :3])", **_SPREADS),
    Case("np.corrcoef(rows)", **_SPREADS),
    Case("np.corrcoef(z[:2, :3])", at=[ordinary], order=1),
    Case("np.bincount(i, v)", **_LINEAR),
    Case("np.histogram_bin_edges(u, 3)", **_LINEAR),
    Case("np.histogram(u, 2, weights=weights, density=True)"),
    Case("np.histogram2d(a[0], a[1], 2, weights=weights)", at=[ordinary]),
    Case("np.histogramdd(a.T, 2, weights=weights, density=True)", at=[ordinary]),
    Case(
        "np.hypot.reduce(leading_zeros)",
        "np.logaddexp.reduce(a, 1)",
        "np.fmax.reduce(gaps, 1), np.fmax.reduce(u[i])",
        name="np.ufunc.reduce",
    ),
    Case(
        "np.logaddexp.accumulate(v)",
        "np.hypot.accumulate(u)",
        "np.divide.accumulate(u)",
        "np.maximum.accumulate(np.log(abs(u[i])))",
        name="np.ufunc.accumulate",
        ops="recurrence",
    ),
    Case("np.maximum.at(u, i, v); u", "np.add.at(u, i, v); u", name="np.ufunc.at", **_LINEAR),
    Case("np.maximum.reduceat(u[i], [0, 2])", "np.add.reduceat(v, i)", name="np.ufunc.reduceat", **_LINEAR),
    *reused("apply_over_axes", **_LINEAR),
    Case("np.apply_along_axis(lambda x: x * x.sum(), 1, a)", at=[ordinary]),
]
