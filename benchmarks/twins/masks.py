"""The masks as loops with branches."""

import numpy as np

from benchmarks.kernels.masks import condensation, mandelbrot
from benchmarks.twins.twin import twin


@twin(mandelbrot)
def mandelbrot_loops(c, limit):
    counts = np.zeros(c.shape, dtype=np.int64)
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            z = 0j
            while counts[i, j] < limit and abs(z) < 2:
                z = z**2 + c[i, j]
                counts[i, j] += 1
    return counts


@twin(mandelbrot)
def mandelbrot_swapped(c, limit):
    z = np.zeros_like(c)
    counts = np.zeros(c.shape, dtype=np.int64)
    for _ in range(limit):
        for i in range(c.shape[0]):
            for j in range(c.shape[1]):
                if abs(z[i, j]) < 2:
                    z[i, j] = z[i, j] ** 2 + c[i, j]
                    counts[i, j] += 1
    return counts


def cool_parcel(temperature, vapour, rain, i):
    temperature[i] -= 0.5
    saturation = 0.0038 * np.exp(17.27 * (temperature[i] - 273.15) / (temperature[i] - 35.85))
    if vapour[i] > saturation:
        condensed = 0.2 * (vapour[i] - saturation)
        vapour[i] -= condensed
        temperature[i] += 2490 * condensed
        rain[i] += condensed


@twin(condensation)
def condensation_loops(temperature, vapour, steps):
    rain = np.zeros_like(vapour)
    for _ in range(steps):
        for i in range(len(vapour)):
            cool_parcel(temperature, vapour, rain, i)
    return rain


@twin(condensation)
def condensation_swapped(temperature, vapour, steps):
    rain = np.zeros_like(vapour)
    for i in range(len(vapour)):
        for _ in range(steps):
            cool_parcel(temperature, vapour, rain, i)
    return rain
