"""Ops that change no value, and matter only to derivatives. They are dropped before a program runs."""

from __future__ import annotations

from typing import Any

from ssagraph.ir import Operand, Type, type_of

from .definition import Op, Pullback


class Marker(Op):
    # Each stands for a variable of its own, with a gradient of its own.
    merges = False

    def __init__(self, name: str, *, passes_gradient: bool) -> None:
        super().__init__(name)
        self._passes_gradient = passes_gradient

    def infer(self, x: Operand) -> Type:
        return type_of(x)

    def run(self, x: Any) -> Any:
        return x

    def vjp(self, back: Pullback, g: Operand, x: Operand) -> None:
        if self._passes_gradient:
            back.add(x, g)


label = Marker("label", passes_gradient=True)
stop_gradient = Marker("stop_gradient", passes_gradient=False)
