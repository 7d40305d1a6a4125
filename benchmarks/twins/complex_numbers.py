"""The complex arithmetic as loops over elements."""

import numpy as np

from benchmarks.kernels.complex_numbers import structure_factor, thin_films
from benchmarks.twins.twin import twin


def phase(wave_vectors, positions, i, atom):
    total = 0.0
    for axis in range(3):
        total += wave_vectors[i, axis] * positions[atom, axis]
    return total


@twin(structure_factor)
def structure_factor_loops(positions, strengths, wave_vectors):
    amplitude = np.zeros(len(wave_vectors), dtype=np.complex128)
    for i in range(len(wave_vectors)):
        for atom in range(len(positions)):
            amplitude[i] += strengths[atom] * np.exp(1j * phase(wave_vectors, positions, i, atom))
    return amplitude


@twin(structure_factor)
def structure_factor_swapped(positions, strengths, wave_vectors):
    amplitude = np.zeros(len(wave_vectors), dtype=np.complex128)
    for atom in range(len(positions)):
        for i in range(len(wave_vectors)):
            amplitude[i] += strengths[atom] * np.exp(1j * phase(wave_vectors, positions, i, atom))
    return amplitude


@twin(thin_films)
def thin_films_loops(indices, thicknesses, wavelengths):
    reflection = np.zeros(len(wavelengths), dtype=np.complex128)
    for k in range(len(thicknesses)):
        fresnel = (indices[k + 1] - indices[k]) / (indices[k + 1] + indices[k])
        for i in range(len(wavelengths)):
            delayed = reflection[i] * np.exp(4j * np.pi * indices[k] * thicknesses[k] / wavelengths[i])
            reflection[i] = (fresnel + delayed) / (1 + fresnel * delayed)
    return reflection


@twin(thin_films)
def thin_films_swapped(indices, thicknesses, wavelengths):
    reflection = np.zeros(len(wavelengths), dtype=np.complex128)
    for i in range(len(wavelengths)):
        for k in range(len(thicknesses)):
            fresnel = (indices[k + 1] - indices[k]) / (indices[k + 1] + indices[k])
            delayed = reflection[i] * np.exp(4j * np.pi * indices[k] * thicknesses[k] / wavelengths[i])
            reflection[i] = (fresnel + delayed) / (1 + fresnel * delayed)
    return reflection
