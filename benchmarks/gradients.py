"""A native gradient's time over its function's, at one size and at ten times the work. The target is 5.

python -m benchmarks.gradients [NAME ...]
"""

from __future__ import annotations

import sys
from dataclasses import replace

import numpy as np

import ssagraph as sg
from benchmarks.agreement import require_numpy_outputs, require_slopes
from benchmarks.kernels import KERNELS
from benchmarks.kernels.kernel import Kernel, kernel
from benchmarks.timing import median_times

ROUNDS = 9
TARGET = 5

# These values keep a recurrence near 1, where it neither grows nor underflows.
on_series = kernel(
    lambda rng, n: (rng.uniform(1.2, 2, n),),
    tiny=(6,),
    small=(100_000,),
    large=(1_000_000,),
    writes=(0,),
    wrt=(0,),
)


@on_series
def recurrence(x):
    for i in range(1, len(x)):
        x[i] = np.sin(x[i - 1]) * x[i]


@on_series
def branching_recurrence(x):
    for i in range(1, len(x)):
        if x[i - 1] < x[i]:
            x[i] = np.sin(x[i - 1]) * x[i]
        else:
            x[i] = np.sin(x[i]) * x[i - 1]


@kernel(
    lambda rng, n, steps: (rng.random((n, n)), 0.1, steps),
    tiny=(5, 2),
    small=(200, 50),
    large=(632, 50),
    writes=(0,),
    wrt=(0, 1),
)
def reaction_diffusion(u, dt, steps):
    for _ in range(steps):
        centre = u[1:-1, 1:-1]
        laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * centre
        u[1:-1, 1:-1] = centre + dt * (laplacian + centre * (1 - centre**2))


CASES = {
    case.name: case
    for case in (
        recurrence,
        branching_recurrence,
        reaction_diffusion,
        replace(KERNELS["lu"], small=(250,), large=(539,)),
        replace(KERNELS["spmv"], small=(10_000, 32), large=(100_000, 32)),
        replace(KERNELS["time_warping"], small=(300,), large=(950,)),
    )
}


def seconds(case: Kernel, size: str) -> list[float]:
    """Of the loss and of its gradient, once both are checked."""
    arguments = case.inputs(size)
    loss = sg.to_static(case.loss, backend="native")
    gradient = sg.grad(loss, case.wrt)
    require_numpy_outputs(case, sg.to_static(case.function, backend="native"), arguments)
    require_slopes(case, loss, gradient(*arguments), arguments)
    return median_times([loss, gradient], ROUNDS, lambda: case.fresh(arguments))


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in CASES]:
        sys.exit(f"There is no {unknown[0]}. Choose from {', '.join(CASES)}.")
    print(
        f"| function | forward | gradient | ratio | forward, 10n | gradient, 10n | ratio | at most {TARGET} |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    for name in names or CASES:
        times = [seconds(CASES[name], size) for size in ("small", "large")]
        cells = " | ".join(
            f"{forward * 1e3:.2f} ms | {backward * 1e3:.2f} ms | {backward / forward:.1f}"
            for forward, backward in times
        )
        met = all(backward <= TARGET * forward for forward, backward in times)
        print(f"| `{name}` | {cells} | {'yes' if met else '**no**'} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
