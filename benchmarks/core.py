"""Native code against NumPy, and gradients against their forward run, as ratios taken in one run.

python -m benchmarks.core
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

import ssagraph as sg
from benchmarks.agreement import require_numpy_outputs, require_slopes
from benchmarks.kernels.kernel import Arguments, Kernel, kernel
from benchmarks.timing import median_times

ROUNDS = 9


@kernel(
    lambda rng, n, steps: (rng.normal(size=(n, n)), 0.1, steps),
    tiny=(5, 2),
    small=(200, 100),
    large=(632, 100),
    writes=(0,),
    wrt=(0, 1),
)
def diffuse(u, rate, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] += rate * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
    return np.sum(u**2)


@kernel(
    lambda rng, n: (rng.normal(size=(n, n)),), tiny=(4,), small=(300,), large=(949,), writes=(0,), wrt=(0,)
)
def scalar_sweep(a):
    for i in range(1, a.shape[0]):
        for j in range(1, a.shape[1]):
            a[i, j] = np.tanh(a[i - 1, j] * a[i, j - 1]) + 0.5 * a[i, j]
    return a.sum()


# A kernel, its size in words, and that size's name.
CASES = [
    (diffuse, "200x200, 100 steps", "small"),
    (replace(diffuse, large=(200, 1000)), "200x200, 1,000 steps", "large"),
    (diffuse, "632x632, 100 steps", "large"),
    (scalar_sweep, "300x300", "small"),
    (scalar_sweep, "949x949", "large"),
]


def seconds(case: Kernel, arguments: Arguments) -> list[float]:
    """Of plain NumPy, native code and the gradient, once they are checked."""
    native = sg.to_static(case.function, backend="native")
    gradient = sg.grad(native, case.wrt)
    require_numpy_outputs(case, native, arguments)
    require_slopes(case, native, gradient(*arguments), arguments)
    return median_times([case.function, native, gradient], ROUNDS, lambda: case.fresh(arguments))


def main() -> None:
    print("| function | size | NumPy | native | speed-up | gradient | gradient / native |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for case, words, size in CASES:
        plain, forward, backward = seconds(case, case.inputs(size))
        print(
            f"| `{case.name}` | {words} | {plain * 1e3:.1f} ms | {forward * 1e3:.2f} ms "
            f"| {plain / forward:.1f} | {backward * 1e3:.2f} ms | {backward / forward:.1f} |"
        )


if __name__ == "__main__":
    main()
