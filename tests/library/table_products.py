"""Products and contractions."""

from library.rows import NUMPY, Row

PLANAR = ["np.cross(u[:2], v[:2])", "np.cross(u[:2], m.T)"]
ACCEPTED, REJECTED = (PLANAR, []) if NUMPY < "2.5.0" else ([], PLANAR)

ROWS = [
    Row(
        "np.matmul(t, q)",
        "v @ w",
        "u @ m",
        "np.matmul(m, q, out=n)",
        "np.matmul(j, j.T, dtype=float)",
        "z @ q",
        raises=["m @ m", "np.matmul(s, m)"],
    ),
    Row(
        "np.dot(m, q)",
        "v.dot(w)",
        "np.dot(q[:, :3], t)",
        "np.dot(t, q[0])",
        "np.dot(s, m)",
        "np.dot(m, q, out=n)",
        raises=["np.dot(m, v)", "np.dot(j, j.T, out=q[:3, :3])"],
    ),
    Row("np.vdot(z, m)"),
    Row("np.outer(m, u)"),
    Row("np.inner(t, m)", "np.inner(v, w)", "np.inner(s, m)"),
    Row(
        "np.tensordot(t, m)",
        "np.tensordot(t, m, ([2, 1], [1, 0]))",
        "np.tensordot(u, v, 0)",
        "np.tensordot(m, t, (0, 1))",
        "np.tensordot(m, n)",
        raises=["np.tensordot(m, m, 1)"],
    ),
    Row(
        "np.vecdot(z, m)",
        "np.vecdot(m, n, axis=0, keepdims=True)",
        "np.vecdot(small, small)",
        raises=["np.vecdot(m, u)"],
    ),
    Row("np.matvec(t, q[0])", "np.matvec(m, q)"),
    Row("np.vecmat(z[:, 0], t)"),
    Row("np.kron(m, q)", "np.kron(u, m)", "np.kron(s, j)"),
    Row(
        "np.cross(m.T, u)",
        "np.cross(m, n, axis=0)",
        *ACCEPTED,
        raises=["np.cross(v, w)", *REJECTED],
    ),
    Row(
        "np.einsum('ij,jk->ik', m, q)",
        "np.einsum('bij,bkj->bki', t, t)",
        "np.einsum('ij,ij->i', m, z)",
        "np.einsum('ii', q)",
        "np.einsum('ii->i', q)",
        "np.einsum('ii->i', q)[:] = s; q",
        "np.einsum('ba', m)",
        "np.einsum('...j,jk', t, q)",
        "np.einsum('i,ij,j', u, m, q[0])",
        "np.einsum('i,ij,jk', u, m, q, optimize=True)",
        "np.einsum('i,j->ij', u, v)",
        "np.einsum('ij,ij->j', m[:1], n)",
        "np.einsum(m, [0, 1], q, [1, 2], [2, 0])",
        "np.einsum('iji->j', t[:, :, :2])",
        "np.einsum('ij,kj', small, small)",
        "np.einsum(',ij->j', s, m, out=q[0])",
        "np.einsum('...,...->...', t, m)",
        "np.einsum('ij,kj', b, b)",
        "np.einsum('ijk,jl,km->mil', t, m, q)",
        raises=["np.einsum('ij,jk', m, m)", "np.einsum('i', m)", "np.einsum('ii', m)"],
    ),
]
