"""Differences, integrals, interpolation, grids, polynomials and Fourier transforms."""

import mpmath as mp
import numpy as np

from accuracy.cases import Case, each
from accuracy.points import EVERYWHERE, NOT_FINITE, ZEROS, ordinary, scaled
from accuracy.tables.elementwise import real

_random = np.random.default_rng(5)

INPUTS = {
    "a": _random.normal(size=(2, 3)),
    "y": _random.normal(size=4),
    "knots": np.array([-1.1, -0.2, 0.4, 1.5]),
    "even": np.array([-1.0, -0.5, 0.0, 0.5]),
    "za": _random.normal(size=(2, 3)) + 1j * _random.normal(size=(2, 3)),
}


def _i0(x):
    return np.array([mp.besseli(0, item) for item in x])


def _gradient(y, x):
    """The slopes of the parabolas through each three neighbours."""

    def slope(here, first):
        (x0, x1, x2), (y0, y1, y2) = x[first : first + 3], y[first : first + 3]
        before, after = (y1 - y0) / (x1 - x0), (y2 - y1) / (x2 - x1)
        return before + (after - before) / (x2 - x0) * (2 * x[here] - x0 - x1)

    return np.array([slope(k, min(max(k - 1, 0), len(x) - 3)) for k in range(len(x))])


def _interp(points, x, y):
    inside = np.clip(points, x[0], x[-1])
    k = np.clip(np.searchsorted(x, inside), 1, len(x) - 1)
    return y[k - 1] + (y[k] - y[k - 1]) * (inside - x[k - 1]) / (x[k] - x[k - 1])


def _polyfit(x, y, degree):
    unit = max(abs(x))
    basis = mp.matrix(np.vander(x / unit, degree + 1).tolist())
    solution = mp.lu_solve(basis.T * basis, basis.T * mp.matrix(y.tolist()))
    return np.array([solution[k] / unit ** (degree - k) for k in range(degree + 1)])


def _polydiv(dividend, divisor):
    """Of a quadratic by a linear polynomial."""
    high = dividend[0] / divisor[0]
    low = (dividend[1] - high * divisor[1]) / divisor[0]
    return np.array([high, low]), dividend[2] - low * divisor[1]


def _transform(x, axis, sign):
    n = x.shape[axis]
    roots = np.array(mp.unitroots(n))[sign * np.outer(range(n), range(n)) % n]
    return np.moveaxis(np.moveaxis(x, axis, -1) @ roots, -1, axis) / (n if sign > 0 else 1)


def _fft(x):
    return _transform(x, -1, -1)


def _ifft(x):
    return _transform(x, -1, 1)


def _rfft(x):
    return _fft(x)[..., : x.shape[-1] // 2 + 1]


def _irfft(x):
    return real(_ifft(np.concatenate([x, x[..., -2:0:-1].conj()], -1)))


EXACT = {
    "np.gradient": lambda y, x, edge_order: _gradient(y, x if np.ndim(x) else x * np.arange(len(y))),
    "np.interp": _interp,
    "np.polydiv": _polydiv,
    "np.polyfit": _polyfit,
    "np.linspace": lambda start, stop, count: start + (stop - start) * np.arange(count) / (count - 1),
    "np.fft.fft": _fft,
    "np.fft.ifft": _ifft,
    "np.fft.rfft": _rfft,
    "np.fft.irfft": _irfft,
    "np.fft.hfft": lambda x: _irfft(x.conj()) * 2 * (x.shape[-1] - 1),
    "np.fft.ihfft": lambda x: _rfft(x).conj() / x.shape[-1],
    **dict.fromkeys(("np.fft.fft2", "np.fft.fftn"), lambda x: _transform(_fft(x), 0, -1)),
    **dict.fromkeys(("np.fft.ifft2", "np.fft.ifftn"), lambda x: _transform(_ifft(x), 0, 1)),
    **dict.fromkeys(("np.fft.rfft2", "np.fft.rfftn"), lambda x: _transform(_rfft(x), 0, -1)),
    **dict.fromkeys(("np.fft.irfft2", "np.fft.irfftn"), lambda x: _irfft(_transform(x, 0, 1))),
}

_LINEAR = {"order": 1, "at": [ordinary, scaled(-0.9), scaled(0.9), *NOT_FINITE]}
_TRANSFORM = {"order": 1, "at": [ordinary]}
_POLYNOMIAL = {"at": [*EVERYWHERE, *ZEROS]}

CASES = [
    *each("np.diff np.ediff1d np.polyder np.polyint", "$(y)", **_LINEAR),
    *each("np.polyadd np.polysub", "$(y, u)", **_LINEAR),
    Case("np.gradient(y, knots, edge_order=2)", "np.gradient(y, s, edge_order=2)"),
    Case(("np.gradient(y, even)[1:-1]", "np.gradient(y, even, edge_order=2)[1:-1]"), order=1),
    Case("np.trapezoid(a, u)"),
    Case("np.interp(2 * u, knots, y)"),
    Case(
        (
            "np.unwrap(4 * v)",
            "x = 4 * v; x - 2 * np.pi * np.cumsum(np.round(np.diff(x, prepend=x[0]) / (2 * np.pi)))",
        ),
        **_TRANSFORM,
    ),
    Case(("np.arange(s, 4 * s + 0.1, s)", "s * np.arange(1, 5)"), **_TRANSFORM),
    Case("np.linspace(u[0], s, 4)", **_LINEAR),
    *each("np.mgrid np.ogrid", ("$[0:s:3j]", "np.linspace(0, s, 3)"), **_LINEAR),
    Case(
        ("np.logspace(u[0], u[1], 3, base=s)", "s ** np.linspace(u[0], u[1], 3)"), at=[ordinary, scaled(-0.2)]
    ),
    # Like the value, it goes through logarithms, and so loses as many roundings as they are large.
    Case(("np.geomspace(s, abs(u[0]), 4)", "s * (abs(u[0]) / s) ** np.linspace(0 * s, 1, 4)"), bound=256),
    Case("sum(y[at] * y[at[0] - 1] for at in np.ndindex(y.shape))", at=[ordinary]),
    Case("sum(x * x * at[0] for at, x in np.ndenumerate(y))", at=[ordinary]),
    Case("np.polyval(y, u)", **_POLYNOMIAL),
    Case("np.polynomial.polynomial.polyval(u, y)", **_POLYNOMIAL),
    Case("np.poly1d(y)(u)", at=[ordinary]),
    Case(
        ("np.sort(np.roots([1, s, -s]))", "(np.array([-1, 1]) * (s * s + 4 * s) ** 0.5 - s) / 2"),
        name="np.roots",
        at=[ordinary],
    ),
    Case(("np.i0(np.append(u, s / 100))", "_i0(np.append(u, s / 100))"), at=[ordinary], bound=256, order=1),
    Case("np.polymul(y, u)"),
    Case("np.polydiv(u, y[:2])"),
    Case(("np.poly(u)", "np.convolve(np.convolve([1, -u[0]], [1, -u[1]]), [1, -u[2]])"), **_POLYNOMIAL),
    # LAPACK does not return from a fit to infinities.
    Case("np.polyfit(knots, y, 2)", at=[ordinary, scaled(-0.2), scaled(0.2)], bound=64),
    Case("np.fft.fft(za)", ops="fft", **_LINEAR),
    Case("np.fft.ifft(za)", ops="ifft", **_LINEAR),
    Case("np.fft.rfft(a)", "np.fft.rfft(y)", ops="rfft", **_LINEAR),
    Case("np.fft.irfft(za)", ops="irfft", **_LINEAR),
    *each("np.fft.hfft np.fft.fft2 np.fft.ifft2 np.fft.fftn np.fft.ifftn", "$(za)", **_TRANSFORM),
    *each("np.fft.irfft2 np.fft.irfftn", "$(za)", **_TRANSFORM),
    *each("np.fft.ihfft np.fft.rfft2 np.fft.rfftn", "$(a)", **_TRANSFORM),
    Case(("np.fft.fftfreq(4, s)", "np.array([0, 1, -2, -1]) / (4 * s)")),
    Case(("np.fft.rfftfreq(4, s)", "np.arange(3) / (4 * s)")),
]
