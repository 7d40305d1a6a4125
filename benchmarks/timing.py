"""Wall-clock timing for the benchmarks."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def age_allocator() -> None:
    """Frees a large block, as any long-running process has.

    Until one is freed, glibc hands temporaries back to the system at once. Faulting them in again can make
    NumPy four times as slow, so its time would depend on what ran before.
    """
    np.empty(30 << 20, np.uint8)


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """The seconds that a call takes, and its result."""
    began = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - began, result


def median_times(
    functions: Sequence[Callable[..., Any]], rounds: int, make_arguments: Callable[[], Sequence[Any]] = tuple
) -> list[float]:
    """The functions take turns, so that a busy moment hits them all alike. Warm them up first."""
    age_allocator()
    table = [[timed(function, *make_arguments())[0] for function in functions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*table, strict=True)]


def sample_times(
    function: Callable[..., Any], make_arguments: Callable[[], Sequence[Any]], budget: float
) -> list[float]:
    """Times calls for `budget` seconds. It makes at least three, unless they take five times as long."""
    age_allocator()
    began = time.perf_counter()
    times: list[float] = []
    while not times or time.perf_counter() - began < (budget if len(times) >= 3 else 5 * budget):
        times.append(timed(function, *make_arguments())[0])
    return times
