"""Loops whose steps take no time in Python, however long the array: compiled, against plain Python.

python -m benchmarks.small_steps
"""

from __future__ import annotations

import heapq
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import ssagraph as sg
from benchmarks.agreement import require_agreement
from benchmarks.timing import median_times

ROUNDS, SIZES = 9, (10_000, 100_000)


def stack(x, y):
    items, total = [], 0.0
    for value in x:
        items.append(value)
    while items:
        total = 0.5 * total + items.pop() * y[len(items)]
    return total


def heap(x, y):
    items, total = [], 0.0
    for value in x:
        heapq.heappush(items, value)
    for weight in y:
        total += heapq.heappop(items) * weight
    return total


def merge(x, y):
    total = 0.0
    while len(x) and len(y):
        total += x[0] * y[0]
        if x[0] < y[0]:
            x = x[1:]
        else:
            y = y[1:]
    return total


def choice(x, y):
    total = 0.0
    for i in range(1, len(x)):
        larger = x if x[i] > y[i] else y
        total += larger[i] * larger[i - 1]
    return total


CASES = (stack, heap, merge, choice)


def variants(function: Callable[..., Any], size: int, backend: str = "native") -> list[Callable[[], Any]]:
    """Plain Python, the compiled function, and its gradient."""
    x, y = np.sort(np.random.default_rng(0).random((2, size)))
    compiled = [sg.to_static(f, backend=backend) for f in (function, sg.grad(function))]
    return [partial(f, x, y) for f in (function, *compiled)]


def main() -> None:
    print("| function | items | Python | compiled | gradient |\n|---|--:|--:|--:|--:|")
    for function in CASES:
        for size in SIZES:
            calls = variants(function, size)
            expected, found, _ = (call() for call in calls)
            require_agreement([found], [expected])
            cells = " | ".join(f"{seconds * 1e3:.2f} ms" for seconds in median_times(calls, ROUNDS))
            print(f"| `{function.__name__}` | {size:,} | {cells} |")


if __name__ == "__main__":
    main()
