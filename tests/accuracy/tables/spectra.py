"""Eigenvalues, singular values and norms. Vectors are multiplied out, since their phases are arbitrary."""

import numpy as np  # noqa: F401 - the programs name it
import scipy.linalg  # noqa: F401

from accuracy.cases import Case
from accuracy.points import SCALES, ordinary, scaled
from accuracy.tables import exact_matrices as exact
from accuracy.tables.linalg import INPUTS  # noqa: F401

_EXACT = {
    "eigh": exact.eigh,
    "eigvalsh": lambda a: exact.eigh(a)[0],
    "eig": exact.eig,
    "svd": lambda a, full_matrices: exact.svd(a),
    "svdvals": exact.svdvals,
    "norm": exact.norm,
}
EXACT = {f"{library}.linalg.{name}": _EXACT[name] for library in ("np", "scipy") for name in _EXACT}

_ONCE = {"at": [ordinary]}
_EXTREMES = {"at": [ordinary, scaled(-0.9), scaled(0.9)]}
_RISING = "np.argsort(x.imag)"

CASES = [
    Case(
        "x, y = np.linalg.eigh(columns); x, y * y[0]",
        "x, y = np.linalg.eigh(c); x, y * np.conj(y[0])",
        **_EXTREMES,
        ops="eigh",
    ),
    Case("np.linalg.eigvalsh(columns)", **_EXTREMES),
    Case(
        (
            f"x, y = np.linalg.eig(turning); x[{_RISING}], abs(y)[:, {_RISING}]",
            "x, y = np.linalg.eig(turning); x, abs(y)",
        ),
        **_EXTREMES,
        ops="eig",
    ),
    Case((f"x = np.linalg.eigvals(turning); x[{_RISING}]", "np.linalg.eig(turning)[0]"), **_EXTREMES),
    Case(
        "x, y, r = np.linalg.svd(tall, False); y, x[:, None] * r.T",
        "x, y, r = np.linalg.svd(c, False); y, x[:, None] * r.T",
        **_EXTREMES,
        ops="svd",
    ),
    Case("np.linalg.svdvals(tall)", **_EXTREMES),
    Case("x, y = scipy.linalg.eigh(columns); x, y * y[0]", **_ONCE),
    Case("scipy.linalg.eigvalsh(columns)", **_ONCE),
    Case((f"x = scipy.linalg.eig(turning)[0]; x[{_RISING}]", "np.linalg.eig(turning)[0]"), **_ONCE),
    Case((f"x = scipy.linalg.eigvals(turning); x[{_RISING}]", "np.linalg.eig(turning)[0]"), **_ONCE),
    Case("scipy.linalg.svd(columns, False)[1]", **_ONCE),
    Case("scipy.linalg.svdvals(columns)", **_ONCE),
    Case(
        "np.linalg.norm(tall, axis=1)",
        "[np.linalg.norm(c[0], order) for order in (1, 3, -2, np.inf)]",
        "[np.linalg.norm(columns, order) for order in (None, 1, -np.inf, 2, 'nuc')]",
        bound=64,  # The rounding of 1 / 3 shows in a power of a large sum.
    ),
    Case(("np.linalg.vector_norm(tall, ord=3)", "np.linalg.norm(tall.ravel(), 3)"), **_ONCE),
    Case(("np.linalg.matrix_norm(tall)", "np.linalg.norm(tall)"), **_ONCE),
    # SciPy gives a Python float, which a product rounds to the precision that it has.
    Case("scipy.linalg.norm(u) * u[0]", at=[ordinary, *SCALES]),
    Case(
        ("np.linalg.cond(columns)", "np.linalg.norm(columns, 2) / np.linalg.norm(columns, -2)"),
        ("np.linalg.cond(c, 1)", "np.linalg.norm(c, 1) * np.linalg.norm(np.linalg.inv(c), 1)"),
        **_EXTREMES,
    ),
]
