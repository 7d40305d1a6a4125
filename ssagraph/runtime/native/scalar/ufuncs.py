"""The choice of code for a ufunc: inline if we have a rule, else libm, else NumPy's own loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from . import complexes, integers, reals
from .common import Rules
from .loops import call_on_element
from .storage import pack, unpack
from .values import nonzero

# By the kind of the first operand.
_INLINE: dict[str, Rules] = {
    "b": integers.INLINE_BOOL,
    "i": integers.INLINE,
    "u": integers.INLINE,
    "f": reals.INLINE,
    "c": complexes.INLINE,
}
_RULES = {**_INLINE, "f": reals.INLINE | reals.LIBM}


def apply(
    builder: ir.IRBuilder, name: str, operands: Sequence[ir.Value], dtypes: Sequence[np.dtype[Any]]
) -> ir.Value:
    """Compute `np.<name>` of one element of each operand.

    `dtypes` are those of one of the ufunc's loops: the operands', then the result's. Five names are not
    ufuncs: `where`, `real`, `imag`, `complex`, and `scale`, a product that is 0 if its first factor is.
    """
    *inputs, output = dtypes
    if name == "where":
        condition, chosen, otherwise = operands
        return builder.select(nonzero(unpack(builder, condition, inputs[0])).llvm, chosen, otherwise)
    rule = _RULES[inputs[0].kind].get(name)
    if rule is None:
        return call_on_element(builder, name, operands, dtypes)
    values = [unpack(builder, operand, dtype) for operand, dtype in zip(operands, inputs, strict=True)]
    return pack(rule(*values), output)


def is_inline(name: str, dtypes: Sequence[np.dtype[Any]]) -> bool:
    """Whether `apply` does without a call to libm or NumPy."""
    return name == "where" or name in _INLINE[dtypes[0].kind]
