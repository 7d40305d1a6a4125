"""The elementwise chains, one element at a time."""

import numpy as np

from benchmarks.kernels.elementwise import arc_distance, black_scholes
from benchmarks.twins.twin import twin


def normal_cdf(x):
    k = 1 / (1 + 0.2316419 * abs(x))
    series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
    tail = np.exp(-0.5 * x**2) / np.sqrt(2 * np.pi) * series
    return 1 - tail if x > 0 else tail


@twin(black_scholes)
def black_scholes_loops(spot, strike, years, rate, volatility):
    call = np.empty_like(spot)
    put = np.empty_like(spot)
    for i in range(len(spot)):
        spread = volatility * np.sqrt(years[i])
        d1 = (np.log(spot[i] / strike[i]) + (rate + 0.5 * volatility**2) * years[i]) / spread
        discounted = strike[i] * np.exp(-rate * years[i])
        call[i] = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
        put[i] = call[i] - spot[i] + discounted
    return call, put


@twin(arc_distance)
def arc_distance_loops(latitude1, longitude1, latitude2, longitude2):
    distance = np.empty_like(latitude1)
    for i in range(len(distance)):
        haversine = (
            np.sin((latitude2[i] - latitude1[i]) / 2) ** 2
            + np.cos(latitude1[i]) * np.cos(latitude2[i]) * np.sin((longitude2[i] - longitude1[i]) / 2) ** 2
        )
        distance[i] = 2 * np.arctan2(np.sqrt(haversine), np.sqrt(1 - haversine))
    return distance
