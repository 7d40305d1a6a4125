"""The methods that only numbers have."""

from __future__ import annotations

import numpy as np

from ssagraph.ir import BOOL, INT, Operand, is_literal
from ssagraph.ops import elementwise as ew
from ssagraph.ops.foreign import call_foreign
from ssagraph.ops.pointwise import cast
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.objects.typing import BoolLike
from ssagraph.trace.rules import implements
from ssagraph.trace.values.operands import integer, is_integer, operand

_KINDS = {int, float, *np.sctypeDict.values()}


@implements(*{kind.is_integer for kind in _KINDS if hasattr(kind, "is_integer")})
def is_whole(x: Operand, /) -> BoolLike:
    if is_literal(x) or is_integer(x):
        return is_integer(x) or x.is_integer()
    value = operand(x)
    is_exact = ew.equal(ew.UFUNCS[np.floor](value), value)
    return wrap(cast(ew.logical_and(ew.UFUNCS[np.isfinite](value), is_exact), to=BOOL))


@implements(int.bit_length)
def bit_length(x: Operand, /) -> object:
    return x.bit_length() if is_literal(x) else wrap(*call_foreign(_bit_length, [integer(x)], [INT]))


def _bit_length(x: int) -> int:
    return int(x).bit_length()
