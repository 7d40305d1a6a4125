"""Peak memory of gradients: an in-place factorisation, and a long wave simulation under `memory_limit`.

python benchmarks/memory.py [--backend interpreter]

Each run has a process of its own. Its figure is how far the resident memory rises during one call of a
program that is compiled already. Linux only.
"""

from __future__ import annotations

import argparse
import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import ssagraph as sg

MB = 10**6
LIMIT = 100 * MB


def factorise(a):
    for k in range(len(a)):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return np.sum(a * a)


def wave(speed, u, steps):
    before = u.copy()
    for _ in range(steps):
        curvature = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        before[1:-1, 1:-1] = 2 * u[1:-1, 1:-1] - before[1:-1, 1:-1] + speed[1:-1, 1:-1] * curvature
        u, before = before, u
    return np.sum(u * u)


def matrix() -> tuple[Any, ...]:
    return (np.random.default_rng(0).uniform(-1, 1, (700, 700)) + 700 * np.eye(700),)


def medium() -> tuple[Any, ...]:
    x, y = np.ogrid[-1:1:200j, -1:1:200j]
    return 0.2 + 0.05 * np.sin(3 * x + y), np.exp(-50 * (x * x + y * y)), 4000


RUNS: dict[str, tuple[Callable[..., Any], Callable[[], tuple[Any, ...]], Callable[[Any], Any]]] = {
    "LU 700x700, forward": (factorise, matrix, lambda f: f),
    "LU 700x700, gradient": (factorise, matrix, sg.grad),
    "wave, gradient": (wave, medium, sg.grad),
    "wave, gradient in 100 MB": (wave, medium, lambda f: sg.grad(f, memory_limit=LIMIT)),
}


class Figures(NamedTuple):
    peak: int
    seconds: float
    result: Any


def resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(name: str, backend: str) -> Figures:
    function, make_args, transform = RUNS[name]
    compiled, args = transform(sg.to_static(function, backend=backend)), make_args()
    # A run could leave memory behind for the next, so the program is compiled without one.
    compiled._specialise(args, {})[0].executable  # noqa: B018
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    before = resident("VmRSS")
    result = compiled(*args)
    peak = resident("VmHWM") - before
    times = []
    for _ in range(3):
        args, start = make_args(), time.perf_counter()
        compiled(*args)
        times.append(time.perf_counter() - start)
    return Figures(peak, min(times), result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backend", default="native")
    backend, figures = parser.parse_args().backend, []
    print(f"{'':28}{'peak MB':>10}{'seconds':>10}")
    for name in RUNS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            figures.append(pool.submit(measure, name, backend).result())
        print(f"{name:28}{figures[-1].peak / MB:10.1f}{figures[-1].seconds:10.3f}", flush=True)
    forward, gradient, taped, limited = figures
    error = np.abs(limited.result - taped.result).max() / np.abs(taped.result).max()
    print(
        f"\nThe gradient of LU takes {(gradient.peak - forward.peak) / MB:.1f} MB more than its forward run."
    )
    print(f"Under the limit, the wave takes {limited.seconds / taped.seconds:.2f} times as long,", end=" ")
    print(f"and its gradient differs by {error:.0e} of the largest element.")


if __name__ == "__main__":
    main()
