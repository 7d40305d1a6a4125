"""Spares copies: each buffer of zeros is filled on its own, and a value that is written is not stored twice."""

from __future__ import annotations

from ssagraph.ir import Operation, Region, Value, map_values
from ssagraph.ops.shapes import broadcast, filler
from ssagraph.ops.slicing import set_slice, slice_

from .costs import volume
from .ownership import arrays_in, replace_taken_over, taken_over
from .simplify import remove_dead_code
from .windows import SMALLEST, is_solid


def spare_copies(region: Region) -> None:
    """In place."""
    for home in region.tree():
        operations, read = [], set(arrays_in(home.results))
        # Arrays that have been written somewhere, where they can be read from then on.
        stored: dict[Value, Value] = {}
        own = set(home.operations)
        for operation in home.operations:
            if not operation.regions:
                operation.args = map_values(lambda x: stored.get(x, x), operation.args)  # noqa: B023
            operations += _fresh_fills(operation)
            operations.append(operation)
            value = _written_value(operation)
            if value is not None and value not in read and value.operation in own:
                operations.append(
                    Operation(slice_, (operation.result, operation.args[1]), {}, operation.location)
                )
                stored[value] = operations[-1].result
            read.update(arrays_in(operation.inputs))
        home.operations = operations
    remove_dead_code(region)


def _fresh_fills(operation: Operation) -> list[Operation]:
    """Filling a buffer anew is quicker than copying one that is filled."""
    operands, fills = taken_over(operation), []
    for position, x in enumerate(operands):
        if arrays_in(x) and filler(x) is not None:
            fills.append(Operation(broadcast, x.operation.args, {}, operation.location))
            operands[position] = fills[-1].result
    replace_taken_over(operation, operands)
    return fills


def _written_value(operation: Operation) -> Value | None:
    """The array that a write stores, if it could be computed right there."""
    if operation.kind is not set_slice or not is_solid(operation.args[1]):
        return None
    value: Value = operation.args[2]
    is_computed = arrays_in(value) and value.operation is not None and value.operation.kind.is_by_element
    return value if is_computed and volume(value.type.shape) >= SMALLEST else None
