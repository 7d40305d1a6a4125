"""Runs one traced program for a call, on arrays or on Tensors, and gives back its results."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.dynamic.cells import EagerCell
from ssagraph.dynamic.compiled import TapedProgram
from ssagraph.dynamic.tape import RECORDING, Node
from ssagraph.ops.call_objects import CALL_OBJECTS
from ssagraph.runtime.backends import BACKENDS
from ssagraph.runtime.executable import Executable
from ssagraph.trace.boundary.results import Run
from ssagraph.trace.tracer import Invocation, Traced


class Specialisation:
    """It is compiled when it first has to run."""

    def __init__(self, traced: Traced, backend: str, reads: list[Any]) -> None:
        self.traced = traced
        self.has_run = False
        # What `hot_call` made of it.
        self.hot: Callable[[Invocation], Any] | None = None
        self._compile = compile_ = BACKENDS[backend]
        inputs = traced.guards.inputs(reads)
        # The positions of the inputs that are Tensors, and of those that are ndarrays.
        self._cells = [k for k, x in enumerate(inputs) if isinstance(x, EagerCell)]
        self._arrays = {k for k, x in enumerate(inputs) if isinstance(x, np.ndarray)}
        self._taped = None
        if self._cells or traced.boxed:
            written = [output for position, output in traced.written.items() if position in self._cells]
            self._taped = TapedProgram(
                traced.program, [*traced.boxed, *written], lambda part: compile_(part, {})
            )

    @functools.cached_property
    def executable(self) -> Executable:
        return self._compile(self.traced.program, self.traced.written)

    @property
    def direct(self) -> Callable[..., list[Any]] | None:
        """From the inputs straight to the outputs, if a run needs neither the tape nor the call's objects."""
        return None if self._taped else self.executable.direct

    def run(self, reads: list[Any]) -> Any:
        self.has_run = True
        run = Run(reads, self.traced.guards.inputs(reads), [])
        token = CALL_OBJECTS.set(reads)
        try:
            if self._taped is None:
                run.outputs = self.executable(run.inputs)
            else:
                self._run_on_tape(self._taped, run)
        finally:
            CALL_OBJECTS.reset(token)
        for position, output in self.traced.written.items():
            target = run.inputs[position]
            if run.outputs[output] is not target and not isinstance(target, EagerCell):
                target[...] = run.outputs[output]
        if self.traced.replay_changes:
            self.traced.replay_changes(run)
        return self.traced.make_result(run)

    def _run_on_tape(self, taped: TapedProgram, run: Run) -> None:
        data, inputs, wrt = list(run.inputs), [], []
        for position in self._cells:
            held = data[position].read()
            data[position] = held.data
            if held.source is not None:
                inputs.append(held)
                wrt.append(position)
        variant = taped.variant(tuple(wrt))
        outputs = variant.forward(data)
        nodes = {}
        if variant.depends:
            # The caller may change an ndarray before the backward pass, but never a node's data.
            for position in self._arrays.intersection(variant.saved):
                data[position] = data[position].copy()
            nodes = variant.record_each(inputs, data + outputs, outputs)

        def node(position: int) -> Node:
            return nodes.get(position) or Node(outputs[position])

        run.outputs = outputs
        run.output_cell = lambda position, strides: EagerCell(node(position), strides)
        for position, output in self.traced.written.items():
            if isinstance(cell := run.inputs[position], EagerCell):
                cell.replace(node(output), is_recorded=RECORDING.get())
