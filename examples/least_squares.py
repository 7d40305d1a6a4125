"""Recovers the rates of a predator-prey model from noisy counts, with SciPy's `least_squares`.

python examples/least_squares.py

The Jacobian goes through a Runge-Kutta solver whose steps are chosen by the data. It has 80 rows and 6
columns, so `jacobian` takes forward mode and stores nothing.
"""

import numpy as np
from scipy.optimize import least_squares

import ssagraph as sg

NAMES = "prey growth", "predation", "predator death", "conversion", "prey at first", "predators at first"
TRUTH = np.array([1.1, 0.4, 0.9, 0.25, 5.0, 2.0])
TIMES = np.linspace(0.25, 10, 40)


def rates(state, theta):
    prey, predators = state
    return np.array([prey * (theta[0] - theta[1] * predators), predators * (theta[3] * prey - theta[2])])


def populations(theta):
    state, now = theta[4:].copy(), 0.0
    history = np.empty((len(TIMES), 2))
    for row, until in enumerate(TIMES):
        while now < until:
            k1 = rates(state, theta)
            step = min(until - now, 0.1 / (1 + np.abs(k1 / state).max()))
            k2 = rates(state + step / 2 * k1, theta)
            k3 = rates(state + step / 2 * k2, theta)
            k4 = rates(state + step * k3, theta)
            state += step / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            now += step
        history[row] = state
    return history


@sg.to_static
def residuals(theta, counts):
    return np.log(populations(theta) / counts).ravel()


def observe(random):
    return populations(TRUTH) * random.lognormal(0, 0.03, (len(TIMES), 2))


def fit(counts):
    guess = np.array([1.0, 0.5, 1.0, 0.3, *counts[0]])
    return least_squares(residuals, guess, jac=sg.jacobian(residuals), bounds=(0, np.inf), args=(counts,))


def main():
    result = fit(observe(np.random.default_rng(0)))
    print(f"{result.message} {result.njev} Jacobians.")
    for name, estimate, truth in zip(NAMES, result.x, TRUTH, strict=True):
        print(f"{name:20}{estimate:7.3f}   (true value {truth})")


if __name__ == "__main__":
    main()
