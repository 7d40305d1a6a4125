"""A twin is a kernel in another spelling: it takes the same arguments and gives the same results."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from benchmarks.kernels.kernel import Kernel


@dataclass(frozen=True)
class Twin:
    original: Kernel
    function: Callable[..., Any]

    @property
    def kernel(self) -> Kernel:
        return replace(self.original, function=self.function)


def twin(original: Kernel) -> Callable[[Callable[..., Any]], Twin]:
    """A decorator that turns a function into a `Twin` of `original`."""
    return lambda function: Twin(original, function)
