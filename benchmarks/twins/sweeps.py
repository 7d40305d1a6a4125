"""The implicit methods as loops over elements, along the recurrence and across it."""

import numpy as np

from benchmarks.kernels.sweeps import adi, seidel_2d, vertical_advection
from benchmarks.twins.twin import twin


@twin(seidel_2d)
def seidel_2d_loops(u, sweeps):
    rows, columns = u.shape
    for _ in range(sweeps):
        for i in range(1, rows - 1):
            for j in range(1, columns - 1):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j + 1] + u[i, j - 1])


@twin(seidel_2d)
def seidel_2d_swapped(u, sweeps):
    rows, columns = u.shape
    for _ in range(sweeps):
        for j in range(1, columns - 1):
            for i in range(1, rows - 1):
                u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j + 1] + u[i, j - 1])


@twin(seidel_2d)
def seidel_2d_arrays(u, sweeps):
    """The points of an antidiagonal do not depend on each other."""
    rows, columns = u.shape
    for _ in range(sweeps):
        for diagonal in range(2, rows + columns - 3):
            i = np.arange(max(1, diagonal - columns + 2), min(rows - 1, diagonal))
            j = diagonal - i
            u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j + 1] + u[i, j - 1])


def half_step_by_rows(old, new, r):
    n = old.shape[0]
    p = np.zeros(n)
    q = np.zeros(n)
    for i in range(1, n - 1):
        q[0] = new[i, 0]
        for j in range(1, n - 1):
            pivot = 1 + 2 * r - r * p[j - 1]
            right = r * old[i - 1, j] + (1 - 2 * r) * old[i, j] + r * old[i + 1, j]
            p[j] = r / pivot
            q[j] = (right + r * q[j - 1]) / pivot
        for j in range(n - 2, 0, -1):
            new[i, j] = p[j] * new[i, j + 1] + q[j]


@twin(adi)
def adi_loops(u, r, steps):
    v = u.copy()
    for _ in range(steps):
        half_step_by_rows(u.T, v.T, r)
        half_step_by_rows(v, u, r)


def half_step_by_columns(old, new, r):
    n = old.shape[0]
    p = np.zeros((n, n))
    q = np.zeros((n, n))
    for i in range(1, n - 1):
        q[i, 0] = new[i, 0]
    for j in range(1, n - 1):
        for i in range(1, n - 1):
            pivot = 1 + 2 * r - r * p[i, j - 1]
            right = r * old[i - 1, j] + (1 - 2 * r) * old[i, j] + r * old[i + 1, j]
            p[i, j] = r / pivot
            q[i, j] = (right + r * q[i, j - 1]) / pivot
    for j in range(n - 2, 0, -1):
        for i in range(1, n - 1):
            new[i, j] = p[i, j] * new[i, j + 1] + q[i, j]


@twin(adi)
def adi_swapped(u, r, steps):
    v = u.copy()
    for _ in range(steps):
        half_step_by_columns(u.T, v.T, r)
        half_step_by_columns(v, u, r)


@twin(vertical_advection)
def vertical_advection_loops(field, wind, dt):
    nx, ny, levels = field.shape
    upper = np.zeros(levels)
    right = np.zeros(levels)
    for i in range(nx):
        for j in range(ny):
            right[0] = field[i, j, 0]
            for k in range(1, levels - 1):
                below = -0.125 * dt * (wind[i + 1, j, k] + wind[i, j, k])
                above = 0.125 * dt * (wind[i + 1, j, k + 1] + wind[i, j, k + 1])
                here = field[i, j, k]
                explicit = here - below * (field[i, j, k - 1] - here) - above * (field[i, j, k + 1] - here)
                scale = 1 / (1 - below - above - below * upper[k - 1])
                upper[k] = above * scale
                right[k] = (explicit - below * right[k - 1]) * scale
            for k in range(levels - 2, 0, -1):
                field[i, j, k] = right[k] - upper[k] * field[i, j, k + 1]


@twin(vertical_advection)
def vertical_advection_swapped(field, wind, dt):
    nx, ny, levels = field.shape
    upper = np.zeros_like(field)
    right = np.zeros_like(field)
    right[:, :, 0] = field[:, :, 0]
    for k in range(1, levels - 1):
        for i in range(nx):
            for j in range(ny):
                below = -0.125 * dt * (wind[i + 1, j, k] + wind[i, j, k])
                above = 0.125 * dt * (wind[i + 1, j, k + 1] + wind[i, j, k + 1])
                here = field[i, j, k]
                explicit = here - below * (field[i, j, k - 1] - here) - above * (field[i, j, k + 1] - here)
                scale = 1 / (1 - below - above - below * upper[i, j, k - 1])
                upper[i, j, k] = above * scale
                right[i, j, k] = (explicit - below * right[i, j, k - 1]) * scale
    for k in range(levels - 2, 0, -1):
        for i in range(nx):
            for j in range(ny):
                field[i, j, k] = right[i, j, k] - upper[i, j, k] * field[i, j, k + 1]
