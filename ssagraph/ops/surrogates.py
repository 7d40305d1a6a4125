"""Ops that steer one differentiation, and change no value.

A pass puts them into a region just before it is differentiated. They fold away when that region is emitted,
so the next derivative sees the plain values. A `straight_through`, by contrast, steers every order.
"""

from __future__ import annotations

from ssagraph.ir import Operand, Type, Value, current_builder, type_of

from . import elementwise as ew
from .definition import Op, Pullback, UnaryOperation
from .markers import Marker
from .pointwise import conformed
from .routines import refuse_where
from .shapes import broadcast
from .spectra import REPEATED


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
    """`unneeded(x, mask)` is `x`, which has no derivative where the mask holds.

    A cotangent that arrives there is refused. To find out whether one would, forward mode pulls one back.
    """

    operation_class = UnaryOperation

    def infer(self, x: Operand, mask: Operand) -> Type:
        return type_of(x)

    def simplify(self, x: Operand, mask: Operand) -> Operand:
        return x

    def vjp(self, back: Pullback, g: Operand, x: Operand, mask: Operand) -> None:
        refuse_where(ew.logical_and(back.value(mask), ew.not_equal(g, 0)), REPEATED)
        back.add(x, g)


class _Refusal:
    def vjp(self, back: Pullback, g: Operand, operands: tuple[Operand, ...]) -> None:
        unneeded.vjp(back, g, *operands)

    def push(self, position: int, t: Operand, operands: tuple[Operand, ...], result: Operand) -> Operand:
        refuse_where(operands[1], REPEATED)
        return t


class Needed(Unneeded):
    """The same for an `x` that is hardly ever discarded, so that forward mode refuses without asking."""

    derivative = _Refusal()


surrogate = Surrogate("surrogate")
unneeded = Unneeded("unneeded")
needed = Needed("needed")


def differentiated_as(x: Operand, proxy: Operand) -> Operand:
    return current_builder().apply(surrogate, (x, conformed(proxy, type_of(x))), {})


def held(x: Operand) -> Operand:
    """`x`, as a constant of this differentiation."""
    return current_builder().apply(surrogate, (x, 0), {}) if isinstance(x, Value) else x


def refused_at(x: Operand, mask: Operand, *, is_needed: bool) -> Operand:
    """`x`, whose derivative is refused where the mask holds, since values repeat there."""
    return current_builder().apply(
        needed if is_needed else unneeded, (x, broadcast(mask, type_of(x).shape)), {}
    )
