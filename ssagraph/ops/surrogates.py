"""Ops that steer one differentiation, and change no value.

A pass puts them into a region just before it is differentiated. They fold away when that region is emitted,
so the next derivative sees the plain values. A `straight_through`, by contrast, steers every order.
"""

from __future__ import annotations

from ssagraph.ir import Operand, Type, Value, current_builder, type_of

from . import elementwise as ew
from .definition import Op, Pullback
from .markers import Marker
from .pointwise import conformed
from .routines import refuse_where


class _ByProxy:
    def vjp(self, back: Pullback, g: Operand, operands: tuple[Operand, ...]) -> None:
        back.add(operands[1], g)

    def push(self, position: int, t: Operand, operands: tuple[Operand, ...], result: Operand) -> Operand:
        return t if position else None


class Surrogate(Marker):
    """`surrogate(x, proxy)` has the value of `x` and the derivative of `proxy`."""

    merges = True
    derivative = _ByProxy()

    def simplify(self, x: Operand, proxy: Operand) -> Operand:
        return x

    def vjp(self, back: Pullback, g: Operand, *operands: Operand) -> None:
        self.derivative.vjp(back, g, operands)


class Unneeded(Op):
    """`unneeded(x, mask)` is `x`. A derivative that needs it where the mask holds is refused."""

    def infer(self, x: Operand, mask: Operand, *, cause: str) -> Type:
        return type_of(x)

    def simplify(self, x: Operand, mask: Operand, *, cause: str) -> Operand:
        return x

    def vjp(self, back: Pullback, g: Operand, x: Operand, mask: Operand, *, cause: str) -> None:
        refuse_where(ew.logical_and(back.value(mask), ew.not_equal(g, 0)), cause)
        back.add(x, g)


surrogate = Surrogate("surrogate")
unneeded = Unneeded("unneeded")


def differentiated_as(x: Operand, proxy: Operand) -> Operand:
    return current_builder().apply(surrogate, (x, conformed(proxy, type_of(x))), {})


def held(x: Operand) -> Operand:
    """`x`, as a constant of this differentiation."""
    return current_builder().apply(surrogate, (x, 0), {}) if isinstance(x, Value) else x


def refused_at(x: Operand, mask: Operand, cause: str) -> Operand:
    return current_builder().apply(unneeded, (x, mask), {"cause": cause})
