"""What the ops that run a routine of LAPACK have in common.

Such an op gives one vector: all its results end to end, and then a flag that says whether it failed. So it is
taped and recomputed like any array, and a failure is an ordinary check, which is raised even if nothing
uses the results.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Arg, Array, Data, Operand, Operation, Shape, Size, Span, Type, type_of
from ssagraph.support import forks

from . import elementwise as ew
from . import sizes
from .checks import ensure
from .definition import CALL, Op, Pullback, require, require_ints
from .matrices import any_of
from .shapes import reshape
from .slicing import slice_


class RoutineOperation(Operation):
    kind: Routine
    # The matrices, and then any scalars.
    arrays = Arg[tuple[Operand, ...]](0)
    result_shapes = Arg[tuple[Shape, ...]](1)


class Routine(Op):
    """The first operand has the dtype of the results. Each `pullback` is written with ops."""

    operation_class = RoutineOperation
    price = CALL
    # The message of the `LinAlgError`.
    failure = "the routine did not converge"
    # The positions of the results that are real even for complex operands.
    real_results: tuple[int, ...] = ()

    def shapes(self, *operands: Any, **attrs: Any) -> list[Shape]:
        raise NotImplementedError

    def compute(self, *arrays: Any, **attrs: Any) -> Any:
        """The results as a sequence, by NumPy or SciPy."""
        raise NotImplementedError

    def gufunc(self, **attrs: Any) -> str | None:
        """The name of the loop in `numpy.linalg` that takes the same operands and gives the same results."""
        return None

    def pullback(self, *args: Any, **attrs: Any) -> list[Operand | None]:
        """Called as `pullback(cotangents, results, *operands, **attrs)`. Gives a cotangent per operand."""
        raise NotImplementedError

    def checked(self, *operands: Operand, **attrs: object) -> list[Operand]:
        """The results. A failure raises `LinAlgError`."""
        packed, shapes = self._apply(operands, attrs)
        failed = slice_(packed, (sizes.minus(type_of(packed).shape[0], 1),))
        ensure(ew.equal(failed, 0), np.linalg.LinAlgError, self.failure)
        return self._unpack(packed, shapes)

    def unchecked(self, *operands: Operand, **attrs: object) -> list[Operand]:
        """The results, which are NaN for a matrix that fails."""
        return self._unpack(*self._apply(operands, attrs))

    def infer(
        self, operands: tuple[Operand, ...], shapes: Sequence[Shape], length: Size, **attrs: object
    ) -> Type:
        require_ints(length, *(size for shape in shapes for size in shape))
        require(type_of(operands[0]).dtype.char in "fdFD", "LAPACK has no such dtype")
        return Type(type_of(operands[0]).dtype, (length,))

    def run(
        self, operands: tuple[Array, ...], shapes: Sequence[tuple[int, ...]], length: int, **attrs: object
    ) -> Any:
        packed, start, results = np.zeros(length, operands[0].dtype), 0, []
        for shape in shapes:
            results.append(packed[start : start + math.prod(shape)].reshape(shape))
            start += results[-1].size
        if not self._fill(results, operands, attrs):
            packed[-1] = 1
            # A matrix that fails spoils no other of its stack.
            for item in np.ndindex(operands[0].shape[:-2]) if operands[0].ndim > 2 else ():
                alone = [x[item] if np.ndim(x) else x for x in operands]
                self._fill([result[*item, ...] for result in results], alone, attrs)
        return packed

    def _fill(self, results: list[Array], operands: Sequence[Data], attrs: dict[str, object]) -> bool:
        """Compute the results, or else make them NaN. Returns whether that succeeded."""
        try:
            values, succeeded = self.compute(*operands, **attrs), True
        except np.linalg.LinAlgError:
            values, succeeded = [np.nan] * len(results), False
        for result, value in zip(results, values, strict=True):
            result[...] = value
        return succeeded

    def vjp(
        self,
        back: Pullback,
        g: Operand,
        operands: tuple[Operand, ...],
        shapes: Sequence[Shape],
        length: Size,
        **attrs: object,
    ) -> None:
        shapes = back.value(shapes)
        gs, results = self._unpack(g, shapes), self._unpack(back.result, shapes)
        cotangents = self.pullback(gs, results, *back.value(operands), **attrs)
        for x, cotangent in zip(operands, cotangents, strict=True):
            if cotangent is not None:
                back.add(x, cotangent)

    def _apply(
        self, operands: tuple[Operand, ...], attrs: dict[str, object]
    ) -> tuple[Operand, tuple[Shape, ...]]:
        shapes, length = tuple(self.shapes(*operands, **attrs)), 1
        for shape in shapes:
            length = sizes.plus(length, sizes.product(shape))
        return self(operands, shapes, length, **attrs), shapes

    def _unpack(self, packed: Operand, shapes: Sequence[Shape]) -> list[Operand]:
        results, start = [], 0
        for position, shape in enumerate(shapes):
            count = sizes.product(shape)
            part = reshape(slice_(packed, (Span(start, count),)), shape)
            results.append(ew.real_part(part) if position in self.real_results else part)
            start = sizes.plus(start, count)
        return results


def refuse_where(mask: Operand, cause: str) -> None:
    """For a derivative that exists for some data only: a run that meets other data is refused."""
    ensure(ew.logical_not(any_of(mask)), CompileError, cause)


def scipy_linalg() -> ModuleType:
    """SciPy is no dependency. Only the rules for its own functions make the ops that need it."""
    return forks.import_module("scipy.linalg")
