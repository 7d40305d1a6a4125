"""The explicit stencils as loops over elements."""

import numpy as np

from benchmarks.kernels.stencils import fdtd_2d, heat_3d, horizontal_diffusion, jacobi_1d
from benchmarks.twins.twin import twin


@twin(jacobi_1d)
def jacobi_1d_loops(a, b, steps):
    n = len(a)
    for _ in range(steps):
        for i in range(1, n - 1):
            b[i] = (a[i - 1] + a[i] + a[i + 1]) / 3
        for i in range(1, n - 1):
            a[i] = (b[i - 1] + b[i] + b[i + 1]) / 3


@twin(fdtd_2d)
def fdtd_2d_loops(ex, ey, hz, source):
    nx, ny = hz.shape
    for t in range(len(source)):
        for j in range(ny):
            ey[0, j] = source[t]
        for i in range(1, nx):
            for j in range(ny):
                ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
        for i in range(nx):
            for j in range(1, ny):
                ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1])
        for i in range(nx - 1):
            for j in range(ny - 1):
                hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])


@twin(fdtd_2d)
def fdtd_2d_swapped(ex, ey, hz, source):
    nx, ny = hz.shape
    for t in range(len(source)):
        for j in range(ny):
            ey[0, j] = source[t]
            for i in range(1, nx):
                ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
        for j in range(1, ny):
            for i in range(nx):
                ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1])
        for j in range(ny - 1):
            for i in range(nx - 1):
                hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])


@twin(heat_3d)
def heat_3d_loops(u, rate, steps):
    nx, ny, nz = u.shape
    for _ in range(steps):
        old = u.copy()
        for i in range(1, nx - 1):
            for j in range(1, ny - 1):
                for k in range(1, nz - 1):
                    centre = old[i, j, k]
                    u[i, j, k] = centre + rate * (
                        (old[i + 1, j, k] - 2 * centre + old[i - 1, j, k])
                        + (old[i, j + 1, k] - 2 * centre + old[i, j - 1, k])
                        + (old[i, j, k + 1] - 2 * centre + old[i, j, k - 1])
                    )


@twin(heat_3d)
def heat_3d_swapped(u, rate, steps):
    nx, ny, nz = u.shape
    for _ in range(steps):
        old = u.copy()
        for k in range(1, nz - 1):
            for j in range(1, ny - 1):
                for i in range(1, nx - 1):
                    centre = old[i, j, k]
                    u[i, j, k] = centre + rate * (
                        (old[i + 1, j, k] - 2 * centre + old[i - 1, j, k])
                        + (old[i, j + 1, k] - 2 * centre + old[i, j - 1, k])
                        + (old[i, j, k + 1] - 2 * centre + old[i, j, k - 1])
                    )


def laplacian_at(field, i, j, k):
    around = field[i + 1, j, k] + field[i - 1, j, k] + field[i, j + 1, k] + field[i, j - 1, k]
    return 4 * field[i, j, k] - around


def limited(flux, slope):
    return 0.0 if flux * slope > 0 else flux


def outflow_at(field, laplacian, i, j, k):
    here, curvature = field[i, j, k], laplacian[i, j, k]
    east = limited(laplacian[i + 1, j, k] - curvature, field[i + 1, j, k] - here)
    west = limited(curvature - laplacian[i - 1, j, k], here - field[i - 1, j, k])
    north = limited(laplacian[i, j + 1, k] - curvature, field[i, j + 1, k] - here)
    south = limited(curvature - laplacian[i, j - 1, k], here - field[i, j - 1, k])
    return east - west + north - south


@twin(horizontal_diffusion)
def horizontal_diffusion_loops(field, coefficient):
    nx, ny, levels = field.shape
    laplacian = np.zeros_like(field)
    for i in range(1, nx - 1):
        for j in range(1, ny - 1):
            for k in range(levels):
                laplacian[i, j, k] = laplacian_at(field, i, j, k)
    output = np.empty_like(coefficient)
    for i in range(2, nx - 2):
        for j in range(2, ny - 2):
            for k in range(levels):
                outflow = outflow_at(field, laplacian, i, j, k)
                output[i - 2, j - 2, k] = field[i, j, k] - coefficient[i - 2, j - 2, k] * outflow
    return output


@twin(horizontal_diffusion)
def horizontal_diffusion_swapped(field, coefficient):
    nx, ny, levels = field.shape
    laplacian = np.zeros_like(field)
    output = np.empty_like(coefficient)
    for k in range(levels):
        for j in range(1, ny - 1):
            for i in range(1, nx - 1):
                laplacian[i, j, k] = laplacian_at(field, i, j, k)
        for j in range(2, ny - 2):
            for i in range(2, nx - 2):
                outflow = outflow_at(field, laplacian, i, j, k)
                output[i - 2, j - 2, k] = field[i, j, k] - coefficient[i - 2, j - 2, k] * outflow
    return output
