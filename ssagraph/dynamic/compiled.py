"""A compiled call as one step on the tape."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ssagraph.ir import Program, type_of
from ssagraph.ops.definition import Pullback
from ssagraph.passes.autodiff.split import active_results, split

from .tape import RECORDING, Node, Step

Compile = Callable[[Program, Mapping[int, int]], Callable[[Sequence[Any]], list[Any]]]


class TapedProgram:
    """Runs a program on nodes and plain inputs. Gradients flow from the results at `differentiable`."""

    def __init__(self, program: Program, differentiable: Sequence[int], compile_: Compile) -> None:
        self._program = program
        self._compile = compile_
        self._differentiable = [
            k for k in differentiable if type_of(program.body.results[k]).dtype.kind in "fc"
        ]
        # By the positions of the inputs that need a gradient.
        self._variants: dict[tuple[int, ...], _Variant] = {}

    def run(self, inputs: Sequence[Any], data: list[Any]) -> tuple[list[Any], dict[int, Node]]:
        """Given the inputs and what they hold: all the outputs, and a node for each that is on the tape."""
        wrt = (
            tuple([k for k, x in enumerate(inputs) if type(x) is Node and x.source])
            if RECORDING.get()
            else ()
        )
        variant = self._variants.get(wrt)
        if variant is None:
            variant = self._variants[wrt] = _Variant(self._program, wrt, self._differentiable, self._compile)
        outputs = variant.forward(data)
        if not variant.depends:
            return outputs, {}
        # The caller may change an ndarray before the backward pass, but never a node's data.
        for k in variant.saved_inputs:
            if type(inputs[k]) is np.ndarray:
                data[k] = data[k].copy()
        data += outputs
        saved = {"saved": [data[k] for k in variant.saved]}
        step = Step(variant, tuple([inputs[k] for k in wrt]), saved, [outputs[k] for k in variant.depends])
        return outputs, {k: Node(outputs[k], step, position) for position, k in enumerate(variant.depends)}


class _Variant:
    """The program compiled for one choice of inputs that need a gradient. It is also that step's op."""

    def __init__(
        self, program: Program, wrt: Sequence[int], differentiable: Sequence[int], compile_: Compile
    ) -> None:
        reached = active_results(program, wrt)
        # The results that depend on those inputs.
        self.depends = [position for position in differentiable if position in reached]
        if self.depends:
            parts = split(program, wrt, self.depends)
            program, self.saved, self._backward = parts.forward, parts.saved, compile_(parts.backward, {})
            self.saved_inputs = [k for k in parts.saved if k < len(program.body.params)]
        self.forward = compile_(program, {})

    def vjp(self, back: Pullback, g: Any, *inputs: Node, saved: list[Any]) -> None:
        gradients = self._backward([*saved, *(g if isinstance(g, list) else [g])])
        for x, gradient in zip(inputs, gradients, strict=True):
            back.add(x, gradient)
