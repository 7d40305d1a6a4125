"""The reference back end: runs each op's NumPy kernel.

A walk over the IR costs several times what a small kernel does. So a program is written out once as a
Python function with a statement for each operation, which `str(interpreter.script)` shows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssagraph.ir import Operation, Value, map_values
from ssagraph.ops.checks import blame_operation
from ssagraph.ops.planning import copy, fused
from ssagraph.passes.buffers import Plan

from ..executable import Executable
from .script import Script
from .statements import kernel_of
from .translation import Translation


class Interpreter(Executable):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.script, self._copier = Script(), _Copier()
        entry = Translation(plan, self.script, self._copier).function(plan.program.body)
        self._function = self.script.load(entry)

    @property
    def copied_bytes(self) -> int:
        """What the last run copied only to keep values apart. Tests assert costs by it, without a clock."""
        return self._copier.copied_bytes

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        self._copier.copied_bytes = 0
        with np.errstate(all="ignore"):
            return self._function(*inputs)


class _Copier:
    copied_bytes = 0

    def __call__(self, array: Any) -> Any:
        self.copied_bytes += array.nbytes
        return copy.run(array)


def run_operation(operation: Operation, values: dict[Value, Any]) -> list[Any]:
    """The results of one operation or kernel, given its inputs. An update runs in place."""
    if operation.kind is fused:
        for member in operation.args[0].operations:
            values.update(zip(member.results, results := run_operation(member, values), strict=True))
        return results
    try:
        outcome = kernel_of(operation)(*map_values(values.__getitem__, operation.args))
    except BaseException as error:
        blame_operation(error, operation)
        raise
    return [outcome] if len(operation.results) == 1 else list(outcome)
