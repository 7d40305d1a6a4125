"""Products: of many factors, and of vectors and matrices."""

import math  # noqa: F401 - the programs use it

import numpy as np

from accuracy.cases import Case, each
from accuracy.points import NOT_FINITE, ZEROS, holding, ordinary, scaled, spread

_random = np.random.default_rng(3)

INPUTS = {
    "a": _random.normal(size=(2, 3)),
    "c": _random.normal(size=(3, 2)),
    "y": _random.normal(size=3),
    "za": _random.normal(size=(2, 2)) + 1j * _random.normal(size=(2, 2)),
}
EXACT = {"np.matvec": np.matmul, "np.vecmat": np.matmul}

# A derivative of a product is a product, which rounds only once per factor whatever their sizes.
_WIDE = (
    spread(0.6, 0.6, -0.6, -0.6, 0.1, 0),
    spread(-0.7, -0.7, 0.2, 0.7, 0.7, -0.1),
    spread(None, None, 0.4, 0.4, 0.4, 0),
    spread(0.6, 0.6, None, -0.6, -0.3, 0),
)
_EXTREME = (scaled(0.21), scaled(-0.21), spread(-1.02, 0.95, 0, 0.3, None, -0.3), *ZEROS, *NOT_FINITE)
_FACTORS = {"at": [ordinary, *_WIDE], "itemwise": True, "bits": 4400}
_ANY_FACTORS = _FACTORS | {"at": [ordinary, *_WIDE, *_EXTREME]}
_BILINEAR = {"at": [ordinary, scaled(0.45), scaled(-0.45), *NOT_FINITE]}

CASES = [
    Case("np.prod(v)", "np.prod(za, 1)", "np.prod(v.reshape(1, 2, 3).T, (0, 2))", **_ANY_FACTORS),
    Case("np.cumprod(v)", "np.cumprod(c, 0)", ops="product_tangent product_gradient", **_ANY_FACTORS),
    Case("np.prod(v[:3], initial=s, where=i[:3] > 0), np.prod(v) * s", ops="prod", at=[ordinary]),
    *each("np.nanprod np.nancumprod", "$(np.insert(v, 2, np.nan))", **_FACTORS),
    Case("np.cumulative_prod(v, include_initial=True)", **_FACTORS),
    Case("math.prod(v)", "math.prod([u[0], 2.0, u[1]], start=u[2])", **_FACTORS),
    Case("np.multiply.at(u, i, v); u", name="np.ufunc.at", ops="index_combine", **_ANY_FACTORS),
    Case("np.multiply.reduceat(v, [0, 5])", name="np.ufunc.reduceat", **_FACTORS),
    Case("np.vander(u, 4)", **_FACTORS),
    Case(
        "np.matmul(a, c)",
        "a @ y, u @ c, u @ y",
        "za @ za.T",
        "np.stack([a, a * a]) @ c",
        ops="matmul scaled_matmul",
        at=[*_BILINEAR["at"], *ZEROS, holding(np.inf, 0), holding(np.nan, -1)],
    ),
    *each("np.dot np.matvec np.inner np.vecdot", "$(a, y)", **_BILINEAR),
    Case("np.vecmat(y, c)", **_BILINEAR),
    Case("np.vdot(za[0], u[:2])", **_BILINEAR),
    *each("np.outer np.kron np.cross np.convolve", "$(u, y)", **_BILINEAR),
    Case("np.multiply.outer(u, y)", name="np.ufunc.outer", **_BILINEAR),
    Case("np.correlate(v, u)", "np.correlate(np.tile(u, 4), np.tile(y, 3), 'same')", **_BILINEAR),
    Case("np.tensordot(a, c, 1)", **_BILINEAR),
    Case("np.einsum('ij,jk->ik', a, c)", "np.einsum('ij,jk,j->ki', a, c, y, optimize=True)", **_BILINEAR),
]
