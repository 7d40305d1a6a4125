"""A problem is a scalar NumPy function in two spellings, with its inputs at each size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from benchmarks.kernels.kernel import Arguments

SPELLINGS = ("arrays", "loops")
SIZES = ("tiny", "full")


@dataclass(frozen=True)
class Problem:
    # Also the name of its C file, and of the function in that file.
    name: str
    arrays: Callable[..., float]
    loops: Callable[..., float]
    # Takes a random generator and the numbers of one size.
    make_inputs: Callable[..., Arguments]
    # Takes the arguments, and gives the lengths that the C function needs before them.
    extents: Callable[..., tuple[int, ...]]
    # The positions of the arguments that the gradient is taken for.
    wrt: tuple[int, ...]
    # A tiny size fills at least one block of the C's loops and leaves a remainder.
    tiny: tuple[int, ...]
    full: tuple[int, ...]

    def inputs(self, size: str) -> Arguments:
        """The same arguments every time, at one of `SIZES`."""
        return self.make_inputs(np.random.default_rng(0), *getattr(self, size))
