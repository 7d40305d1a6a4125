"""The solvers, matrix functions, factorisations and products of `numpy.linalg` and `scipy.linalg`."""

import numpy as np
import scipy.linalg  # noqa: F401 - the programs name it

from accuracy.cases import Case, each
from accuracy.points import EVERYWHERE, NOT_FINITE, SCALES, holding, ordinary, scaled
from accuracy.tables import exact_matrices as exact

_random = np.random.default_rng(3)


def _near(center, *, imaginary=0):
    """A well-conditioned matrix, since the errors of any other follow its condition number."""
    noise = _random.uniform(-1, 1, (2, *np.shape(center)))
    return center + noise[0] + 1j * noise[1] if imaginary else center + noise[0]


INPUTS = {
    "a": _near(np.diag([3, 5, 8])),
    "pair": _near(np.array([np.diag([2, 5]), np.diag([3, 6])])),
    "c": _near(np.diag([3 - 2j, 6 + 2j]), imaginary=True),
    "tall": _near(np.eye(3, 2) * [3, 6]),
    "columns": _near(np.zeros((2, 2))),
    "bands": _near(np.outer([0, 4, 0], [1, 1, 1])),
    "turning": _near(np.array([[0, 4], [-3, 0]])),
    "wide": _near(np.eye(2, 3) * (4 + 1j), imaginary=True),
}

EXACT = {
    **{
        f"{library}.linalg.{name}": getattr(exact, name)
        for library in ("np", "scipy")
        for name in ("det", "solve", "inv", "pinv")
    },
    **{f"np.linalg.{name}": getattr(exact, name) for name in ("slogdet", "cholesky", "qr", "matrix_power")},
    **{f"scipy.linalg.{name}": getattr(exact, name) for name in ("solve_triangular", "solve_banded", "expm")},
    "scipy.linalg.cholesky": lambda a: exact.cholesky(a, upper=True),
}


def of_rank(rank, gap=0.0):
    """Square matrices of small integers, plus this multiple of the inputs."""

    def point(inputs):
        left, right = np.array([[1, 2], [-2, 3], [4, 1]]), np.array([[2, -1, 1], [1, 1, -3]])
        low = left[:, :rank] @ right[:rank]
        return [(low[: x.shape[-1], : x.shape[-1]] + gap * x).astype(x.dtype) for x in inputs]

    point.__name__ = f"of_rank({rank}, {gap})"
    return point


def unpacked(factors):
    return (np.tril(factors, -1) + np.eye(len(factors), dtype=int)) @ np.triu(factors)


def diagonal(*items):
    def point(inputs):
        return [np.diag(items).astype(x.dtype) for x in inputs]

    point.__name__ = f"diagonal{items}"
    return point


# A function that only wraps another's rule is tried in few places.
_ONCE = {"at": [ordinary]}
_EXTREMES = {"at": [ordinary, scaled(-0.9), scaled(0.9)]}
_FINITE = {"at": [ordinary, *SCALES]}
_RANKS = [of_rank(rank, gap) for rank in (1, 2) for gap in (0, 1e-10)]
# NumPy takes the exponential of a sum of logarithms, whose error grows with the exponent.
_DETERMINANTS = {"at": [ordinary, scaled(-0.3), scaled(0.3), *_RANKS], "bound": 512}

SOLVERS = [
    Case(
        "np.linalg.solve(pair, columns)",
        "np.linalg.solve(c, columns[0])",
        at=[*EVERYWHERE, holding(np.nan, 1), holding(np.inf, 0)],
        ops="solve scaled_solve",
    ),
    Case("np.linalg.inv(pair)", at=[ordinary, *SCALES[1:-1], holding(np.nan, 0)]),
    Case(("np.linalg.tensorinv(c, 1)", "np.linalg.inv(c)"), **_ONCE),
    Case(("np.linalg.tensorsolve(c, columns[0])", "np.linalg.solve(c, columns[0])"), **_ONCE),
    Case("np.linalg.matrix_power(pair, 3)", "np.linalg.matrix_power(c, -2)"),
    Case(
        "scipy.linalg.solve(pair[0], columns)",
        (
            "scipy.linalg.solve(c, columns, True, assume_a='pos')",
            "np.linalg.solve(mirrored(c, True), columns)",
        ),
        **_EXTREMES,
    ),
    Case("scipy.linalg.inv(pair)", **_ONCE),
    Case(
        (
            "scipy.linalg.solve_triangular(c, columns, check_finite=False)",
            "scipy.linalg.solve_triangular(c, columns)",
        ),
        at=[ordinary, *SCALES, holding(np.nan, -1)],
        ops="solve_triangular scaled_solve_triangular",
    ),
    Case(
        (
            "scipy.linalg.solve_banded((1, 1), bands, tall, check_finite=False)",
            "scipy.linalg.solve_banded((1, 1), bands, tall)",
        ),
        at=[*_EXTREMES["at"], holding(np.nan, -1)],
        ops="solve_banded scaled_solve_banded",
    ),
    Case(
        (
            "scipy.linalg.cho_solve((c, False), columns[0])",
            "np.linalg.solve(adjoint(np.triu(c)) @ np.triu(c), columns[0])",
        ),
        **_ONCE,
    ),
    Case(
        (
            "scipy.linalg.lu_solve((pair[0], np.arange(2)), columns[0])",
            "np.linalg.solve(unpacked(pair[0]), columns[0])",
        ),
        **_EXTREMES,
    ),
    Case("np.linalg.pinv(tall)", "np.linalg.pinv(c[:1])", at=[ordinary, *SCALES[1:-1]], ops="pinv"),
    Case("scipy.linalg.pinv(tall)", **_ONCE),
    Case(
        ("np.linalg.lstsq(tall, u)[0]", "np.linalg.pinv(tall) @ u"),
        ("np.linalg.lstsq(c[:1], columns[:1])[0]", "np.linalg.pinv(c[:1]) @ columns[:1]"),
        **_FINITE,
        ops="lstsq",
    ),
]

FUNCTIONS = [
    Case("np.linalg.det(a)", "np.linalg.det(c)", **_DETERMINANTS, ops="cofactors elimination"),
    Case("np.linalg.det(pair) ** 2", name="np.linalg.det of a stack", at=NOT_FINITE, ops="det"),
    Case("scipy.linalg.det(pair).astype(pair.dtype)", **_ONCE),
    Case("np.linalg.slogdet(pair)[1]", "np.linalg.slogdet(c)", ops="slogdet"),
    Case(
        "scipy.linalg.expm(pair / 4)",
        "scipy.linalg.expm(c / 4)",
        at=[ordinary, scaled(-0.1), holding(np.nan, 0)],
        ops="expm",
    ),
    Case(
        "scipy.linalg.expm(columns)",
        name="scipy.linalg.expm of a diagonal",
        at=[diagonal(0, 0), diagonal(9, 9 + 1e-9), diagonal(-1e30, 1), diagonal(-60, -50)],
        bound=2048,  # SciPy's approximant cancels at such norms.
    ),
]

FACTORISATIONS = [
    Case("np.linalg.cholesky(pair)", "np.linalg.cholesky(c, upper=True)", **_FINITE, ops="cholesky"),
    Case("scipy.linalg.cholesky(c)", **_ONCE),
    Case(
        ("np.triu(scipy.linalg.cho_factor(pair[0])[0])", "scipy.linalg.cholesky(pair[0])"),
        name="scipy.linalg.cho_factor",
        **_ONCE,
    ),
    Case("np.linalg.qr(tall)", "np.linalg.qr(wide)", **_FINITE, ops="qr"),
    Case(("scipy.linalg.qr(tall, mode='economic')", "np.linalg.qr(tall)"), **_ONCE),
    Case(
        ("scipy.linalg.lu(a)[1:]", "eliminated(a)[1:]"),
        at=[*_EXTREMES["at"], of_rank(2)],
        ops="lu",
    ),
    Case(
        ("np.triu(scipy.linalg.lu_factor(c)[0])", "eliminated(c)[2]"), name="scipy.linalg.lu_factor", **_ONCE
    ),
]


PRODUCTS = [
    Case(("np.linalg.multi_dot([tall, columns, tall[0]])", "tall @ columns @ tall[0]"), **_ONCE),
    *each("matmul tensordot", ("np.linalg.$(columns, pair[0])", "np.$(columns, pair[0])"), **_ONCE),
    Case(("np.linalg.outer(u, tall[0])", "np.outer(u, tall[0])"), **_ONCE),
    Case(("np.linalg.vecdot(c[0], c[1])", "np.sum(np.conj(c[0]) * c[1])"), **_ONCE),
    Case(("np.linalg.cross(u, tall[:, 0])", "np.cross(u, tall[:, 0])"), **_ONCE),
    *each("matrix_transpose diagonal trace", "np.linalg.$(pair)", **_ONCE, order=1),
    Case("scipy.linalg.block_diag(columns, u)", **_ONCE, order=1),
    *each("toeplitz hankel circulant", "scipy.linalg.$(u)", **_ONCE, order=1),
]

adjoint, eliminated, mirrored = exact.adjoint, exact.eliminated, exact.mirrored
CASES = [*SOLVERS, *FUNCTIONS, *FACTORISATIONS, *PRODUCTS]
