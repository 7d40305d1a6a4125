"""Loops over single elements, and dynamic programming."""

import numpy as np

from benchmarks.kernels.kernel import kernel


@kernel(lambda rng, n: (rng.integers(0, 4, n),), tiny=(8,), small=(36,), large=(110,))
def nussinov(bases):
    """The most base pairs that each stretch of an RNA strand can form."""
    n = len(bases)
    table = np.zeros((n, n), dtype=np.int64)
    for i in range(n - 2, -1, -1):
        for j in range(i + 1, n):
            best = table[i + 1, j - 1]
            if j - i > 1 and bases[i] + bases[j] == 3:
                best += 1
            for k in range(i, j):
                best = max(best, table[i, k] + table[k + 1, j])
            table[i, j] = best
    return table


@kernel(
    lambda rng, n: (rng.random((n, n)),),
    tiny=(5,),
    small=(110,),
    large=(340,),
    writes=(0,),
    wrt=(0,),
    on_arrays=True,
)
def floyd_warshall(distance):
    for k in range(distance.shape[0]):
        distance[:] = np.minimum(distance, distance[:, k, None] + distance[k, :])


@kernel(
    lambda rng, n: (rng.normal(size=n), rng.normal(size=n + 3)),
    tiny=(4,),
    small=(60,),
    large=(320,),
    wrt=(0, 1),
)
def time_warping(x, y):
    """The cost of the best alignment of two series."""
    n, m = len(x), len(y)
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0.0
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            cost[i, j] = (x[i - 1] - y[j - 1]) ** 2 + min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
    return cost[n, m]


@kernel(
    lambda rng, n: (rng.normal(size=n), 0.3, 0.01),
    tiny=(6,),
    small=(5_000,),
    large=(150_000,),
    wrt=(0, 1),
)
def driven_pendulum(torque, damping, dt):
    angles = np.empty(len(torque))
    angle, speed = 1.0, 0.0
    for t in range(len(torque)):
        speed += dt * (torque[t] - damping * speed - np.sin(angle))
        angle += dt * speed
        angles[t] = angle
    return angles
