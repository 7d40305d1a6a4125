"""Applies the partial derivatives of an elementwise op to a cotangent or a tangent."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

from ssagraph.ir import Operand, same, type_of

from .definition import Pullback
from .elementwise import (
    beaten,
    conjugate,
    is_complex,
    negative,
    scale,
    where,
)
from .formulas import scale_by_ratio

# Takes the operands and the result. Gives the partial derivative, or a tuple of its factors, which meet the
# cotangent one by one: so a partial that is out of range does no harm if its factors are all large or all
# small. Beside a number, a factor may be:
# - a `Ratio`;
# - a boolean mask, which unlike a factor of zero also stops infinities;
# - a function that is linear over the real numbers, and its own transpose, such as `conjugate`.
Factor: TypeAlias = "Operand | Ratio | Callable[[Operand], Operand]"
Factors: TypeAlias = "Factor | tuple[Factor, ...]"
Partial: TypeAlias = Callable[..., Factors]


@dataclass(frozen=True, eq=False)
class Ratio:
    """The factor `top / bottom`, which need not be in range itself."""

    top: Operand
    bottom: Operand


class Partials:
    """The derivative of an elementwise op: a partial per operand, or None where it is zero."""

    def __init__(self, *partials: Partial | None) -> None:
        self._partials = partials

    def vjp(self, back: Pullback, g: Operand, operands: tuple[Operand, ...]) -> None:
        for position, (x, partial) in enumerate(zip(operands, self._partials, strict=True)):
            if partial is not None and back.wants(x):
                back.add(x, self.pull(position, g, back.value(operands), back.result))

    def pull(self, position: int, g: Operand, operands: tuple[Operand, ...], result: Operand) -> Operand:
        """What the cotangent `g` passes on to one operand."""
        # A complex gradient is dL/dRe + i dL/dIm, hence the conjugate.
        return reduce(_chain, map(_conjugated, self._factors(position, operands, result)), g)

    def push(
        self, position: int, t: Operand, operands: tuple[Operand, ...], result: Operand
    ) -> Operand | None:
        factors = self._factors(position, operands, result)
        if factors[0] is False:
            return None
        # The reverse of the cotangent's order, but for the masks, which have to meet the tangent first.
        return reduce(_chain, sorted(factors, key=_is_mask)[::-1], t)

    def _factors(self, position: int, operands: tuple[Operand, ...], result: Operand) -> tuple[Factor, ...]:
        partial = self._partials[position]
        factors = partial(*operands, result) if partial else False
        return factors if isinstance(factors, tuple) else (factors,)


class Scaling(Partials):
    """Of an op whose first operand, if zero, beats the others. It then beats their derivatives too."""

    def pull(self, position: int, g: Operand, operands: tuple[Operand, ...], result: Operand) -> Operand:
        return super().pull(position, beaten(g, by=operands[0]) if position else g, operands, result)

    def push(
        self, position: int, t: Operand, operands: tuple[Operand, ...], result: Operand
    ) -> Operand | None:
        return super().push(position, beaten(t, by=operands[0]) if position else t, operands, result)


class Division(Partials):
    """A divisor that has overflowed leaves a quotient of zero, which its infinite tangent does not move."""

    def push(
        self, position: int, t: Operand, operands: tuple[Operand, ...], result: Operand
    ) -> Operand | None:
        is_divisor = position == len(operands) - 1
        return super().push(position, beaten(t, by=result) if is_divisor else t, operands, result)


def _is_mask(factor: Factor) -> bool:
    return not (callable(factor) or isinstance(factor, Ratio)) and type_of(factor).dtype == bool


def _conjugated(factor: Factor) -> Factor:
    if isinstance(factor, Ratio):
        return Ratio(_conjugated(factor.top), _conjugated(factor.bottom))
    return conjugate(factor) if not callable(factor) and is_complex(factor) else factor


def _chain(g: Operand, factor: Factor) -> Operand:
    if isinstance(factor, Ratio):
        return scale_by_ratio(g, factor.top, factor.bottom)
    if callable(factor):
        return factor(g)
    if _is_mask(factor):
        return where(factor, g, 0)
    if same(factor, 1):
        return g
    return negative(g) if same(factor, -1) else scale(g, factor)
