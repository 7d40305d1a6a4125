"""A compiled call as one step on the tape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ssagraph.ir import Program, type_of
from ssagraph.ops.definition import Pullback
from ssagraph.passes.autodiff.split import active_results, split

from .tape import RECORDING, Node, Step

Compile = Callable[[Program], Callable[[Sequence[Any]], list[Any]]]


class TapedProgram:
    """A program whose runs go on the tape. Gradients flow from the results at `differentiable`."""

    def __init__(self, program: Program, differentiable: Sequence[int], compile_: Compile) -> None:
        self._program = program
        self._compile = compile_
        self._differentiable = differentiable
        # By the positions of the inputs that need a gradient.
        self._variants: dict[tuple[int, ...], Variant] = {}

    def variant(self, wrt: tuple[int, ...]) -> Variant:
        """For gradients with respect to the inputs at these positions."""
        if not RECORDING.get():
            wrt = ()
        variant = self._variants.get(wrt)
        if variant is None:
            variant = self._variants[wrt] = Variant(self._program, wrt, self._differentiable, self._compile)
        return variant


class Variant:
    """The program compiled for one choice of inputs that need a gradient. It is also that step's op."""

    def __init__(
        self, program: Program, wrt: Sequence[int], differentiable: Sequence[int], compile_: Compile
    ) -> None:
        results, reached = program.body.results, active_results(program, wrt)
        # The results that depend on those inputs.
        self.depends = [k for k in differentiable if k in reached and type_of(results[k]).dtype.kind in "fc"]
        # What the backward pass reads, as positions in the inputs followed by the outputs.
        self.saved: list[int] = []
        if self.depends:
            parts = split(program, wrt, self.depends)
            program, self.saved, self._backward = parts.forward, parts.saved, compile_(parts.backward)
        self.forward = compile_(program)

    def record(self, inputs: list[Node], values: list[Any], results: list[Any]) -> Step:
        """Given the nodes that need a gradient, all inputs and outputs, and the outputs at `depends`."""
        saved = [values[position] for position in self.saved]
        return Step(self, (inputs, saved), {}, inputs, results)

    def vjp(self, back: Pullback, g: Any, inputs: list[Node], saved: list[Any]) -> None:
        gradients = self._backward(saved + g if type(g) is list else [*saved, g])
        for position, x in enumerate(inputs):
            back.add(x, gradients[position])
