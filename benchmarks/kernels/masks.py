"""Reads and writes through boolean masks."""

import numpy as np

from benchmarks.kernels.kernel import kernel


@kernel(
    lambda rng, n, limit: (np.linspace(-2, 0.6, n) + 1j * np.linspace(-1.2, 1.2, n)[:, None], limit),
    tiny=(5, 6),
    small=(100, 40),
    large=(400, 80),
    on_arrays=True,
)
def mandelbrot(c, limit):
    z = np.zeros_like(c)
    counts = np.zeros(c.shape, dtype=np.int64)
    for _ in range(limit):
        bounded = np.abs(z) < 2
        z[bounded] = z[bounded] ** 2 + c[bounded]
        counts[bounded] += 1
    return counts


@kernel(
    lambda rng, n, steps: (rng.uniform(260, 300, n), rng.uniform(0, 0.02, n), steps),
    tiny=(8, 2),
    small=(20_000, 6),
    large=(400_000, 8),
    writes=(0, 1),
    wrt=(0, 1),
    on_arrays=True,
)
def condensation(temperature, vapour, steps):
    """Air cools, and wherever it is saturated, vapour turns to rain and gives off heat."""
    rain = np.zeros_like(vapour)
    for _ in range(steps):
        temperature -= 0.5
        saturation = 0.0038 * np.exp(17.27 * (temperature - 273.15) / (temperature - 35.85))
        wet = vapour > saturation
        condensed = 0.2 * (vapour[wet] - saturation[wet])
        vapour[wet] -= condensed
        temperature[wet] += 2490 * condensed
        rain[wet] += condensed
    return rain
