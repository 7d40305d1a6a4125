"""Recognises squares and their roots."""

from __future__ import annotations

from functools import reduce

import numpy as np

from ssagraph.ir import Operand, Operation, is_literal, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.definition import made_by
from ssagraph.ops.reductions import sum_

_LENGTHS = ew.absolute, ew.UFUNCS[np.fabs], ew.UFUNCS[np.hypot]


def base_of_square(operation: Operation) -> Operand | None:
    kind, args = operation.kind, operation.args
    is_square = kind is ew.UFUNCS[np.square] or (kind is ew.multiply and args[0] is args[1])
    return args[0] if is_square or (kind is ew.power and ew.is_number(args[1], 2)) else None


def radicand(operation: Operation) -> Operand | None:
    """What the operation takes the real square root of, if need be with a flat spot at 0 as in a norm."""
    kind, args = operation.kind, operation.args
    if type_of(operation.result).dtype.kind != "f":
        return None
    if kind is ew.where and ew.is_number(args[1], 0) and (root := made_by(args[2], ew.sqrt)):
        test = made_by(args[0], ew.equal)
        return (
            root.args[0] if test and test.args[0] is root.args[0] and ew.is_number(test.args[1], 0) else None
        )
    return args[0] if kind is ew.sqrt or (kind is ew.power and ew.is_number(args[1], 0.5)) else None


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
        if operation.kind in (ew.add, sum_) or operation.kind.is_view:
            pending += operation.args[: 2 if operation.kind is ew.add else 1]
        elif base_of_square(operation) is None:
            return False
    return True
