"""Which integers decide the shapes, subscripts and control flow of a program."""

from __future__ import annotations

from collections.abc import Sequence

from ssagraph.ir import Region, Span, Value, values_in
from ssagraph.ops.control import IfOperation, LoopOperation, for_
from ssagraph.ops.definition import IndexedOperation

from .dataflow import dependencies, reachable
from .entry_values import int_params


def size_params(region: Region) -> list[int]:
    """The numbers, among the int parameters, of those that some size or trip count depends on."""
    counts = [operation.head for operation in region.walk() if isinstance(operation, LoopOperation)]
    sources = int_sources(region, [*size_values(region), *values_in(counts)])
    return [k for k, param in enumerate(int_params(region.params)) if param in sources]


def size_values(region: Region) -> set[Value]:
    """The values that some shape names."""
    return set(values_in([x.type.shape for home in region.tree() for x in home.defined()]))


def int_sources(region: Region, roots: Sequence[Value]) -> set[Value]:
    """The roots, and all that they are computed from by way of integers."""
    needs = dependencies(region)
    return reachable(roots, {x: sources for x, sources in needs.items() if x.type.dtype.kind in "bi"})


def worth_deciding(region: Region) -> tuple[set[Value], set[Value]]:
    """The sources of sizes, trip counts and subscripts; and those of the branches in and around loops."""
    loops = [operation for operation in region.walk() if isinstance(operation, LoopOperation)]
    inner = {operation for loop in loops for operation in loop.body.walk()}
    structure, switches = [*size_values(region), *(loop.head for loop in loops if loop.kind is for_)], []
    for operation in region.walk():
        if isinstance(operation, IndexedOperation):
            steps = [entry.step for entry in operation.index if isinstance(entry, Span)]
            structure += operation.index if operation in inner else steps
        elif isinstance(operation, IfOperation):
            nested = [operation, *operation.then.walk(), *operation.otherwise.walk()]
            switches += [] if inner.isdisjoint(nested) else [operation.condition]
    return int_sources(region, values_in(structure)), int_sources(region, values_in(switches))
