"""The reference back end: runs each op's NumPy kernel.

A walk over the IR costs several times what a small kernel does. So a program is written out once as a
Python function with a statement for each operation, which `str(interpreter.script)` shows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssagraph.memory.buffers import Plan
from ssagraph.ops.planning import copy

from ..executable import Executable
from ..script import Script
from .translation import Translation


class Interpreter(Executable):
    def __init__(self, plan: Plan) -> None:
        super().__init__(plan.program)
        self.plan = plan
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
            results: list[Any] = self._function(*inputs)
        for param, own_result in self.plan.donated.items():
            # A loop that swaps arrays can leave one result in the memory of another's input.
            for position, result in enumerate(results):
                if position != own_result and np.may_share_memory(result, inputs[param]):
                    results[position] = result.copy()
        return results


class _Copier:
    copied_bytes = 0

    def __call__(self, array: Any) -> Any:
        self.copied_bytes += array.nbytes
        return copy.run(array)
