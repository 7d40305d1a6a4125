"""Short kernels whose spellings differ in one idiom, with their twins. The peers do not run them."""

import numpy as np

from benchmarks.kernels.kernel import kernel
from benchmarks.twins.twin import twin


@kernel(
    lambda rng, members, steps: (*rng.normal(size=(2, members)), rng.uniform(0.5, 2, members), 0.01, steps),
    tiny=(5, 3),
    small=(2_000, 200),
    large=(20_000, 1_000),
    writes=(0, 1),
    wrt=(0, 1, 2),
    on_arrays=True,
)
def ensemble(x, v, mu, dt, steps):
    """Van der Pol oscillators that do not interact."""
    for _ in range(steps):
        v += dt * (mu * (1 - x**2) * v - x)
        x += dt * v


@twin(ensemble)
def ensemble_loops(x, v, mu, dt, steps):
    for _ in range(steps):
        for i in range(len(x)):
            v[i] += dt * (mu[i] * (1 - x[i] ** 2) * v[i] - x[i])
            x[i] += dt * v[i]


@twin(ensemble)
def ensemble_swapped(x, v, mu, dt, steps):
    for i in range(len(x)):
        for _ in range(steps):
            v[i] += dt * (mu[i] * (1 - x[i] ** 2) * v[i] - x[i])
            x[i] += dt * v[i]


@kernel(
    lambda rng, m, n: (*rng.random((2, m, n)), rng.random(m)),
    tiny=(3, 4),
    small=(500, 600),
    large=(2_000, 2_400),
    writes=(0,),
    wrt=(0, 1, 2),
    on_arrays=True,
)
def nudging(field, target, rate):
    """Draws a field towards a target, at a rate that depends on the row."""
    field += rate[:, None] * (target - field)


@twin(nudging)
def nudging_ij(field, target, rate):
    for i in range(field.shape[0]):
        for j in range(field.shape[1]):
            field[i, j] += rate[i] * (target[i, j] - field[i, j])


@twin(nudging)
def nudging_ji(field, target, rate):
    for j in range(field.shape[1]):
        for i in range(field.shape[0]):
            field[i, j] += rate[i] * (target[i, j] - field[i, j])


@kernel(
    lambda rng, m, inner, n: (rng.normal(size=(m, inner)), rng.normal(size=(inner, n))),
    tiny=(3, 4, 5),
    small=(120, 140, 160),
    large=(400, 440, 480),
    wrt=(0, 1),
    on_arrays=True,
)
def matrix_product(a, b):
    return a @ b


@twin(matrix_product)
def matrix_product_ikj(a, b):
    c = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return c


@twin(matrix_product)
def matrix_product_ijk(a, b):
    c = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return c


@kernel(
    lambda rng, n, steps: (rng.random((n, n + 2)), 0.2, steps),
    tiny=(4, 2),
    small=(128, 20),
    large=(512, 40),
    wrt=(0, 1),
    on_arrays=True,
)
def periodic_diffusion(u, rate, steps):
    for _ in range(steps):
        around = np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1)
        u = u + rate * (around - 4 * u)
    return u


@twin(periodic_diffusion)
def periodic_diffusion_loops(u, rate, steps):
    m, n = u.shape
    for _ in range(steps):
        new = np.empty_like(u)
        for i in range(m):
            for j in range(n):
                around = u[(i - 1) % m, j] + u[(i + 1) % m, j] + u[i, (j - 1) % n] + u[i, (j + 1) % n]
                new[i, j] = u[i, j] + rate * (around - 4 * u[i, j])
        u = new
    return u


@twin(periodic_diffusion)
def periodic_diffusion_swapped(u, rate, steps):
    m, n = u.shape
    for _ in range(steps):
        new = np.empty_like(u)
        for j in range(n):
            for i in range(m):
                around = u[(i - 1) % m, j] + u[(i + 1) % m, j] + u[i, (j - 1) % n] + u[i, (j + 1) % n]
                new[i, j] = u[i, j] + rate * (around - 4 * u[i, j])
        u = new
    return u
