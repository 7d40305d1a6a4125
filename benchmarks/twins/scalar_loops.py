"""The scalar loops as array code, as far as their recurrences allow, and in other orders."""

import numpy as np

from benchmarks.kernels.scalar_loops import driven_pendulum, floyd_warshall, nussinov, time_warping
from benchmarks.twins.twin import twin


@twin(nussinov)
def nussinov_arrays(bases):
    n = len(bases)
    table = np.zeros((n, n), dtype=np.int64)
    for i in range(n - 2, -1, -1):
        for j in range(i + 1, n):
            paired = table[i + 1, j - 1]
            if j - i > 1 and bases[i] + bases[j] == 3:
                paired += 1
            table[i, j] = max(paired, np.max(table[i, i:j] + table[i + 1 : j + 1, j]))
    return table


@twin(nussinov)
def nussinov_swapped(bases):
    n = len(bases)
    table = np.zeros((n, n), dtype=np.int64)
    for j in range(1, n):
        for i in range(j - 1, -1, -1):
            best = table[i + 1, j - 1]
            if j - i > 1 and bases[i] + bases[j] == 3:
                best += 1
            for k in range(i, j):
                best = max(best, table[i, k] + table[k + 1, j])
            table[i, j] = best
    return table


@twin(floyd_warshall)
def floyd_warshall_loops(distance):
    n = distance.shape[0]
    for k in range(n):
        for i in range(n):
            for j in range(n):
                distance[i, j] = min(distance[i, j], distance[i, k] + distance[k, j])


@twin(floyd_warshall)
def floyd_warshall_swapped(distance):
    n = distance.shape[0]
    for k in range(n):
        for j in range(n):
            for i in range(n):
                distance[i, j] = min(distance[i, j], distance[i, k] + distance[k, j])


@twin(time_warping)
def time_warping_arrays(x, y):
    """The cells of an antidiagonal do not depend on each other."""
    n, m = len(x), len(y)
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0.0
    for diagonal in range(2, n + m + 1):
        i = np.arange(max(1, diagonal - m), min(n + 1, diagonal))
        j = diagonal - i
        cheapest = np.minimum(np.minimum(cost[i - 1, j], cost[i, j - 1]), cost[i - 1, j - 1])
        cost[i, j] = (x[i - 1] - y[j - 1]) ** 2 + cheapest
    return cost[n, m]


@twin(time_warping)
def time_warping_swapped(x, y):
    n, m = len(x), len(y)
    cost = np.full((n + 1, m + 1), np.inf)
    cost[0, 0] = 0.0
    for j in range(1, m + 1):
        for i in range(1, n + 1):
            cost[i, j] = (x[i - 1] - y[j - 1]) ** 2 + min(cost[i - 1, j], cost[i, j - 1], cost[i - 1, j - 1])
    return cost[n, m]


@twin(driven_pendulum)
def driven_pendulum_arrays(torque, damping, dt):
    """No step can start before the last has ended, so only the state is an array."""
    angles = np.empty(len(torque))
    state = np.array([1.0, 0.0])
    for t in range(len(torque)):
        angle, speed = state
        acceleration = torque[t] - damping * speed - np.sin(angle)
        state = state + dt * np.array([speed + dt * acceleration, acceleration])
        angles[t] = state[0]
    return angles
