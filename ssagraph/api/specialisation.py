"""Runs one traced program for a call, on arrays or on Tensors, and gives back its results."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.ops.call_objects import CALL_OBJECTS
from ssagraph.ops.resuming import Pause
from ssagraph.ops.unwinding import OBJECTS, REPORTS, Reported
from ssagraph.ops.write_back import write_back
from ssagraph.paddle.dynamic.cells import EagerCell
from ssagraph.paddle.dynamic.compiled import TapedProgram
from ssagraph.paddle.dynamic.interrupted import node_left_by
from ssagraph.paddle.dynamic.tape import RECORDING, Node
from ssagraph.runtime.backends import BACKENDS
from ssagraph.runtime.executable import Executable
from ssagraph.runtime.optimistic import compile_program
from ssagraph.support import forks
from ssagraph.support.collector import collector_paused
from ssagraph.trace.arrays.layout import Strides
from ssagraph.trace.boundary.results import Run
from ssagraph.trace.flow.faults import compiling
from ssagraph.trace.tracer import Traced
from ssagraph.transforms.regions import shows_repetition


class Specialisation:
    """It is compiled when it first has to run."""

    def __init__(self, traced: Traced, backend: str, reads: list[Any]) -> None:
        self.traced = traced
        self.has_run = False
        self._backend = backend
        # The line that the function starts on.
        self._location = next(iter(traced.functions), None)
        inputs = traced.guards.inputs(reads)
        # The positions of the inputs that are Tensors, and of those that are ndarrays.
        self._cells = [k for k, x in enumerate(inputs) if isinstance(x, EagerCell)]
        self._arrays = {k for k, x in enumerate(inputs) if isinstance(x, np.ndarray)}
        self._taped = None
        if self._cells or traced.boxed:
            written = [output for position, output in traced.written.items() if position in self._cells]
            compile_ = BACKENDS[backend]
            self._taped = TapedProgram(
                traced.program, [*traced.boxed, *written], lambda part: compile_(part, {})
            )

    @forks.cached_property
    def executable(self) -> Executable:
        with compiling(self._location), collector_paused():
            return compile_program(self._backend, self.traced.program, self.traced.written)

    @property
    def direct(self) -> Callable[..., list[Any]] | None:
        """From the inputs straight to the outputs, if a run needs neither the tape nor the call's objects."""
        return None if self._taped else self.executable.direct

    def run(self, reads: list[Any]) -> Any:
        self.has_run = True
        traced = self.traced
        run = Run(reads, traced.guards.inputs(reads), [])
        # The program writes packed arrays itself. Of any other, it gets a copy, and only the changes go back.
        given, records = list(run.inputs), {}
        for position in self._arrays.intersection(traced.written):
            x = given[position]
            if self._taped or not x.ndim:
                given[position] = records[position] = np.array(x, order="C")
            elif traced.is_provisional or not x.flags.carray:
                records[position] = np.array(x, order="C")
                given[position] = records[position].copy()
        reports: list[Reported] = []
        tokens = CALL_OBJECTS.set(reads), REPORTS.set(reports)
        try:
            if self._taped is None:
                run.outputs = self.executable(given)
            else:
                self._run_on_tape(self._taped, run, given)
        except Pause as pause:
            if pause.refusal is None or self._can_be_undone():
                raise
            raise pause.refusal from None
        except BaseException:
            self._unwind(run, given, records, reports)
            raise
        finally:
            CALL_OBJECTS.reset(tokens[0])
            REPORTS.reset(tokens[1])
        for position, record in records.items():
            write_back.run(run.inputs[position], run.outputs[traced.written[position]], record)
        if traced.replay_changes:
            traced.replay_changes(run)
        return traced.make_result(run)

    def _can_be_undone(self) -> bool:
        traced = self.traced
        has_effects = traced.written or any(map(shows_repetition, traced.program.body.operations))
        return traced.is_provisional or not has_effects

    def _unwind(self, run: Run, given: list[Any], records: dict[int, Any], reports: list[Reported]) -> None:
        """Make the changes that came before a failure."""
        body, finals = self.traced.program.body, dict(enumerate(given))
        nodes = [x.read() if isinstance(x, EagerCell) else x for x in run.inputs]
        for reported in reports:
            node = functools.partial(node_left_by, body, nodes, reported)
            if reported.of == OBJECTS:
                run.outputs, run.output_cell = reported.values, _cell_maker(node)
                self.traced.changes_at_failure[reported.number](run)
            elif isinstance(cell := run.inputs[reported.number], EagerCell):
                cell.replace(node(0), is_recorded=RECORDING.get())
            else:
                finals[reported.number] = reported.values[0]
        for position, record in records.items():
            write_back.run(run.inputs[position], finals[position], record)

    def _run_on_tape(self, taped: TapedProgram, run: Run, given: list[Any]) -> None:
        data, inputs, wrt = list(given), [], []
        for position in self._cells:
            held = data[position].read()
            data[position] = held.data
            if held.source is not None:
                inputs.append(held)
                wrt.append(position)
        with compiling(self._location):
            variant = taped.variant(tuple(wrt))
        outputs = variant.forward(data)
        nodes = {}
        if variant.depends:
            # The caller may change an ndarray before the backward pass, but never a node's data.
            for position in self._arrays:
                data[position] = variant.snapshot(position, data[position])
            nodes = variant.record_each(inputs, data + outputs, outputs)

        def node(position: int) -> Node:
            return nodes.get(position) or Node(outputs[position])

        run.outputs = outputs
        run.output_cell = _cell_maker(node)
        for position, output in self.traced.written.items():
            if isinstance(cell := run.inputs[position], EagerCell):
                cell.replace(node(output), is_recorded=RECORDING.get())


def _cell_maker(node: Callable[[int], Node]) -> Callable[[int, Strides], EagerCell]:
    return lambda position, strides: EagerCell(node(position), strides)
