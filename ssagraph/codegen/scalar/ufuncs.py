"""The choice of code for a ufunc: inline if we have a rule, else libm, else NumPy's own loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssagraph.codegen import llvm_ir as ir

from . import complexes, integers, reals
from .common import Rules
from .fallbacks import mend_lanes
from .loops import call_on_element
from .storage import constant, pack, unpack
from .values import Complex, Limited, Number, Real, nonzero
from .vectors import filled, lanes_of, replace_lanes, select, vector_type

# By the kind of the first operand.
_INLINE: dict[str, Rules] = {
    "b": integers.INLINE_BOOL,
    "i": integers.INLINE,
    "u": integers.INLINE,
    "f": reals.INLINE,
    "c": complexes.INLINE,
}


def apply(
    builder: ir.IRBuilder, name: str, operands: Sequence[ir.Value], dtypes: Sequence[np.dtype[Any]]
) -> ir.Value:
    """Compute `np.<name>` of an element of each operand, or of vectors with the same number of lanes.

    `dtypes` are those of one of the ufunc's loops: the operands', then the result's. Some names are not
    NumPy's: `where`, `real`, `imag`, `complex`, `erf`, `erfc`, `larger` and `smaller` (Python's `max` and
    `min`), and `scale`, a product that is 0 if its first factor is.

    This may add blocks, and leaves the builder at the end of the last.
    """
    *inputs, output = dtypes
    if name == "where":
        condition, chosen, otherwise = operands
        return select(builder, nonzero(unpack(builder, condition, inputs[0])).llvm, chosen, otherwise)
    lanes = lanes_of(operands[0].type)

    def on_element(body: ir.IRBuilder, elements: Sequence[ir.Value]) -> ir.Value:
        is_formula = inputs[0].kind in "biu" and is_inline(name, dtypes)
        return (apply if is_formula else _call_library)(body, name, elements, dtypes)

    if not is_inline(name, dtypes):
        if lanes == 1:
            return on_element(builder, operands)
        every, zeros = filled(vector_type(ir.IntType(1), lanes), 1), constant(0, output, lanes)
        return replace_lanes(builder, _label(name, dtypes), every, zeros, operands, on_element)
    outcome = _INLINE[inputs[0].kind][name](*_unpack_all(builder, operands, dtypes))
    if not isinstance(outcome, Limited):
        return pack(outcome, output)
    return mend_lanes(outcome.holds, pack(outcome.result, output), _label(name, dtypes), operands, on_element)


def is_inline(name: str, dtypes: Sequence[np.dtype[Any]]) -> bool:
    """Whether `apply` does without a call to libm or NumPy, but for rare operands."""
    return name == "where" or name in _INLINE[dtypes[0].kind]


def _label(name: str, dtypes: Sequence[np.dtype[Any]]) -> str:
    return ".".join(["lanes", name, *(f"{dtype.kind}{dtype.itemsize}" for dtype in dtypes)])


def _call_library(
    builder: ir.IRBuilder, name: str, operands: Sequence[ir.Value], dtypes: Sequence[np.dtype[Any]]
) -> ir.Value:
    if dtypes[0].kind == "f" and name in reals.LIBM:
        return pack(reals.LIBM[name](*_parts(*_unpack_all(builder, operands, dtypes))), dtypes[-1])
    return call_on_element(builder, name, operands, dtypes)


def _unpack_all(
    builder: ir.IRBuilder, operands: Sequence[ir.Value], dtypes: Sequence[np.dtype[Any]]
) -> list[Number]:
    return [unpack(builder, operand, dtype) for operand, dtype in zip(operands, dtypes[:-1], strict=True)]


def _parts(*numbers: Any) -> list[Real]:
    return [part for x in numbers for part in ((x.real, x.imag) if isinstance(x, Complex) else (x,))]
