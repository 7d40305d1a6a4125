"""The training loop of examples/complex_training.py: against PyTorch, compiled, and without the cast cache.

pip install -e '.[benchmark]' && python -m benchmarks.modes
"""

from __future__ import annotations

import runpy
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import ssagraph as paddle
from benchmarks.timing import median_times
from ssagraph.paddle.dynamic.tape import Node

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "complex_training.py"))
ROUNDS = 7


def fresh(size: int):
    paddle.seed(0)
    return EXAMPLE["Model"](size), EXAMPLE["inputs"](size)


def dynamic(size: int, steps: int) -> Callable[[], list[float]]:
    model, inputs = fresh(size)
    return lambda: EXAMPLE["train"](model, *inputs, steps)


def without_cache(size: int, steps: int) -> Callable[[], list[float]]:
    uncached = mock.patch.object(Node, "promoted", lambda node, dtype: node.data.astype(dtype))
    return uncached(dynamic(size, steps))


def compiled(size: int, steps: int) -> Callable[[], list[float]]:
    model, inputs = fresh(size)
    paddle.to_static(model)
    return lambda: EXAMPLE["train"](model, *inputs, steps)


def pytorch(size: int, steps: int) -> Callable[[], list[float]]:
    model, inputs = fresh(size)
    theta0, theta1, A, B, C = (
        torch.tensor(x.numpy(), requires_grad=True) for x in (*model.parameters(), *inputs)
    )

    def train() -> list[float]:
        optimizer, losses = torch.optim.Adam([theta0, theta1], lr=0.01), []
        for _ in range(steps):
            # PyTorch does not promote in a matrix product. One cast a step is the least that it can do.
            promoted = A.to(torch.complex64)
            loss = torch.sum((theta0 + theta1 * 1j) @ ((promoted @ B) @ (promoted @ C))).real
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
        return losses

    return train


def seconds(loops: list[Callable[[], list[float]]]) -> list[float]:
    """A first round warms up, and shows that the loops agree."""
    first, *others = (loop() for loop in loops)
    for losses in others:
        np.testing.assert_allclose(losses, first, rtol=1e-3, atol=1e-3 * abs(first[0]))
    return median_times(loops, ROUNDS)


def main() -> None:
    print(
        "| size | steps | PyTorch | dynamic | against PyTorch | `to_static` | against dynamic | cache saves |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for size, steps in ((10, 1000), (300, 20)):
        peer, eager, static, uncached = seconds(
            [make(size, steps) for make in (pytorch, dynamic, compiled, without_cache)]
        )
        print(
            f"| {size}x{size} | {steps:,} | {peer:.3f} s | {eager:.3f} s | {peer / eager:.2f} "
            f"| {static:.3f} s | {eager / static:.2f} | {1 - eager / uncached:.1%} |"
        )


if __name__ == "__main__":
    main()
