"""A compiled call as one step on the tape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ssagraph.ir import Program
from ssagraph.ops.definition import Pullback
from ssagraph.ops.markers import label
from ssagraph.passes.autodiff.split import inputs_behind, split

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
        self._behind = inputs_behind(program, wrt, differentiable)
        # The results that depend on those inputs.
        self.depends = list(self._behind)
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

    def record_each(self, inputs: list[Node], values: list[Any], outputs: list[Any]) -> dict[int, Node]:
        """The nodes at `depends`. Each leads back only to the inputs behind it, and is freed on its own."""
        saved = [values[position] for position in self.saved]
        behind = {position: [inputs[k] for k in ks] for position, ks in self._behind.items()}
        if len(behind) == 1:
            (only,) = behind
            return {only: Node(outputs[only], Step(self, (inputs, saved), {}, behind[only], [outputs[only]]))}
        call = _SharedStep(self, (inputs, saved), {}, (), [outputs[position] for position in behind])
        nodes = {}
        for k, (position, reached) in enumerate(behind.items()):
            result = Node(outputs[position], call, k)
            nodes[position] = Node(result.data, Step(label, (result,), {}, [result, *reached], [result.data]))
        return nodes

    def vjp(self, back: Pullback, g: Any, inputs: list[Node], saved: list[Any]) -> None:
        gradients = self._backward(saved + g if type(g) is list else [*saved, g])
        for position, x in enumerate(inputs):
            back.add(x, gradients[position])


class _SharedStep(Step):
    """A call with several results. It lasts until the steps of all of them have let go of it."""

    __slots__ = ()

    def free(self) -> None:
        pass
