"""Dense linear algebra in which the lengths of slices follow the loop's counter."""

import numpy as np

from benchmarks.kernels.kernel import kernel


def positive_definite(rng, n):
    """Symmetric and diagonally dominant, so that it needs no pivoting."""
    noise = rng.random((n, n)) / n
    return noise + noise.T + 2 * np.eye(n)


@kernel(
    lambda rng, n: (positive_definite(rng, n),),
    tiny=(4,),
    small=(130,),
    large=(480,),
    writes=(0,),
    wrt=(0,),
    on_arrays=True,
)
def lu(a):
    for k in range(a.shape[0] - 1):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])


@kernel(
    lambda rng, n: (positive_definite(rng, n),), tiny=(4,), small=(60,), large=(300,), writes=(0,), wrt=(0,)
)
def cholesky(a):
    for i in range(a.shape[0]):
        for j in range(i):
            a[i, j] = (a[i, j] - np.dot(a[i, :j], a[j, :j])) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - np.dot(a[i, :i], a[i, :i]))


@kernel(
    lambda rng, n, count: (np.tril(positive_definite(rng, n)), rng.normal(size=(count, n))),
    tiny=(4, 2),
    small=(400, 4),
    large=(1_200, 32),
    wrt=(0, 1),
)
def triangular_solve(lower, loads):
    x = np.zeros_like(loads)
    for case in range(loads.shape[0]):
        for i in range(loads.shape[1]):
            x[case, i] = (loads[case, i] - lower[i, :i] @ x[case, :i]) / lower[i, i]
    return x


@kernel(
    lambda rng, m, n: (rng.normal(size=(m, n)),),
    tiny=(5, 3),
    small=(60, 40),
    large=(260, 180),
    writes=(0,),
    wrt=(0,),
)
def gram_schmidt(a):
    n = a.shape[1]
    q = np.zeros_like(a)
    r = np.zeros((n, n))
    for k in range(n):
        r[k, k] = np.linalg.norm(a[:, k])
        q[:, k] = a[:, k] / r[k, k]
        for j in range(k + 1, n):
            r[k, j] = np.dot(q[:, k], a[:, j])
            a[:, j] -= r[k, j] * q[:, k]
    return q, r


@kernel(
    lambda rng, n, m: (rng.random((n, n)), rng.normal(size=(n, m)), 1.5, 1.2),
    tiny=(4, 3),
    small=(48, 36),
    large=(220, 160),
    writes=(0,),
    wrt=(0, 1),
)
def syrk(c, a, alpha, beta):
    """The lower triangle of a symmetric rank-k update."""
    for i in range(a.shape[0]):
        c[i, : i + 1] *= beta
        for k in range(a.shape[1]):
            c[i, : i + 1] += alpha * a[i, k] * a[: i + 1, k]
