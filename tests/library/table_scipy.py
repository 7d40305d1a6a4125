"""`scipy.special` and `scipy.linalg`."""

import scipy.linalg
import scipy.special  # noqa: F401 - the programs use it

from library.rows import each
from library.table_linalg import INPUTS  # noqa: F401 - the programs use them


def special(names, *programs, **options):
    return each(" ".join(f"scipy.special.{name}" for name in names.split()), *programs, **options)


def linalg(names, *programs, **options):
    return each(" ".join(f"scipy.linalg.{name}" for name in names.split()), *programs, **options)


_OTHER_TYPES = "$(single), $(j), $(small), $(0.5)"
_SYSTEMS = ("$(q, m[0])", "$(c, m.T)", "$(single[:, :3], single)", "$(j[:, :3], small)")
_WRONG_SYSTEMS = ("$(0 * q, q)", "$(q / 0, q)", "$(q, u)", "$(m, u)")

ROWS = [
    *special("erf erfc erfcx erfi dawsn ndtr log_ndtr gamma", "$(m)", "$(z), $(s)", _OTHER_TYPES),
    *special("loggamma exp1 expi", "$(p)", "$(z)"),
    *special("gammaln digamma expit log_expit i0 i1 i0e i1e j0 j1", "$(m)", "$(s)", _OTHER_TYPES),
    *special("erfinv erfcinv ndtri logit entr y0 y1 k0 k1 k0e k1e softplus", "$(p)"),
    *special("xlogy xlog1py rel_entr kl_div beta betaln", "$(p, p[0])", "$(2, p), $(s, s)", "$(single, 2.0)"),
    *special("jv yv iv kv kve", "$(1.5, p)", "$(j, z)"),
    *special("ive gammainc gammaincc polygamma", "$(j, p)", "$(2, s)"),
    *special("betainc", "$(2, j, p)"),
    *special("multigammaln", "$(p + 1, 3)", raises=["$(p, 3)"]),
    *special(
        "logsumexp",
        *("$(m)", "$(1000 + t, (0, 2), keepdims=True)", "$(m, 1, p[0])", "$(m, 0, n, return_sign=True)"),
        *("$(m, b=p * b)", "$(s)", "$(single, 0), $(j), $(empty, 0)", "$(np.where(b, -np.inf, m), 0)"),
        "$(np.where(b, 1e3, j), 1, 1.0 - b)[1:], $(np.where(b, np.inf, j), 1), $(j * 1j)",
    ),
    *special("softmax log_softmax", "$(m)", "$(1000 + t, axis=1)", "$(single, 0), $(j)"),
    *linalg(
        "solve",
        *_SYSTEMS,
        "$(q, m.T, transposed=True)",
        "$(definite, c, assume_a='pos'), $(definite, c, True, assume_a='pos')",
        "$(c, q, assume_a='sym'), $(c, q, lower=True, assume_a='her')",
        raises=[*_WRONG_SYSTEMS, "$(-definite, q, assume_a='pos')"],
    ),
    *linalg(
        "solve_triangular",
        *_SYSTEMS,
        "$(c, q, 'C', True), $(c, q, 1, unit_diagonal=True)",
        raises=_WRONG_SYSTEMS,
    ),
    *linalg(
        "solve_banded", "$((1, 1), m, q)", "$((2, 0), z, q[0])", "$((1, 2), c, q)", raises=["$((1, 2), m, q)"]
    ),
    *linalg("cholesky", "$(definite)", "$(cdefinite, lower=True)", raises=["$(-definite)", "$(m)"]),
    *linalg("cho_factor", "$(definite)", "$(cdefinite[0], lower=True)", raises=["$(-definite)"]),
    *linalg("cho_solve", "$((definite, True), m[0])", "$(scipy.linalg.cho_factor(cdefinite[0]), m.T)"),
    *linalg("lu_factor lu", "$(q)", "$(c)", "$(j)"),
    *linalg(
        "lu_solve",
        "$(scipy.linalg.lu_factor(q), m[0])",
        "[$(scipy.linalg.lu_factor(c), q, r) for r in (1, 2)]",
    ),
    *linalg(
        "inv det expm",
        "$(q)",
        "$(cdefinite / 8)",
        "$(single[:, :3]), $(j[:, :3])",
        raises=["$(m)"],
        tolerance=1e-6,
    ),
    *linalg(
        "eigh",
        # The signs of the vectors jump about as the matrix changes, which finite differences cannot follow.
        *("x, y = $(q); x, y * y[0]", "$(j[:, :3]), $(j[:, :3], lower=False)"),
        *("$(q, definite)", "$(q, definite, lower=False)"),
        *("$(c, cdefinite[0], eigvals_only=True)", "$(j[:, :3], subset_by_index=[0, 1])"),
    ),
    *linalg("eigvalsh", "$(c)", "$(q, definite, lower=False)"),
    *linalg("eig eigvals", "$(turning)", "$(c)"),
    *linalg("svd", "$(q)", "$(tall, full_matrices=False)", "$(q, lapack_driver='gesvd')"),
    *linalg("qr", "$(z)", "$(q, pivoting=False)", "$(tall, mode='economic')", "$(tall, mode='r')"),
    *linalg("svdvals pinv", "$(tall)", "$(z)"),
    *linalg(
        "norm",
        "$(v)",
        "$(m), $(m, 1), $(v, np.inf), $(z, axis=0)",
        "$(j), $(j[0] * 1e300), $(0.0 * i), $(single)",
        raises=["$(holes)"],
    ),
    *linalg("block_diag", "$(m, u, s)", "$(z, j)"),
    *linalg("toeplitz hankel", "$(v, u)", "$(z[0])"),
    *linalg("circulant", "$(v)"),
]
