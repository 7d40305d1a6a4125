"""Native code against NumPy, and gradients against their forward run, as ratios taken in one run.

python benchmarks/core.py
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import ssagraph as sg

ROUNDS = 9


def diffuse(u, rate, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] += rate * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    return np.sum(u**2)


def scalar_sweep(a):
    for i in range(1, a.shape[0]):
        for j in range(1, a.shape[1]):
            a[i, j] = np.tanh(a[i - 1, j] * a[i, j - 1]) + 0.5 * a[i, j]
    return a.sum()


# A function, its size in words, its first argument's shape, its other arguments, and `argnums`.
CASES = [
    (diffuse, "200x200, 100 steps", (200, 200), (0.1, 100), (0, 1)),
    (diffuse, "200x200, 1,000 steps", (200, 200), (0.1, 1000), (0, 1)),
    (diffuse, "632x632, 100 steps", (632, 632), (0.1, 100), (0, 1)),
    (scalar_sweep, "300x300", (300, 300), (), (0,)),
    (scalar_sweep, "949x949", (949, 949), (), (0,)),
]


def median_times(
    functions: list[Callable[..., Any]], start: np.ndarray, rest: tuple[Any, ...]
) -> list[float]:
    """The functions take turns, so that a busy moment hits them all alike. The first round only warms up."""
    times: list[list[float]] = [[] for _ in functions]
    for _ in range(ROUNDS + 1):
        for function, taken in zip(functions, times, strict=True):
            array = start.copy()
            began = time.perf_counter()
            function(array, *rest)
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken[1:]) for taken in times]


def require_agreement(
    plain: Callable[..., Any], native: Any, gradient: Any, start: np.ndarray, rest: Any
) -> None:
    expected, actual = start.copy(), start.copy()
    np.testing.assert_allclose(native(actual, *rest), plain(expected, *rest), rtol=1e-9)
    np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-9)
    direction, step = np.random.default_rng(1).normal(size=start.shape), 1e-7
    slope = (native(start + step * direction, *rest) - native(start - step * direction, *rest)) / (2 * step)
    np.testing.assert_allclose(np.vdot(gradient(start, *rest)[0], direction), slope, rtol=1e-3)


def main() -> None:
    print("| function | size | NumPy | native | speed-up | gradient | gradient / native |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for function, size, shape, rest, argnums in CASES:
        start = np.random.default_rng(0).normal(size=shape)
        native = sg.to_static(function, backend="native")
        gradient = sg.grad(native, argnums)
        require_agreement(function, native, gradient, start, rest)
        plain, forward, backward = median_times([function, native, gradient], start, rest)
        print(
            f"| `{function.__name__}` | {size} | {plain * 1e3:.1f} ms | {forward * 1e3:.2f} ms "
            f"| {plain / forward:.1f} | {backward * 1e3:.2f} ms | {backward / forward:.1f} |"
        )


if __name__ == "__main__":
    main()
