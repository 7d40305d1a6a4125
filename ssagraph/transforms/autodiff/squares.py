"""Recognises squares and their roots."""

from __future__ import annotations

from functools import reduce

import numpy as np

from ssagraph.ir import Operand, Operation, is_literal, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.definition import ArrayOperation, applies, made_by
from ssagraph.ops.reductions import sum_

_LENGTHS = ew.absolute, ew.UFUNCS[np.fabs], ew.UFUNCS[np.hypot]


def base_of_square(operation: Operation) -> Operand | None:
    if applies(operation, ew.UFUNCS[np.square]):
        return operation.x
    if applies(operation, ew.multiply) and operation.lhs is operation.rhs:
        return operation.lhs
    return operation.lhs if applies(operation, ew.power) and ew.is_number(operation.rhs, 2) else None


def radicand(operation: Operation) -> Operand | None:
    """What the operation takes the real square root of, if need be with a flat spot at 0 as in a norm."""
    if type_of(operation.result).dtype.kind != "f":
        return None
    if applies(operation, ew.where) and ew.is_number(operation.if_true, 0):
        root, test = made_by(operation.if_false, ew.sqrt), made_by(operation.condition, ew.equal)
        return root.x if root and test and test.lhs is root.x and ew.is_number(test.rhs, 0) else None
    if applies(operation, ew.sqrt):
        return operation.x
    return operation.lhs if applies(operation, ew.power) and ew.is_number(operation.rhs, 0.5) else None


def is_length(operation: Operation) -> bool:
    """Whether it is the root of the sum of the squares of its operands."""
    return operation.kind in _LENGTHS and type_of(operation.result).dtype.kind == "f"


def sum_of_squares(operands: tuple[Operand, ...]) -> Operand:
    return reduce(ew.add, [ew.real_part(ew.multiply(x, ew.conjugate(x))) for x in operands])


def is_offset(x: Operand) -> bool:
    """Whether a positive constant has been added to it, as is done to keep it from 0."""
    total = made_by(x, ew.add)
    return total is not None and any(is_literal(term) and term > 0 for term in total.args)


def is_sum_of_squares(x: Operand) -> bool:
    """With constants that are not negative. Its derivative is 0 wherever it is 0 itself."""
    pending = [x]
    while pending:
        if is_literal(term := pending.pop()) and term >= 0:
            continue
        operation = getattr(term, "operation", None)
        if operation is None:
            return False
        if applies(operation, ew.add):
            pending += [operation.lhs, operation.rhs]
        elif isinstance(operation, ArrayOperation) and (operation.kind is sum_ or operation.kind.is_view):
            pending.append(operation.array)
        elif base_of_square(operation) is None:
            return False
    return True
