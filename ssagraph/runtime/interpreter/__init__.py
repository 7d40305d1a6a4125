"""The reference back end: runs each op's NumPy kernel.

A walk over the IR costs several times what a small kernel does. So a program is written out once as a
Python function with a statement for each operation, which `str(interpreter.script)` shows.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ssagraph.ir import Operand, Program
from ssagraph.memory.buffers import Plan
from ssagraph.ops.planning import copy
from ssagraph.transforms.inlining import inline_calls
from ssagraph.transforms.lowering import lower

from ..executable import Executable
from ..script import Script
from .statements import statement
from .steps import Step
from .translation import write_program


class Interpreter(Executable):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.program)
        self.plan = plan
        self.script, self._copier = Script(), _Copier()
        self._function = self.script.load(write_program(plan, self.script, self._copier))

    @property
    def copied_bytes(self) -> int:
        """What the last run copied only to keep values apart. Tests assert costs by it, without a clock."""
        return self._copier.copied_bytes

    def _run(self, inputs: Sequence[Operand]) -> list[Operand]:
        self._copier.copied_bytes = 0
        with np.errstate(all="ignore"):
            results: list[Operand] = self._function(*inputs)
        for param, own_result in self.plan.donated.items():
            # A loop that swaps arrays can leave one result in the memory of another's input.
            for position, result in enumerate(results):
                if position != own_result and np.may_share_memory(result, inputs[param]):
                    results[position] = result.copy()
        return results


def straight_line(program: Program) -> Callable[[Sequence[Operand]], list[Operand]]:
    """Runs a program without control flow with no plan: it overwrites nothing, and may give views."""
    body, script = lower(inline_calls(program.body)), Script()
    with script.function(["inputs"]) as name:
        script.write(f"[{script.listed(body.params)}] = inputs")
        for operation in body.operations:
            script.write(
                statement(script, Step(operation, operation.args, operation.results, in_place=False))
            )
        script.write(f"return [{script.listed(body.results)}]")
    return script.load(name)


class _Copier:
    copied_bytes = 0

    def __call__(self, array: Operand) -> Operand:
        self.copied_bytes += array.nbytes
        return copy.run(array)
