"""Which arrays an operation uses in place, so that their buffers become those of its results."""

from __future__ import annotations

from ssagraph.ir import Operand, Operation, Value, values_in
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.definition import UpdateOperation, applies
from ssagraph.ops.planning import fused
from ssagraph.ops.shapes import reshape


def arrays_in(arg: object) -> list[Value]:
    return [value for value in values_in(arg) if value.type.shape]


def root_of(operation: Operation) -> Operation:
    """The operation whose results are those of `operation`."""
    return operation.body.operations[-1] if applies(operation, fused) else operation


def in_place_operands(operation: Operation) -> list[Operand]:
    """The operands whose buffers become those of the first results, or of a loop's carried values."""
    if isinstance(operation, LoopOperation):
        return list(operation.inits)
    if isinstance(operation, CallOperation):
        return [operation.args[position] for position in operation.updates]
    if applies(operation, reshape):
        return [operation.array] if arrays_in(operation.array) and operation.shape else []
    root = root_of(operation)
    return [root.array] if isinstance(root, UpdateOperation) else []
