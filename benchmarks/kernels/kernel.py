"""A kernel is a plain NumPy function, with its inputs at each size and a loss to differentiate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Arguments = tuple[Any, ...]


@dataclass(frozen=True)
class Kernel:
    function: Callable[..., Any]
    # Takes a random generator and the numbers of one size.
    make_inputs: Callable[..., Arguments]
    tiny: tuple[int, ...]
    small: tuple[int, ...]
    large: tuple[int, ...]
    # The positions of the arguments that it writes, and of those that the gradient is taken for.
    writes: tuple[int, ...] = ()
    wrt: tuple[int, ...] = ()
    # Whether plain NumPy spends its time in operations on large arrays, rather than in Python.
    on_arrays: bool = False

    @property
    def name(self) -> str:
        return self.function.__name__

    def inputs(self, size: str) -> Arguments:
        """The same arguments every time, at the size "tiny", "small" or "large"."""
        return self.make_inputs(np.random.default_rng(0), *getattr(self, size))

    def fresh(self, arguments: Arguments) -> Arguments:
        """The arguments for one more call: copies of those that it writes."""
        return tuple(x.copy() if position in self.writes else x for position, x in enumerate(arguments))

    def outputs(self, result: Any, arguments: Arguments) -> Arguments:
        """All that a call produced: what it returned, and then the arguments that it wrote."""
        returned = () if result is None else result if isinstance(result, tuple) else (result,)
        return (*returned, *[arguments[position] for position in self.writes])

    def loss(self, *arguments: Any) -> Any:
        return misfit(self.outputs(self.function(*arguments), arguments))


def misfit(outputs: Sequence[Any]) -> Any:
    """Least squares against a constant, for NumPy's arrays and JAX's.

    A plain sum would let a gradient skip the forward run of a linear kernel, and a sum of squares is
    constant for a rotation.
    """
    total = 0.0
    for output in outputs:
        residual = output - 0.5
        squares = residual.real**2 + residual.imag**2 if residual.dtype.kind == "c" else residual**2
        total = total + squares.sum()
    return total


def kernel(make_inputs: Callable[..., Arguments], **fields: Any) -> Callable[[Callable[..., Any]], Kernel]:
    """A decorator that turns a function into a `Kernel`."""
    return lambda function: Kernel(function, make_inputs, **fields)
