"""Chains of elementwise operations with transcendental functions."""

import numpy as np

from benchmarks.kernels.kernel import kernel


def normal_cdf(x):
    """The usual polynomial approximation, good to seven digits."""
    k = 1 / (1 + 0.2316419 * np.abs(x))
    series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
    tail = np.exp(-0.5 * x**2) / np.sqrt(2 * np.pi) * series
    return np.where(x > 0, 1 - tail, tail)


@kernel(
    lambda rng, n: (*rng.uniform(10, 50, (2, n)), rng.uniform(0.25, 2, n), 0.03, 0.3),
    tiny=(6,),
    small=(50_000,),
    large=(1_200_000,),
    wrt=(0, 2, 3, 4),
    on_arrays=True,
)
def black_scholes(spot, strike, years, rate, volatility):
    spread = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (rate + 0.5 * volatility**2) * years) / spread
    discounted = strike * np.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call, call - spot + discounted


@kernel(
    lambda rng, n: tuple(rng.uniform(-1.5, 1.5, (4, n))),
    tiny=(6,),
    small=(50_000,),
    large=(1_200_000,),
    wrt=(0, 1, 2, 3),
    on_arrays=True,
)
def arc_distance(latitude1, longitude1, latitude2, longitude2):
    haversine = (
        np.sin((latitude2 - latitude1) / 2) ** 2
        + np.cos(latitude1) * np.cos(latitude2) * np.sin((longitude2 - longitude1) / 2) ** 2
    )
    return 2 * np.arctan2(np.sqrt(haversine), np.sqrt(1 - haversine))
