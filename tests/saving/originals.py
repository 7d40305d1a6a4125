"""What the files in `version_1` were saved from. Those files are never written again."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.special

import ssagraph as sg

UNARY = """absolute arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil cos cosh deg2rad degrees exp exp2
    expm1 fabs floor isfinite isinf isnan log log10 log1p log2 logical_not negative positive rad2deg radians
    reciprocal rint sign signbit sin sinh spacing sqrt square tan tanh trunc"""
BINARY = """add arctan2 copysign divide equal float_power floor_divide fmax fmin fmod greater greater_equal
    heaviside hypot less less_equal logaddexp logaddexp2 logical_and logical_or logical_xor maximum minimum
    multiply nextafter not_equal power remainder subtract"""
INTEGRAL = "bitwise_and bitwise_or bitwise_xor gcd lcm left_shift right_shift"
SPECIAL_UNARY = """dawsn entr erf erfc erfcinv erfcx erfi erfinv exp1 expi gamma gammaln i0 i0e i1 i1e j0 j1
    k0 k0e k1 k1e log_ndtr loggamma logit ndtr ndtri psi y0 y1"""
SPECIAL_BINARY = "beta betaln gammainc gammaincc iv ive jv kl_div kv kve rel_entr xlog1py xlogy yv"

OF_ONE = [getattr(np, name) for name in UNARY.split()]
OF_ONE += [getattr(scipy.special, name) for name in SPECIAL_UNARY.split()]
OF_TWO = [getattr(np, name) for name in BINARY.split()]
OF_TWO += [getattr(scipy.special, name) for name in SPECIAL_BINARY.split()]
OF_INTEGERS = [getattr(np, name) for name in INTEGRAL.split()]
OFFSETS = np.array([0.25, 0.5, 0.75])


class Extremes(NamedTuple):
    low: object
    high: object


def arguments():
    return (
        np.array([0.3, 0.8, 0.5, 0.1]),
        np.array([[4, 1, 0.5], [1, 3, -1], [0.5, -1, 5]]),
        np.array([2, 1, 2]),
    )


def elementwise(v, a, i):
    z = np.conjugate(v * (1 + 2j))
    z.imag = z.real
    return (
        [f(v) for f in OF_ONE],
        [f(v, v[::-1]) for f in OF_TWO],
        [f(i, i[::-1] + 3) for f in OF_INTEGERS],
        [~i, np.bitwise_count(i), np.ldexp(a[0], i), np.where(v > 0.4, z.imag * 1j, z), v.astype(np.float32)],
        [scipy.special.polygamma(1, v), scipy.special.betainc(v, 2.0, v)],
        [scipy.special.erf(z), scipy.special.erfc(z), scipy.special.ndtr(z)],
    )


def routines(v, a, i):
    spectrum = np.fft.rfft(v, norm="ortho")
    return (
        [np.linalg.solve(a, a[0]), np.linalg.det(a), *np.linalg.slogdet(a), np.linalg.cholesky(a), a @ a],
        [abs(np.linalg.qr(a)[1]), np.linalg.eigvalsh(a), abs(np.linalg.eigh(a)[1]), np.linalg.pinv(a)],
        [np.sort(abs(np.linalg.eigvals(a))), np.linalg.svd(a)[1], np.linalg.lstsq(a, a[0])[0]],
        [scipy.linalg.expm(a), scipy.linalg.solve_triangular(a, a, lower=True)],
        [
            scipy.linalg.solve_banded((1, 1), a + 9 * np.eye(3), a),
            scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), a),
        ],
        [
            np.fft.ifft(np.fft.fft(v * 1j) * v),
            np.fft.irfft(spectrum),
            np.linalg.eigvals(np.triu(a) - np.tril(a, -1)).prod(),
        ],
        [np.sort(v), np.argsort(v), np.partition(v, 1)[1], np.searchsorted(OFFSETS, v, "right")],
        [scipy.special.ellipk(v), np.roots(v[:2])],
    )


def statements(v, a, i, limit=2.0):
    """It writes an argument, and returns a view."""
    steps = 0
    while v.sum() < limit:
        v[1:] += 0.5 * v[:-1]
        steps = steps * 2 + 1
    if limit < 0:
        raise ValueError("the limit is negative")
    a[i] = a[0] * np.array([1, 2, 3])
    np.maximum.at(v, i, OFFSETS)
    return {"view": a.T[::-1, 1], "steps": steps, "range": Extremes(v.min(), v.max()), "big": v[v > 0.5]}


def loss(v, a, i):
    u = np.cumprod(v + np.arange(len(v)))
    for k in range(1, len(u)):
        u[k] = np.sin(u[k - 1]) * u[k]
    u[i] = u[i] * OFFSETS
    return np.sqrt(u * u).prod() + np.linalg.det(a)


@sg.custom_vjp
def rounded(x):
    return np.round(x)


rounded.defvjp(lambda x: (rounded(x), x), lambda x, g: (g * x[::-1],))


def custom(v):
    return rounded(v * 3).sum()
