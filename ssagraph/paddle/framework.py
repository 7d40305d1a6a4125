"""Paddle as a `Framework`: a compiled call takes and gives Tensors, and is one step on the tape."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ssagraph.api.frameworks import Runner
from ssagraph.ir import Program
from ssagraph.ops.unwinding import OBJECTS, Reported
from ssagraph.runtime.executable import Executable
from ssagraph.trace.arrays.handles import Boxed
from ssagraph.trace.arrays.layout import Strides
from ssagraph.trace.boundary.makers import Run
from ssagraph.trace.flow.faults import compiling
from ssagraph.trace.tracer import Traced

from .dynamic.cells import EagerCell
from .dynamic.compiled import Compile, TapedProgram
from .dynamic.interrupted import node_left_by
from .dynamic.tape import RECORDING, Node
from .nn.layer import Layer
from .tensor.core import Tensor
from .tensor.gradients import tensor_grad


class Paddle:
    layer = Layer

    def runner(
        self, traced: Traced, inputs: Sequence[object], compile_: Callable[[Program], Executable]
    ) -> Runner | None:
        has_tensors = traced.boxed or any(isinstance(x, EagerCell) for x in inputs)
        return _TapedCall(traced, inputs, compile_).run if has_tensors else None

    def recovery(self, traced: Traced, run: Run) -> Callable[[Reported], None]:
        nodes = [x.read() if isinstance(x, EagerCell) else x for x in run.inputs]

        def recover(reported: Reported) -> None:
            node = functools.partial(node_left_by, traced.program.body, nodes, reported)
            if reported.of == OBJECTS:
                run.output_cell = _cell_maker(node)
            elif isinstance(cell := run.inputs[reported.number], EagerCell):
                cell.replace(node(0), is_recorded=RECORDING.get())

        return recover

    def detached_copy(self, tensor: Boxed) -> Boxed | None:
        return tensor.detach().clone() if isinstance(tensor, Tensor) else None

    def own_grad(self, args: Sequence[object], kwargs: Mapping[str, object]) -> Callable[..., object] | None:
        is_of_tensors = "outputs" in kwargs or (args and isinstance(args[0], (Tensor, list, tuple)))
        return tensor_grad if is_of_tensors else None


class _TapedCall:
    """Runs a traced program on the contents of Tensors, and records it on the tape."""

    def __init__(self, traced: Traced, inputs: Sequence[object], compile_: Compile) -> None:
        # The line that the function starts on.
        self._location = next(iter(traced.functions), None)
        # The positions of the inputs that are Tensors, and of those that are ndarrays.
        self._cells = [k for k, x in enumerate(inputs) if isinstance(x, EagerCell)]
        self._arrays = [k for k, x in enumerate(inputs) if isinstance(x, np.ndarray)]
        self._written = {k: output for k, output in traced.written.items() if k in self._cells}
        self._program = TapedProgram(traced.program, [*traced.boxed, *self._written.values()], compile_)

    def run(self, run: Run, given: list[object]) -> None:
        data, inputs, wrt = list(given), [], []
        for position in self._cells:
            held = run.inputs[position].read()
            data[position] = held.data
            if held.source is not None:
                inputs.append(held)
                wrt.append(position)
        with compiling(self._location):
            variant = self._program.variant(tuple(wrt))
        outputs = variant.forward(data)
        nodes = {}
        if variant.depends:
            # The caller may change an ndarray before the backward pass, but never a node's data.
            for position in self._arrays:
                data[position] = variant.snapshot(position, data[position])
            nodes = variant.record_each(inputs, data + outputs, outputs)

        def node(position: int) -> Node:
            return nodes.get(position) or Node(outputs[position])

        run.outputs, run.output_cell = outputs, _cell_maker(node)
        for position, output in self._written.items():
            run.inputs[position].replace(node(output), is_recorded=RECORDING.get())


def _cell_maker(node: Callable[[int], Node]) -> Callable[[int, Strides], EagerCell]:
    return lambda position, strides: EagerCell(node(position), strides)
