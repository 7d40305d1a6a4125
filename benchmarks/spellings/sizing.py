"""The two contestants: ssagraph with sizes that are constants, and with sizes that are open."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import ssagraph as sg
from benchmarks.kernels.kernel import Kernel

SIZINGS = ("fixed", "open")


def compiled(kernel: Kernel, mode: str, sizing: str) -> Callable[..., Any]:
    """The kernel or its gradient. Its sizes are opened as a user's are: by meeting three others first."""
    function = sg.to_static(kernel.function) if mode == "forward" else sg.grad(kernel.loss, kernel.wrt)
    if sizing == "open":
        # Even steps keep the width of a window odd.
        for step in (2, 4, 6):
            function.program(*kernel.make_inputs(np.random.default_rng(0), *[n + step for n in kernel.tiny]))
    return function
