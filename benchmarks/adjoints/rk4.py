"""The misfit of an ensemble of Lorenz systems after steps of the classical Runge-Kutta method."""

import numpy as np

from benchmarks.adjoints.problem import Problem


def make_inputs(rng, members, steps):
    start, target = 5 * rng.normal(size=(2, 3, members))
    return start, np.array([10, 28, 8 / 3]), target, 0.005, steps


def lorenz(x, y, z, parameters):
    sigma, rho, beta = parameters
    return sigma * (y - x), x * (rho - z) - y, x * y - beta * z


def tendency(state, parameters):
    return np.stack(lorenz(state[0], state[1], state[2], parameters))


def arrays(start, parameters, target, dt, steps):
    state = start
    for _ in range(steps):
        k1 = tendency(state, parameters)
        k2 = tendency(state + dt / 2 * k1, parameters)
        k3 = tendency(state + dt / 2 * k2, parameters)
        k4 = tendency(state + dt * k3, parameters)
        state = state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return ((state - target) ** 2).sum()


def loops(start, parameters, target, dt, steps):
    total = 0.0
    for i in range(start.shape[1]):
        x, y, z = start[0, i], start[1, i], start[2, i]
        for _ in range(steps):
            x1, y1, z1 = lorenz(x, y, z, parameters)
            x2, y2, z2 = lorenz(x + dt / 2 * x1, y + dt / 2 * y1, z + dt / 2 * z1, parameters)
            x3, y3, z3 = lorenz(x + dt / 2 * x2, y + dt / 2 * y2, z + dt / 2 * z2, parameters)
            x4, y4, z4 = lorenz(x + dt * x3, y + dt * y3, z + dt * z3, parameters)
            x += dt / 6 * (x1 + 2 * x2 + 2 * x3 + x4)
            y += dt / 6 * (y1 + 2 * y2 + 2 * y3 + y4)
            z += dt / 6 * (z1 + 2 * z2 + 2 * z3 + z4)
        total += (x - target[0, i]) ** 2 + (y - target[1, i]) ** 2 + (z - target[2, i]) ** 2
    return total


PROBLEM = Problem(
    "rk4",
    arrays,
    loops,
    make_inputs,
    extents=lambda start, *others: (start.shape[1],),
    wrt=(0, 1),
    tiny=(35, 4),
    full=(4_000, 200),
)
