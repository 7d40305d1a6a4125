"""Which values a derivative passes through."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ssagraph.analysis.calls import needs_of_call
from ssagraph.analysis.dataflow import dependencies, dependents, reachable
from ssagraph.ir import Operand, Operation, Region, Value, type_of, values_in
from ssagraph.ops.definition import Update
from ssagraph.ops.elementwise import UFUNCS
from ssagraph.ops.gathering import index_get
from ssagraph.ops.markers import MarkerOperation, stop_gradient
from ssagraph.ops.pointwise import cast

_ROUNDING = np.floor, np.ceil, np.trunc, np.rint, np.sign, np.floor_divide
# Ops that are constant between jumps, as far as a derivative can tell.
STEPS = stop_gradient, *(UFUNCS[ufunc] for ufunc in _ROUNDING)


def is_inexact(x: Operand) -> bool:
    return type_of(x).dtype.kind in "fc"


def is_elementwise(operation: Operation) -> bool:
    return operation.kind.derivative is not None or operation.kind is cast


def only_stores(operation: Operation) -> bool:
    """Whether it only moves elements, or adds them into an array."""
    kind = operation.kind
    return bool(kind.linear_in) and (kind.is_view or kind is index_get or isinstance(kind, Update))


def active_values(region: Region, cotangents: Sequence[Operand | None]) -> set[Value]:
    """The floating-point values on a path from a parameter to a result that has a cotangent."""
    needs = smooth_dependencies(region)
    outputs = [result for result, g in zip(region.results, cotangents, strict=True) if g is not None]
    return dependents(region.params, needs) & reachable(filter(is_inexact, values_in(outputs)), needs)


def smooth_dependencies(region: Region) -> dict[Value, list[Value]]:
    """For each value, those that it is made from directly and may pass a gradient to."""
    needs = dependencies(region, lambda call: needs_of_call(call, smooth_dependencies))
    for operation in region.walk():
        if isinstance(operation, MarkerOperation) and not operation.kind.linear_in:
            needs.update(dict.fromkeys(operation.results, values_in(operation.derived_from)))
    return {value: list(filter(is_inexact, sources)) for value, sources in needs.items()}


def dependencies_through(
    region: Region, is_followed: Callable[[Operation], bool]
) -> dict[Value, list[Value]]:
    """The smooth dependencies through branches, loops and stores, and the other ops that are followed."""
    needs = smooth_dependencies(region)
    for operation in region.walk():
        if not (operation.regions or only_stores(operation) or is_followed(operation)):
            needs.update({result: [] for result in operation.results})
    return needs
