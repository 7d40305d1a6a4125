"""Spares copies: each buffer of zeros is filled on its own, and what is written is not stored twice.

v = sin(u)                          v = sin(u)
y = set_slice(x, [t], v)      ->    y = set_slice(x, [t], v)
s = sum(v)                          s = sum(slice(y, [t]))
"""

from __future__ import annotations

from typing import Any

from ssagraph.analysis.costs import volume
from ssagraph.analysis.ownership import arrays_in, in_place_operands
from ssagraph.analysis.windows import SMALLEST, is_solid
from ssagraph.ir import Operation, Region, Span, Value, map_values, type_of
from ssagraph.ops.definition import applies
from ssagraph.ops.shapes import broadcast, filler, reshape, static_size
from ssagraph.ops.slicing import append, set_slice, slice_
from ssagraph.transforms.simplify import remove_dead_code

from .buffers import set_in_place_operands


def spare_copies(region: Region) -> None:
    """In place."""
    for home in region.tree():
        operations, read = [], set(arrays_in(home.results))
        # Arrays that have been written somewhere, where they can be read from then on.
        stored: dict[Value, Value] = {}
        own = set(home.operations)
        for operation in home.operations:
            if not operation.regions:
                operation.args = _substituted(operation.args, stored)
            operations += _fresh_fills(operation)
            operations.append(operation)
            value = _written_value(operation)
            if value is not None and value not in read and value.operation in own:
                operations += _read_back(operation, value)
                stored[value] = operations[-1].result
            read.update(arrays_in(operation.inputs))
        home.operations = operations
    remove_dead_code(region)


def _substituted(args: Any, replacements: dict[Value, Value]) -> Any:
    return map_values(lambda x: replacements.get(x, x), args)


def _fresh_fills(operation: Operation) -> list[Operation]:
    """Filling a buffer anew is quicker than copying one that is filled."""
    operands, fills = in_place_operands(operation), []
    for position, x in enumerate(operands):
        if arrays_in(x) and filler(x) is not None:
            fills.append(Operation(broadcast, x.operation.args, {}, x.operation.location))
            operands[position] = fills[-1].result
    set_in_place_operands(operation, operands)
    return fills


def _written_value(operation: Operation) -> Value | None:
    """The array that a write stores, if it could be computed right there."""
    if applies(operation, append):
        value, is_plain = operation.value, type_of(operation.value).is_static
    elif applies(operation, set_slice):
        value, is_plain = operation.value, is_solid(operation.index)
    else:
        return None
    if not (is_plain and isinstance(value, Value) and value.operation and value.operation.kind.is_by_element):
        return None
    return value if value.type.shape and volume(value.type.shape) >= SMALLEST else None


def _read_back(write: Operation, value: Value) -> list[Operation]:
    if applies(write, set_slice):
        return [Operation(slice_, (write.result, write.index), {}, write.location)]
    assert applies(write, append)
    span = Span(write.array.type.shape[0], static_size(value.type))
    flat = Operation(slice_, (write.result, (span,)), {}, write.location)
    return [flat, Operation(reshape, (flat.result, value.type.shape), {}, write.location)]
