"""The reference back end: runs each op's NumPy kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ssagraph.ir import Operation, Region, Value, map_values
from ssagraph.ops.checks import blame_operation
from ssagraph.ops.definition import Update
from ssagraph.ops.planning import copy, fused
from ssagraph.passes.ownership import root_of, taken_over

from .executable import Executable


class Interpreter(Executable):
    # What the last run copied only to keep values apart. Tests assert costs by it, without a clock.
    copied_bytes = 0

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        run = _Run(self.plan.releases, {})
        with np.errstate(all="ignore"):
            results = run.region(self.plan.program.body, *inputs)
        self.copied_bytes = run.copied_bytes
        return results


def run_operation(operation: Operation, inputs: dict[Value, Any]) -> list[Any]:
    """The results of one operation or kernel. An update runs in place."""
    return _Run({}, inputs).apply(operation)


class _Run:
    def __init__(self, releases: Mapping[Operation | Region, list[Value]], values: dict[Value, Any]) -> None:
        self._releases = releases
        self._values = values
        self.copied_bytes = 0

    def region(self, region: Region, *args: Any) -> list[Any]:
        values = self._values
        values.update(zip(region.params, args, strict=True))
        # The plan says nothing about the inside of a kernel, where views stay views.
        in_kernel = region not in self._releases
        for operation in region.operations:
            results = self.apply(operation, may_give_view=in_kernel)
            values.update(zip(operation.results, results, strict=True))
            for dead in self._releases.get(operation, ()):
                del values[dead]
        results = map_values(values.__getitem__, region.results)
        for value in region.defined():
            values.pop(value, None)
        return list(results)

    def apply(self, operation: Operation, *, may_give_view: bool = True) -> list[Any]:
        kind = operation.kind
        args = [
            partial(self.region, arg)
            if isinstance(arg, Region)
            else map_values(self._values.__getitem__, arg)
            for arg in operation.args
        ]
        kernel = self._copy if kind is copy else kind.run_in_place if isinstance(kind, Update) else kind.run
        try:
            results = kernel(*args, **operation.attrs)
            results = results if isinstance(results, list) else [results]
            if not may_give_view and root_of(operation).kind.is_view and not taken_over(operation):
                results = [self._copy(x) if isinstance(x, np.ndarray) else x for x in results]
        except BaseException as error:
            is_blamed = operation.regions and not (
                operation.kind is fused and root_of(operation).kind.is_view
            )
            if not is_blamed:
                blame_operation(error, operation)
            raise
        return list(results)

    def _copy(self, array: Any) -> Any:
        self.copied_bytes += array.nbytes
        return copy.run(array)
