"""Ops that change no value, and matter only to derivatives. They are dropped before a program runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ssagraph.ir import Arg, Attr, Data, Function, Operand, Type, type_of

from .definition import Op, Pullback, UnaryOperation, require
from .elementwise import not_equal, where


class MarkerOperation(UnaryOperation):
    kind: Marker

    @property
    def derived_from(self) -> tuple[Operand, ...]:
        """The second argument, if there is one: what the derivative is passed on to in place of `x`."""
        return self.args[1:2]


class ResetOperation(MarkerOperation):
    # The new value, the old one, and then the sources.
    origins = Arg[tuple[Operand, ...]](1)


class CustomVjpOperation(MarkerOperation):
    # The arguments of the user's function, and what it captures.
    dependencies = Arg[tuple[tuple[Operand, ...], tuple[Operand, ...]]](1)
    saved = Arg[tuple[Operand, ...]](2)
    rule = Attr[Function | None]()


class Marker(Op):
    """Gives its first argument. Unless it is linear in that, its derivative is by its second one alone."""

    operation_class = MarkerOperation
    only_copies = True
    passes_nan_in = (0,)
    # Each stands for a variable of its own, with a gradient of its own.
    merges = False

    def infer(self, x: Operand, *args: Any, **attrs: Any) -> Type:
        return type_of(x)

    def run(self, x: Data, *args: object, **attrs: object) -> Data:
        return x


class Label(Marker):
    linear_in = (0,)

    def vjp(self, back: Pullback, g: Operand, x: Operand) -> None:
        back.add(x, g)


class StopGradient(Marker):
    def vjp(self, back: Pullback, g: Operand, x: Operand) -> None:
        pass


class StraightThrough(Marker):
    """`straight_through(value, x)`: `x` as computed in another way, which takes the derivative of `x`."""

    def infer(self, x: Operand, *args: Operand, **attrs: object) -> Type:
        require([type_of(x)] == list(map(type_of, args)), "the operands differ in type")
        return type_of(x)

    def vjp(self, back: Pullback, g: Operand, value: Operand, x: Operand) -> None:
        back.add(x, g)


class Reset(Marker):
    """`reset(new, [new, old, sources...])`: a parameter after a write of something made from `sources`.

    Unless a derivative is taken by one of those, the write only sets the parameter. The gradient at its new
    value then counts as that at the old one. So it does in a run where the first source, a flag, is 0.
    """

    operation_class = ResetOperation

    def infer(self, x: Operand, *args: Any, **attrs: Any) -> Type:
        require(len(args) == 1 and len(args[0]) >= 2, "the arguments do not fit")
        require(type_of(x) == type_of(args[0][0]) == type_of(args[0][1]), "the values differ in type")
        return type_of(x)

    def vjp(self, back: Pullback, g: Operand, x: Operand, origins: Sequence[Operand]) -> None:
        new, old, *sources = origins
        is_recorded = not_equal(back.value(sources[0]), 0) if any(map(back.wants, sources)) else False
        if is_recorded is not False:
            back.add(new, where(is_recorded, g, 0))
        if is_recorded is not True:
            back.add(old, where(is_recorded, 0, g))


class CustomVjp(Marker):
    """`custom_vjp(result, [arguments, captured], saved, rule=)`: a result with the user's own derivative.

    `rule` is a function from `saved` and a cotangent to a cotangent for each of `arguments`.
    There is no derivative by `captured`, and none at all if the rule is None.
    """

    operation_class = CustomVjpOperation

    def infer(self, x: Operand, *args: Any, **attrs: Any) -> Type:
        require(len(args) == 2 and len(args[0]) == 2, "the arguments do not fit")
        require("rule" in attrs, "the rule is missing")
        return type_of(x)


label = Label("label")
stop_gradient = StopGradient("stop_gradient")
straight_through = StraightThrough("straight_through")
reset = Reset("reset")
custom_vjp = CustomVjp("custom_vjp")
