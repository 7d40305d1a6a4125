"""Implicit methods, in which each row or level depends on the one before."""

import numpy as np

from benchmarks.kernels.kernel import kernel


@kernel(
    lambda rng, n, sweeps: (rng.random((n, n)), sweeps),
    tiny=(5, 2),
    small=(44, 4),
    large=(160, 8),
    writes=(0,),
    wrt=(0,),
)
def seidel_2d(u, sweeps):
    rows, columns = u.shape
    for _ in range(sweeps):
        for i in range(1, rows - 1):
            u[i, 1:-1] = 0.25 * (u[i - 1, 1:-1] + u[i + 1, 1:-1] + u[i, 2:])
            for j in range(1, columns - 1):
                u[i, j] += 0.25 * u[i, j - 1]


def implicit_half_step(old, new, r):
    """Diffuses explicitly across the rows, and solves a tridiagonal system along each."""
    n = old.shape[0]
    p = np.zeros((n, n))
    q = np.zeros((n, n))
    q[1:-1, 0] = new[1:-1, 0]
    for j in range(1, n - 1):
        pivot = 1 + 2 * r - r * p[1:-1, j - 1]
        right = r * old[:-2, j] + (1 - 2 * r) * old[1:-1, j] + r * old[2:, j]
        p[1:-1, j] = r / pivot
        q[1:-1, j] = (right + r * q[1:-1, j - 1]) / pivot
    for j in range(n - 2, 0, -1):
        new[1:-1, j] = p[1:-1, j] * new[1:-1, j + 1] + q[1:-1, j]


@kernel(
    lambda rng, n, steps: (rng.random((n, n)), 0.4, steps),
    tiny=(5, 2),
    small=(50, 3),
    large=(200, 12),
    writes=(0,),
    wrt=(0, 1),
)
def adi(u, r, steps):
    """The heat equation by the alternating-direction implicit method."""
    v = u.copy()
    for _ in range(steps):
        implicit_half_step(u.T, v.T, r)
        implicit_half_step(v, u, r)


@kernel(
    lambda rng, n, levels: (rng.random((n, n, levels)), rng.random((n + 1, n, levels)) - 0.5, 0.8),
    tiny=(2, 4),
    small=(48, 40),
    large=(150, 64),
    writes=(0,),
    wrt=(0, 1),
    on_arrays=True,
)
def vertical_advection(field, wind, dt):
    """A Crank-Nicolson step in every column of the atmosphere, by the Thomas algorithm."""
    levels = field.shape[2]
    upper = np.zeros_like(field)
    right = np.zeros_like(field)
    right[:, :, 0] = field[:, :, 0]
    for k in range(1, levels - 1):
        below = -0.125 * dt * (wind[1:, :, k] + wind[:-1, :, k])
        above = 0.125 * dt * (wind[1:, :, k + 1] + wind[:-1, :, k + 1])
        here = field[:, :, k]
        explicit = here - below * (field[:, :, k - 1] - here) - above * (field[:, :, k + 1] - here)
        scale = 1 / (1 - below - above - below * upper[:, :, k - 1])
        upper[:, :, k] = above * scale
        right[:, :, k] = (explicit - below * right[:, :, k - 1]) * scale
    for k in range(levels - 2, 0, -1):
        field[:, :, k] = right[:, :, k] - upper[:, :, k] * field[:, :, k + 1]
