"""The dense linear algebra as loops over elements, and with fewer loops."""

import numpy as np

from benchmarks.kernels.factorisations import cholesky, gram_schmidt, lu, syrk, triangular_solve
from benchmarks.twins.twin import twin


@twin(lu)
def lu_loops(a):
    n = a.shape[0]
    for k in range(n - 1):
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]


@twin(lu)
def lu_swapped(a):
    n = a.shape[0]
    for k in range(n - 1):
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
        for j in range(k + 1, n):
            for i in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]


@twin(cholesky)
def cholesky_arrays(a):
    for j in range(a.shape[0]):
        a[j, j] = np.sqrt(a[j, j] - a[j, :j] @ a[j, :j])
        a[j + 1 :, j] = (a[j + 1 :, j] - a[j + 1 :, :j] @ a[j, :j]) / a[j, j]


@twin(cholesky)
def cholesky_loops(a):
    for i in range(a.shape[0]):
        for j in range(i):
            for k in range(j):
                a[i, j] -= a[i, k] * a[j, k]
            a[i, j] /= a[j, j]
        for k in range(i):
            a[i, i] -= a[i, k] ** 2
        a[i, i] = np.sqrt(a[i, i])


@twin(cholesky)
def cholesky_swapped(a):
    n = a.shape[0]
    for k in range(n):
        a[k, k] = np.sqrt(a[k, k])
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
        for j in range(k + 1, n):
            for i in range(j, n):
                a[i, j] -= a[i, k] * a[j, k]


@twin(triangular_solve)
def triangular_solve_arrays(lower, loads):
    x = np.zeros_like(loads)
    for i in range(loads.shape[1]):
        x[:, i] = (loads[:, i] - x[:, :i] @ lower[i, :i]) / lower[i, i]
    return x


@twin(triangular_solve)
def triangular_solve_loops(lower, loads):
    count, n = loads.shape
    x = np.zeros_like(loads)
    for case in range(count):
        for i in range(n):
            rest = loads[case, i]
            for j in range(i):
                rest -= lower[i, j] * x[case, j]
            x[case, i] = rest / lower[i, i]
    return x


@twin(triangular_solve)
def triangular_solve_swapped(lower, loads):
    count, n = loads.shape
    x = loads.copy()
    for case in range(count):
        for j in range(n):
            x[case, j] /= lower[j, j]
            for i in range(j + 1, n):
                x[case, i] -= lower[i, j] * x[case, j]
    return x


@twin(gram_schmidt)
def gram_schmidt_arrays(a):
    n = a.shape[1]
    q = np.zeros_like(a)
    r = np.zeros((n, n))
    for k in range(n):
        r[k, k] = np.linalg.norm(a[:, k])
        q[:, k] = a[:, k] / r[k, k]
        r[k, k + 1 :] = q[:, k] @ a[:, k + 1 :]
        a[:, k + 1 :] -= np.outer(q[:, k], r[k, k + 1 :])
    return q, r


def normalise_column(a, q, r, k):
    squares = 0.0
    for i in range(a.shape[0]):
        squares += a[i, k] ** 2
    r[k, k] = np.sqrt(squares)
    for i in range(a.shape[0]):
        q[i, k] = a[i, k] / r[k, k]


@twin(gram_schmidt)
def gram_schmidt_loops(a):
    m, n = a.shape
    q = np.zeros_like(a)
    r = np.zeros((n, n))
    for k in range(n):
        normalise_column(a, q, r, k)
        for j in range(k + 1, n):
            for i in range(m):
                r[k, j] += q[i, k] * a[i, j]
            for i in range(m):
                a[i, j] -= r[k, j] * q[i, k]
    return q, r


@twin(gram_schmidt)
def gram_schmidt_swapped(a):
    m, n = a.shape
    q = np.zeros_like(a)
    r = np.zeros((n, n))
    for k in range(n):
        normalise_column(a, q, r, k)
        for i in range(m):
            for j in range(k + 1, n):
                r[k, j] += q[i, k] * a[i, j]
        for i in range(m):
            for j in range(k + 1, n):
                a[i, j] -= r[k, j] * q[i, k]
    return q, r


@twin(syrk)
def syrk_arrays(c, a, alpha, beta):
    for i in range(a.shape[0]):
        c[i, : i + 1] = beta * c[i, : i + 1] + alpha * (a[: i + 1] @ a[i])


@twin(syrk)
def syrk_loops(c, a, alpha, beta):
    n, m = a.shape
    for i in range(n):
        for j in range(i + 1):
            c[i, j] *= beta
        for k in range(m):
            for j in range(i + 1):
                c[i, j] += alpha * a[i, k] * a[j, k]


@twin(syrk)
def syrk_swapped(c, a, alpha, beta):
    n, m = a.shape
    for i in range(n):
        for j in range(i + 1):
            c[i, j] *= beta
            for k in range(m):
                c[i, j] += alpha * a[i, k] * a[j, k]
