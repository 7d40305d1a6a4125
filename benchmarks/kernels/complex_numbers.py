"""Complex arithmetic."""

import numpy as np

from benchmarks.kernels.kernel import kernel


@kernel(
    lambda rng, atoms, n: (rng.normal(size=(atoms, 3)), rng.random(atoms), rng.normal(size=(n, 3))),
    tiny=(4, 3),
    small=(200, 400),
    large=(1_000, 2_000),
    wrt=(0, 1),
    on_arrays=True,
)
def structure_factor(positions, strengths, wave_vectors):
    """The amplitude that a cluster of atoms scatters in each direction."""
    return np.sum(strengths * np.exp(1j * (wave_vectors @ positions.T)), axis=1)


def layered_coating(rng, layers, n):
    indices = rng.uniform(1.3, 2.4, layers + 1) + 0.01j * rng.random(layers + 1)
    return indices, rng.uniform(0.05, 0.2, layers), np.linspace(0.4, 0.8, n)


@kernel(layered_coating, tiny=(3, 4), small=(20, 2_500), large=(60, 25_000), wrt=(0, 1), on_arrays=True)
def thin_films(indices, thicknesses, wavelengths):
    """The reflection coefficient of a stack of absorbing layers, from the substrate outwards."""
    reflection = np.zeros(len(wavelengths), dtype=np.complex128)
    for k in range(len(thicknesses)):
        fresnel = (indices[k + 1] - indices[k]) / (indices[k + 1] + indices[k])
        delayed = reflection * np.exp(4j * np.pi * indices[k] * thicknesses[k] / wavelengths)
        reflection = (fresnel + delayed) / (1 + fresnel * delayed)
    return reflection
