"""Which arrays an operation takes over, instead of only reading them."""

from __future__ import annotations

from ssagraph.ir import Operand, Operation, Value, values_in
from ssagraph.ops.control import LoopOp
from ssagraph.ops.definition import Update
from ssagraph.ops.planning import fused
from ssagraph.ops.shapes import reshape


def arrays_in(arg: object) -> list[Value]:
    return [value for value in values_in(arg) if value.type.shape]


def root_of(operation: Operation) -> Operation:
    """The operation whose results are those of `operation`."""
    return operation.args[0].operations[-1] if operation.kind is fused else operation


def taken_over(operation: Operation) -> list[Operand]:
    """The operands whose buffers become those of the first results, or of a loop's carried values."""
    if isinstance(operation.kind, LoopOp):
        return list(operation.args[1])
    root = root_of(operation)
    relabels = operation.kind is reshape and arrays_in(operation.args[0]) and operation.result.type.shape
    return [root.args[0]] if relabels or isinstance(root.kind, Update) else []


def replace_taken_over(operation: Operation, operands: list[Operand]) -> None:
    if isinstance(operation.kind, LoopOp):
        operation.args = (operation.args[0], tuple(operands), operation.args[2])
    else:
        root = root_of(operation)
        root.args = (*operands, *root.args[len(operands) :])
