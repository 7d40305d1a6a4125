"""Explicit stencils in one to three dimensions, written with slices."""

import numpy as np

from benchmarks.kernels.kernel import kernel


@kernel(
    lambda rng, n, steps: (rng.random(n), rng.random(n), steps),
    tiny=(9, 2),
    small=(4_000, 100),
    large=(32_000, 800),
    writes=(0, 1),
    wrt=(0,),
    on_arrays=True,
)
def jacobi_1d(a, b, steps):
    for _ in range(steps):
        b[1:-1] = (a[:-2] + a[1:-1] + a[2:]) / 3
        a[1:-1] = (b[:-2] + b[1:-1] + b[2:]) / 3


@kernel(
    lambda rng, n, steps: (*rng.random((3, n, n + 2)), rng.random(steps)),
    tiny=(5, 3),
    small=(100, 25),
    large=(300, 100),
    writes=(0, 1, 2),
    wrt=(0, 1, 2, 3),
    on_arrays=True,
)
def fdtd_2d(ex, ey, hz, source):
    """Maxwell's equations on a staggered grid, driven along one edge."""
    for t in range(len(source)):
        ey[0, :] = source[t]
        ey[1:, :] -= 0.5 * (hz[1:, :] - hz[:-1, :])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])


@kernel(
    lambda rng, n, steps: (rng.random((n, n, n)), 0.1, steps),
    tiny=(5, 2),
    small=(26, 16),
    large=(64, 24),
    writes=(0,),
    wrt=(0, 1),
    on_arrays=True,
)
def heat_3d(u, rate, steps):
    for _ in range(steps):
        centre = u[1:-1, 1:-1, 1:-1]
        u[1:-1, 1:-1, 1:-1] = centre + rate * (
            (u[2:, 1:-1, 1:-1] - 2 * centre + u[:-2, 1:-1, 1:-1])
            + (u[1:-1, 2:, 1:-1] - 2 * centre + u[1:-1, :-2, 1:-1])
            + (u[1:-1, 1:-1, 2:] - 2 * centre + u[1:-1, 1:-1, :-2])
        )


@kernel(
    lambda rng, n, levels: (rng.random((n + 4, n + 4, levels)), 0.1 * rng.random((n, n, levels))),
    tiny=(3, 2),
    small=(48, 40),
    large=(180, 80),
    wrt=(0, 1),
    on_arrays=True,
)
def horizontal_diffusion(field, coefficient):
    """Fourth-order diffusion with a flux limiter, as in weather models."""
    laplacian = 4 * field[1:-1, 1:-1] - (
        field[2:, 1:-1] + field[:-2, 1:-1] + field[1:-1, 2:] + field[1:-1, :-2]
    )
    flux_x = laplacian[1:, 1:-1] - laplacian[:-1, 1:-1]
    flux_x = np.where(flux_x * (field[2:-1, 2:-2] - field[1:-2, 2:-2]) > 0, 0.0, flux_x)
    flux_y = laplacian[1:-1, 1:] - laplacian[1:-1, :-1]
    flux_y = np.where(flux_y * (field[2:-2, 2:-1] - field[2:-2, 1:-2]) > 0, 0.0, flux_y)
    return field[2:-2, 2:-2] - coefficient * (flux_x[1:] - flux_x[:-1] + flux_y[:, 1:] - flux_y[:, :-1])
