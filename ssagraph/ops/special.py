"""How the elementwise functions of `scipy.special` run, and how their partial derivatives are applied."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.ir import INT, Data, DType, Operand, Type, type_of
from ssagraph.support import forks

from .chain_rule import Factor, Partial, Partials
from .definition import TRANSCENDENTAL, Kernel, Op, Pullback, require
from .pointwise import astype

SPECIAL: dict[str, Special] = {}
OF_MATH: dict[str, Special] = {}
SLOPES: dict[str, Special] = {}


class Special(Op):
    """Its operands are scalars or have one shape, and the result has their common dtype."""

    is_elementwise = True
    price = TRANSCENDENTAL
    # Under `scipy.special.errstate`.
    may_fail = True
    module, table = "special", SPECIAL

    def __init__(self, function: str, *partials: Partial) -> None:
        super().__init__(f"{self.module}.{function}")
        self._function = function
        self.derivative: Partials = _InDoublePrecision(self, *partials)
        self.arity = len(partials)
        # The same function of real numbers, in operations that fuse.
        self.on_reals: Callable[..., Operand] | None = None
        self.table[function] = self

    def infer(self, *operands: Operand) -> Type:
        types = [type_of(x) for x in operands]
        shapes = {type_.shape for type_ in types} - {()}
        require(len(types) == self.arity and len(shapes) <= 1, "the operands do not fit")
        return Type(_common_dtype(operands), shapes.pop() if shapes else ())

    def run(self, *operands: Data) -> Data:
        function = getattr(forks.import_module("scipy.special"), self._function)
        return np.asarray(function(*operands), _common_dtype(operands))[()]

    def simplify(self, *operands: Operand) -> Operand | None:
        are_real = all(type_of(x).dtype.kind == "f" and not type_of(x).weak for x in operands)
        return self.on_reals(*operands) if self.on_reals and are_real else None

    def vjp(self, back: Pullback, g: Operand, *operands: Operand) -> None:
        self.derivative.vjp(back, g, operands)


class OfMath(Special):
    """The function of a float in Python's `math`, which raises where SciPy's does not."""

    module, table = "math", OF_MATH

    def __init__(self, function: str, slope: Partial) -> None:
        super().__init__(function, slope)
        self._kernel = np.vectorize(getattr(math, function), [float])

    def run(self, *operands: Data) -> Any:
        return self._kernel(*operands).astype(_common_dtype(operands))[()]


class Slope(Special):
    """A function that only derivatives need, given as a kernel for arrays in double precision."""

    module, table = "slope", SLOPES

    def __init__(self, kernel: Kernel, *partials: Partial) -> None:
        super().__init__(kernel.__name__, *partials)
        self._kernel = kernel

    def run(self, *operands: Data) -> Data:
        with np.errstate(all="ignore"):
            result = self._kernel(*[x if type(x) is int else np.asarray(x) for x in operands])
        return np.asarray(result, _common_dtype(operands))[()]


class _InDoublePrecision(Partials):
    """SciPy computes in double precision anyway, and there a partial has digits and range to spare."""

    def __init__(self, op: Special, *partials: Partial) -> None:
        super().__init__(*partials)
        self._op = op

    def _factors(self, position: int, operands: tuple[Operand, ...], result: Operand) -> tuple[Factor, ...]:
        if type_of(result).dtype not in (np.float64, np.complex128):
            operands = tuple(map(_widened, operands))
            result = self._op(*operands)
        return super()._factors(position, operands, result)


def _widened(x: Operand) -> Operand:
    return x if type_of(x) == INT else astype(x, np.promote_types(type_of(x).dtype, np.float64))


def _common_dtype(operands: tuple[Operand, ...]) -> DType:
    return np.result_type(*[type_of(x).scalar(0) for x in operands], 0.0)
