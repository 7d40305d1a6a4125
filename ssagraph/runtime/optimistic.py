"""Keeps threads for a loop that writes an argument and may fail.

After a failure the argument must hold just the writes that came before it, which threads cannot arrange. So
they work on a copy, and a run that fails is done again in order.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ssagraph.analysis.dataflow import has_effect
from ssagraph.ir import Program
from ssagraph.memory.buffers import Plan
from ssagraph.ops.checks import check, raise_
from ssagraph.ops.control import for_
from ssagraph.ops.planning import parallel
from ssagraph.ops.unwinding import INPUTS, kind_of_cleanup, report
from ssagraph.ops.write_back import write_back
from ssagraph.support import forks
from ssagraph.transforms.lowering import lower
from ssagraph.transforms.sharing import share_loops
from ssagraph.transforms.unwinding import place_cleanups, remove_cleanups

from .backends import BACKENDS
from .executable import Executable


def compile_program(backend: str, program: Program, written: Mapping[int, int]) -> Executable:
    hopeful = _without_cleanups(program) if backend == "native" else None
    return BACKENDS[backend](program, written) if hopeful is None else _Optimistic(hopeful, program, written)


def _without_cleanups(program: Program) -> Program | None:
    """None unless they keep a loop from the threads, and the program can be run twice."""
    if INPUTS not in map(kind_of_cleanup, program.body.walk()):
        return None
    body = lower(program.body)
    loops = [operation.args[2] for operation in place_cleanups(body).walk() if operation.kind is for_]
    if not any(operation.kind is report for loop in loops for operation in loop.walk()):
        return None
    remove_cleanups(body, INPUTS)
    if any(op.kind.has_effect and op.kind not in (check, raise_) for op in body.walk()):
        return None
    is_shared = any(op.kind is parallel and has_effect(op) for op in share_loops(body).walk())
    return Program(program.name, body) if is_shared else None


class _Optimistic(Executable):
    def __init__(self, hopeful: Program, program: Program, written: Mapping[int, int]) -> None:
        super().__init__(program)
        self._program, self._written = program, written
        self._arrays = {k: result for k, result in written.items() if program.body.params[k].type.shape}
        self._hopeful = BACKENDS["native"](hopeful, {})

    @forks.cached_property
    def plan(self) -> Plan:
        return self._hopeful.plan

    @forks.cached_property
    def _in_order(self) -> Executable:
        return BACKENDS["native"](self._program, self._written)

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        given = [np.array(x, order="C") if k in self._arrays else x for k, x in enumerate(inputs)]
        try:
            outputs = self._hopeful(given)
        except Exception:
            outputs = None
        # Outside the handler, so that the first error is not chained to the second.
        if outputs is None:
            return self._in_order(inputs)
        for position, result in self._arrays.items():
            write_back.run(inputs[position], outputs[result], given[position])
            outputs[result] = inputs[position]
        return outputs
