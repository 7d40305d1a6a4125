"""Gathers and scatters through arrays of indices."""

import numpy as np

from benchmarks.kernels.kernel import kernel


def sparse_problem(rng, n, per_row):
    """A matrix in compressed rows of uneven length, and a vector."""
    starts = np.concatenate(([0], np.cumsum(rng.integers(1, 2 * per_row, n))))
    return starts, rng.integers(0, n, starts[-1]), rng.normal(size=starts[-1]), rng.normal(size=n)


@kernel(sparse_problem, tiny=(5, 2), small=(1_500, 16), large=(40_000, 32), wrt=(2, 3))
def spmv(starts, columns, values, x):
    y = np.empty(len(starts) - 1)
    for i in range(len(y)):
        first, last = starts[i], starts[i + 1]
        y[i] = values[first:last] @ x[columns[first:last]]
    return y


@kernel(
    lambda rng, n, bins: (rng.random(n), rng.normal(size=n), bins),
    tiny=(12, 3),
    small=(200_000, 100),
    large=(5_000_000, 1_000),
    wrt=(1,),
    on_arrays=True,
)
def radial_profile(radius, intensity, bins):
    """The mean intensity in each ring, as the ratio of two histograms."""
    totals, _ = np.histogram(radius, bins, range=(0.0, 1.0), weights=intensity)
    counts, _ = np.histogram(radius, bins, range=(0.0, 1.0))
    return totals / np.maximum(counts, 1)


@kernel(
    lambda rng, n, cells: (rng.uniform(0, cells, n), rng.normal(size=n), cells),
    tiny=(7, 4),
    small=(100_000, 512),
    large=(2_500_000, 16_384),
    wrt=(0, 1),
    on_arrays=True,
)
def particle_in_cell(position, charge, cells):
    """Spreads charges over a periodic grid, and reads the force of its field back at each particle."""
    left = np.floor(position).astype(np.int64)
    right = (left + 1) % cells
    share = position - left
    density = np.zeros(cells)
    np.add.at(density, left, charge * (1 - share))
    np.add.at(density, right, charge * share)
    field = np.cumsum(density - density.mean())
    return charge * (field[left] * (1 - share) + field[right] * share)
