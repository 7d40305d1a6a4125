"""Linear algebra on arrays of mpmath's numbers. A matrix that is not finite gives NaN."""

import functools
import math

import mpmath as mp
import numpy as np

from accuracy.tables.elementwise import EXACT as ELEMENTWISE

real, sqrt = ELEMENTWISE["np.real"], ELEMENTWISE["np.sqrt"]
conjugate = np.frompyfunc(mp.conj, 1, 1)


def adjoint(a):
    return conjugate(a).mT


def is_finite(a):
    return all(map(mp.isfinite, a.flat))


def stacked(function):
    """A function of one matrix, for stacks of them."""

    @functools.wraps(function)
    def for_each(a, *args, **options):
        if a.ndim > 2:
            results = [for_each(matrix, *args, **options) for matrix in a]
            return tuple(map(np.array, zip(*results))) if type(results[0]) is tuple else np.array(results)
        if is_finite(a):
            return function(a, *args, **options)
        like = function(np.eye(*a.shape, dtype=int) * mp.mpf(1), *args, **options)
        return tuple(x * mp.nan for x in like) if type(like) is tuple else like * mp.nan

    return for_each


def from_mpmath(matrix):
    return np.array(matrix.tolist(), object)


def mirrored(a, lower):
    half = np.tril(a, -1) if lower else np.triu(a, 1)
    return half + adjoint(half) + np.diag(real(a.diagonal()))


@stacked
def det(a):
    """By expansion, which divides by nothing."""
    if len(a) == 1:
        return a[0, 0]
    return sum((-1) ** j * a[0, j] * det(np.delete(a[1:], j, 1)) for j in range(len(a)))


@stacked
def slogdet(a):
    value = det(a)
    return mp.sign(value), mp.log(abs(value))


def eliminated(a):
    """The order of the rows, and the two factors. The pivots are LAPACK's."""
    a, order = a.copy(), np.arange(len(a))
    for k in range(len(a) - 1):
        row = max(range(k, len(a)), key=lambda i: abs(mp.re(a[i, k])) + abs(mp.im(a[i, k])))
        a[[k, row]], order[[k, row]] = a[[row, k]], order[[row, k]]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return order, np.tril(a, -1) + np.eye(len(a), dtype=int), np.triu(a)


def solve_triangular(a, b, lower=False):
    x = b.copy()
    for i in range(len(a))[:: 1 if lower else -1]:
        known = slice(0, i) if lower else slice(i + 1, None)
        x[i] = (b[i] - a[i, known] @ x[known]) / a[i, i]
    return x


@stacked
def solve(a, b):
    order, lower, upper = eliminated(a)
    return solve_triangular(upper, solve_triangular(lower, b[order], lower=True))


def inv(a):
    return solve(a, np.eye(a.shape[-1], dtype=int).astype(object))


def solve_banded(counts, bands, b):
    (below, above), n = counts, len(b)
    rows = [[bands[above + i - j, j] if -above <= i - j <= below else 0 for j in range(n)] for i in range(n)]
    return solve(np.array(rows), b)


@stacked
def cholesky(a, upper=False):
    a, factor = mirrored(a, not upper), np.zeros_like(a)
    for j in range(len(a)):
        column = a[j:, j] - factor[j:, :j] @ conjugate(factor[j, :j])
        factor[j:, j] = column / mp.sqrt(mp.re(column[0]))
    return adjoint(factor) if upper else factor


@stacked
def qr(a):
    """With the signs that NumPy chooses."""
    q = a[:, : min(a.shape)].copy()
    rounded = np.array(a / abs(a).max(), complex if isinstance(a[0, 0], mp.mpc) else float)
    for j, sign in enumerate(np.copysign(1, np.linalg.qr(rounded, "r").diagonal().real).tolist()):
        q[:, j] -= q[:, :j] @ (adjoint(q[:, :j]) @ q[:, j])
        q[:, j] /= sign * mp.norm(q[:, j].tolist())
    return q, np.triu(adjoint(q) @ a)


@stacked
def pinv(a):
    """At full rank."""
    return solve(adjoint(a) @ a, adjoint(a)) if len(a) >= len(a.T) else adjoint(pinv(adjoint(a)))


@stacked
def expm(a):
    """By Taylor's series and squaring, each of which costs a bit."""
    squarings = mp.mag(abs(a).max() + 1) + 16
    with mp.extraprec(squarings):
        a, term = a / 2**squarings, np.eye(len(a), dtype=int).astype(object)
        total = term
        for k in range(1, mp.mp.prec // 16 + 2):
            term = term @ a / k
            total = total + term
        return np.linalg.matrix_power(total, 2**squarings)


def matrix_power(a, n):
    return functools.reduce(np.matmul, [a if n > 0 else inv(a)] * abs(n))


def _by_mpmath(function, a):
    """Its routines have absolute tolerances, so they get a matrix of size 1."""
    size = abs(a).max()
    return size, function(mp.matrix((a / size).tolist()))


@stacked
def eigh(a):
    size, (values, vectors) = _by_mpmath(mp.eigh, mirrored(a, lower=True))
    return size * from_mpmath(values)[:, 0], from_mpmath(vectors)


@stacked
def eig(a):
    """In order of their imaginary parts."""
    size, (values, vectors) = _by_mpmath(mp.eig, a)
    order, vectors = sorted(range(len(a)), key=lambda k: mp.im(values[k])), from_mpmath(vectors)
    return size * np.array(values)[order], (vectors / sqrt(np.sum(abs(vectors) ** 2, 0)))[:, order]


@stacked
def svd(a):
    size, (u, s, vh) = _by_mpmath(mp.svd, a)
    k = min(a.shape)
    return from_mpmath(u)[:, :k], size * from_mpmath(s)[:k, 0], from_mpmath(vh)[:k]


def svdvals(a):
    return svd(a)[1]


def norm(x, ord=None, axis=None):
    if x.ndim == 2 and axis is None and ord is not None:
        if ord in ("nuc", 2, -2):
            return {"nuc": np.sum, 2: np.max, -2: np.min}[ord](svdvals(x))
        return (np.max if ord > 0 else np.min)(np.sum(abs(x), int(abs(ord) == math.inf)))
    if ord in (math.inf, -math.inf):
        return (np.max if ord > 0 else np.min)(abs(x), axis)
    return np.sum(abs(x) ** (ord or 2), axis) ** (1 / mp.mpf(ord or 2))


CASES = []
