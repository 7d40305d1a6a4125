"""`vmap` of a time loop against a Python loop of compiled calls.

python -m benchmarks.batches
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ssagraph as sg
from benchmarks.agreement import require_agreement
from benchmarks.timing import median_times

ROUNDS, ITEMS, STEPS = 9, 4096, 1000
WEIGHTS = np.random.default_rng(0).normal(size=(32, 32)) / 8


def pendulum(forces, damping):
    state = np.array([1.0, 0.0])
    for force in forces:
        state = state + 0.01 * np.array([state[1], force - np.sin(state[0]) - damping * state[1]])
    return state[0]


def kepler(anomalies, eccentricity):
    total = 0.0
    for mean in anomalies:
        angle = mean
        while abs(error := angle - eccentricity * np.sin(angle) - mean) > 1e-10:
            angle -= error / (1 - eccentricity * np.cos(angle))
        total += angle
    return total


def network(inputs, gain):
    state = np.zeros(len(WEIGHTS))
    for value in inputs:
        state = np.tanh(WEIGHTS @ state + gain * value)
    return state.sum()


def pendulum_gradient(forces, damping):
    return sg.grad(pendulum, 1)(forces, damping)


CASES = (pendulum, pendulum_gradient, kepler, network)


def variants(function: Callable[..., Any], items: int, backend: str = "native") -> list[Callable[[], Any]]:
    """A loop of calls, and `vmap`."""
    rng = np.random.default_rng(0)
    series, parameters = rng.random((items, STEPS)), rng.uniform(0.1, 0.5, items)
    one, batched = (sg.to_static(f, backend=backend) for f in (function, sg.vmap(function)))
    return [lambda: np.array(list(map(one, series, parameters))), partial(batched, series, parameters)]


def main() -> None:
    print("| function | loop of calls | `vmap` | ratio |\n|---|--:|--:|--:|")
    for function in CASES:
        looped, batched = variants(function, ITEMS)
        require_agreement([batched()], [looped()])
        slow, fast = median_times([looped, batched], ROUNDS)
        print(f"| `{function.__name__}` | {slow * 1e3:.1f} ms | {fast * 1e3:.1f} ms | {slow / fast:.1f} |")


if __name__ == "__main__":
    main()
