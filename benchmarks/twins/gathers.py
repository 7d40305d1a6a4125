"""The gathers and scatters, one index at a time or all at once."""

import numpy as np

from benchmarks.kernels.gathers import particle_in_cell, radial_profile, spmv
from benchmarks.twins.twin import twin


@twin(spmv)
def spmv_loops(starts, columns, values, x):
    y = np.zeros(len(starts) - 1)
    for i in range(len(y)):
        for k in range(starts[i], starts[i + 1]):
            y[i] += values[k] * x[columns[k]]
    return y


@twin(spmv)
def spmv_arrays(starts, columns, values, x):
    n = len(starts) - 1
    rows = np.repeat(np.arange(n), np.diff(starts))
    return np.bincount(rows, weights=values * x[columns], minlength=n)


@twin(radial_profile)
def radial_profile_loops(radius, intensity, bins):
    totals = np.zeros(bins)
    counts = np.zeros(bins, dtype=np.int64)
    for i in range(len(radius)):
        if 0 <= radius[i] <= 1:
            ring = min(int(radius[i] * bins), bins - 1)
            totals[ring] += intensity[i]
            counts[ring] += 1
    for ring in range(bins):
        totals[ring] /= max(counts[ring], 1)
    return totals


@twin(particle_in_cell)
def particle_in_cell_loops(position, charge, cells):
    density = np.zeros(cells)
    for i in range(len(position)):
        left = int(np.floor(position[i]))
        share = position[i] - left
        density[left] += charge[i] * (1 - share)
        density[(left + 1) % cells] += charge[i] * share
    background = density.mean()
    field = np.empty(cells)
    enclosed = 0.0
    for cell in range(cells):
        enclosed += density[cell] - background
        field[cell] = enclosed
    force = np.empty_like(position)
    for i in range(len(position)):
        left = int(np.floor(position[i]))
        share = position[i] - left
        force[i] = charge[i] * (field[left] * (1 - share) + field[(left + 1) % cells] * share)
    return force
