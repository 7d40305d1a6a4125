"""`numpy.linalg`."""

import numpy as np

from library.rows import Row, each

_random = np.random.default_rng(2)


def _complex(*shape):
    return _random.normal(size=shape) + 1j * _random.normal(size=shape)


# The positive definite ones are not symmetric, so reading the wrong triangle shows.
INPUTS = {
    "c": _complex(4, 4),
    "stack": _random.normal(size=(2, 4, 4)),
    "tall": _random.normal(size=(6, 3)),
    "definite": _random.normal(size=(4, 4)) + 6 * np.eye(4),
    "cdefinite": _complex(2, 4, 4) + 8 * np.eye(4),
    "turning": _random.normal(size=(3, 3)) + np.array([[0, 4, 0], [-4, 0, 0], [0, 0, 0]]),
}
_OTHER_DTYPES = ("$(single[:, :3])", "$(j[:, :3])")
_NOT_SQUARE = ("$(m)", "$(v)", "$(q.astype('f2'))")
_ORDERS = "None, 'fro', 'nuc', 1, -1, 2, -2, np.inf, -np.inf"

ROWS = [
    Row(
        "np.linalg.solve(q, m.T)",
        "np.linalg.solve(stack, m[0])",
        "np.linalg.solve(c, stack)",
        "np.linalg.solve(single[:, :3], single), np.linalg.solve(single[:, :3], j)",
        "np.linalg.solve(empty[:, :0], empty)",
        raises=["np.linalg.solve(0 * q, q); 1", "np.linalg.solve(q, u)", "np.linalg.solve(m, u)"],
    ),
    *each("np.linalg.inv", "$(q)", "$(stack)", "$(c)", *_OTHER_DTYPES, raises=["$(0 * q)", *_NOT_SQUARE]),
    *each(
        "np.linalg.det",
        "$(q)",
        "$(stack)",
        "$(c)",
        "$(c * [1, 1, 0, 1] + q - q)",
        *_OTHER_DTYPES,
        raises=_NOT_SQUARE,
    ),
    *each("np.linalg.slogdet", "$(q)", "$(stack).logabsdet", "$(c)", *_OTHER_DTYPES, raises=_NOT_SQUARE),
    *each(
        "np.linalg.cholesky",
        *("$(definite)", "$(cdefinite)", "$(cdefinite, upper=True)", "$(definite.astype('f4'))"),
        raises=["$(-definite); 1", *_NOT_SQUARE],
    ),
    *each(
        "np.linalg.qr",
        *("$(tall)", "$(t)", "$(z)", "$(z.T)", "$(m, 'r')", "$(z, 'complete')", "$(single)"),
        "x, y = $(tall, 'complete'); x[:, :3], y",
        "$(j, 'raw')",
        raises=["$(v)", "$(q, 'other')"],
    ),
    *each(
        "np.linalg.eigh",
        *("$(q)", "$(stack, 'U')", "x, y = $(c); x, y[:, :2] @ y[:, :2].conj().T", *_OTHER_DTYPES),
        raises=["$(q, 'X')", *_NOT_SQUARE],
    ),
    *each("np.linalg.eigvalsh", "$(q)", "$(cdefinite, UPLO='U')", *_OTHER_DTYPES),
    *each(
        "np.linalg.eig",
        *(
            "$(turning)",
            "$(c)",
            "$(cdefinite)",
            "x, y = $(q + q.T); x.real.copy(), y[:, np.argmax(x.real)].real.copy()",
        ),
        raises=["$(q / 0)", *_NOT_SQUARE],
    ),
    *each("np.linalg.eigvals", "$(turning)", "$(c)", "np.abs($(q + q.T))", "np.abs($(single[:, :3]))"),
    *each(
        "np.linalg.svd",
        *("$(tall, False)", "$(t, full_matrices=False)", "$(q)", "$(z, compute_uv=False)", "$(single)"),
        "x, y, r = $(m); x, y, r[:3]",
        "x, y, r = $(z); x[:, :2] @ r[:2], y",
        "x, y, r = $(z.T, False); x @ r",
        "$(q, compute_uv=False, hermitian=True)",
        "$(j[:, :3], hermitian=True)",
        raises=["$(v)", "$(holes)"],
    ),
    *each("np.linalg.svdvals", "$(m)", "$(t)", "$(z)"),
    *each(
        "np.linalg.pinv",
        *(
            "$(tall)",
            "$(t)",
            "$(z, 1e-3)",
            "$(np.outer(u, v), rtol=None)",
            "$(c, hermitian=True)",
            "$(single)",
        ),
    ),
    *each(
        "np.linalg.lstsq",
        *("$(tall, v)", "$(m, n)", "$(z.T, c, rcond=-1)", "$(np.outer(v, u), w)", "$(single.T, single[0])"),
        raises=["$(tall, u)", "$(t, u)"],
    ),
    *each(
        "np.linalg.matrix_rank",
        *("$(np.outer(u, v))", "$(t, 1.0)", "$(v)", "$(q, hermitian=True, rtol=0.5)"),
        gradient=None,
    ),
    *each(
        "np.linalg.matrix_power",
        *("$(q, 5)", "$(stack, -2)", "$(c, 0), $(c, 1)", "$(j[:, :3], 3)"),
        raises=["$(q, 0.5)", "$(m, 2)"],
    ),
    Row("np.linalg.tensorinv(q.reshape(2, 2, 4))", "np.linalg.tensorinv(c.reshape(4, 2, 2), 1)"),
    *each("np.linalg.tensorsolve", "$(q.reshape(4, 2, 2), m[0])", "$(c.reshape(2, 4, 2), m[0], (0, 2))"),
    *each(
        "np.linalg.norm",
        "$(v), $(t), $(s), $(z, axis=0, keepdims=True)",
        "[$(z, order, 1) for order in (None, 0, 1, 2, 3, 0.5, -1, np.inf, -np.inf)]",
        f"[$(z, order) for order in ({_ORDERS})]",
        f"[$(t, order, (2, 0), True) for order in ({_ORDERS})]",
        "$(j, 1), $(single, 3, 0), $(empty), $(b)",
        raises=["$(t, 1)", "$(v, 'fro')", "$(m, 3)", "$(m, axis=(0, 0))"],
    ),
    *each("np.linalg.vector_norm", "$(t)", "$(t, axis=(0, 2), ord=3, keepdims=True)"),
    *each("np.linalg.matrix_norm", "$(t)", "$(t, ord=1, keepdims=True)"),
    *each(
        "np.linalg.cond",
        *("$(m)", f"[$(stack, order) for order in ({_ORDERS})]", "$(c, 1)", "$(0 * j), $(0 * j[:, :3], 1)"),
        raises=["$(empty)", "$(m, 1)"],
    ),
    *each(
        "np.linalg.multi_dot",
        "$([m, q, z.T])",
        "$([v, tall, m, q, n[0]])",
        "$([m, q])",
        "$([m, q, n[0]], out=np.zeros((3, 1), m.dtype))",
        raises=["$([m])", "$([m, q, n[0]], out=np.zeros(3, m.dtype))"],
    ),
    Row("np.linalg.matmul(t, q)"),
    Row("np.linalg.outer(u, v)", raises=["np.linalg.outer(m, v)"]),
    Row("np.linalg.matrix_transpose(t)"),
    Row("np.linalg.tensordot(t, m)"),
    Row("np.linalg.vecdot(z, m, axis=0)"),
    Row("np.linalg.diagonal(t, offset=1)"),
    Row("np.linalg.trace(t, offset=-1)"),
    Row("np.linalg.cross(m, n, axis=0)", raises=["np.linalg.cross(m[:2], n[:2], axis=0)"]),
]
