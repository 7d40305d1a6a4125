"""Keeps an infinite slope at 0, as of `entr` or `sqrt`, from meeting a weight that has underflowed.

The weight's own derivative has underflowed with it, and the product of the two would be NaN. In truth it is
as negligible as the value. That does not hold for `log`, whose value there is far from its limit.
"""

from __future__ import annotations

import numpy as np

from ssagraph.ir import Operand, Value, is_literal

from . import elementwise as ew
from .chain_rule import Partials
from .composite import Formula
from .definition import ArrayOperation, applies, made_by
from .formulas import expit
from .gathering import index_get
from .pointwise import cast
from .reductions import sum_
from .softmax import softmax
from .special_partials import erfc

_POSITIVE = ew.UFUNCS[np.exp], ew.UFUNCS[np.exp2], expit, softmax, erfc

flat_at_zero = Formula("flat_at_zero", lambda x: x, price=1)
flat_at_zero.derivative = Partials(lambda x, r: ew.not_equal(x, 0))


def flat_where_underflowed(x: Operand) -> Operand:
    """`x`. If it can be 0 only by rounding, then with no derivative there."""
    is_inexact = isinstance(x, Value) and x.type.dtype.kind in "fc"
    return flat_at_zero(x) if is_inexact and _is_never_zero(x) else x


def _is_never_zero(x: Value) -> bool:
    """Whether that would hold in exact arithmetic, as far as the operations that made `x` show."""
    pending: list[Operand] = [x]
    seen: set[Value] = set()
    while pending:
        value = pending.pop()
        if is_literal(value) and value.real > 0:
            continue
        if not isinstance(value, Value) or (operation := value.operation) is None:
            return False
        if value in seen or operation.kind in _POSITIVE or _is_complement(value):
            continue
        seen.add(value)
        if applies(operation, ew.add, ew.multiply, ew.divide, cast):
            pending += operation.args
        elif isinstance(operation, ArrayOperation) and (
            operation.kind.is_view or applies(operation, index_get, sum_)
        ):
            pending.append(operation.array)
        else:
            return False
    return True


def _is_complement(x: Value) -> bool:
    """Whether it is one minus a probability."""
    difference = made_by(x, ew.subtract)
    if difference is None:
        return False
    return ew.is_number(difference.lhs, 1) and made_by(difference.rhs, expit, softmax) is not None
