"""Ops whose value is a composition of others, but whose derivative is not that of the composition.

The chain rule through `1 / (1 + exp(-x))` overflows where the slope of `expit` is an ordinary number. So such
a function stays one op while derivatives are taken. The `lower` pass then puts its composition in its place,
which fuses and vectorises like any other code.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.ir import DType, Operand, building, type_of

from .definition import TRANSCENDENTAL, Op
from .elementwise import common_dtype
from .pointwise import DTypes, Pointwise, cast
from .shapes import broadcast


class Composite(Op):
    def expand(self, *args: Any, **attrs: Any) -> Operand:
        """The result, by ops that are not composite."""
        raise NotImplementedError

    def evaluate(self, *args: object, **attrs: object) -> Any:
        """Run the composition on arrays. What overflows inside it is no concern of the caller's."""
        with building(None), np.errstate(all="ignore"):
            return self.expand(*args, **attrs)


class Formula(Pointwise, Composite):
    """An elementwise composite, whose operands and result have one inexact dtype."""

    def __init__(self, name: str, formula: Callable[..., Operand], *, price: int = TRANSCENDENTAL) -> None:
        super().__init__(name, self.evaluate, _common_loop)
        self._formula = formula
        self.price = price

    def expand(self, *operands: Operand) -> Operand:
        type_ = self.infer(*operands)
        to = type_.element
        result = self._formula(*[x if type_of(x).element == to else cast(x, to=to) for x in operands])
        return result if type_of(result).shape == type_.shape else broadcast(result, type_.shape)


def _common_loop(*dtypes: DType | type) -> DTypes:
    return (common_dtype(*dtypes, float),) * (len(dtypes) + 1)
