"""Folds the integer and logical operations of the loop IR, and bounds the results of those that stay."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ssagraph.analysis.nests.bounds import at_most, cannot_wrap, is_nonzero
from ssagraph.ir.nests import (
    BOOL,
    INT64,
    ONE,
    ZERO,
    Definition,
    DType,
    Index,
    Scalar,
    Store,
    Var,
    dtype_of,
    variables_in,
)

TRUE, FALSE = np.True_, np.False_
# On ints, each of these follows one operand in most of a loop: a subscript that wraps, or is clamped.
PIECEWISE = "remainder", "minimum", "maximum", "where"
# A larger polynomial is better left as the operation that makes it.
_MOST_TERMS = 12
_MOST_STEPS = 128


def constant(value: complex | np.generic, dtype: DType) -> Scalar:
    with np.errstate(all="ignore"):
        number: np.generic = np.asarray(value).astype(dtype).flat[0]
    return Index.of(int(number.item())) if dtype == INT64 else number


def identity(accumulation: Store) -> Scalar:
    """The term that changes no total, not even the sign of a zero."""
    combine, dtype = accumulation.combine, accumulation.buffer.dtype
    if combine == "add":
        return constant(complex(-0.0, -0.0) if dtype.kind == "c" else -0.0 if dtype.kind == "f" else 0, dtype)
    if combine in ("multiply", "logical_and"):
        return constant(1, dtype)
    is_upward = combine in ("maximum", "larger", "logical_or")
    if dtype.kind in "iu":
        return constant(getattr(np.iinfo(dtype.str), "min" if is_upward else "max"), dtype)
    if dtype.kind == "b":
        return constant(not is_upward, dtype)
    far = -math.inf if is_upward else math.inf
    return constant(complex(far, far) if dtype.kind == "c" else far, dtype)


def skips_nans(accumulation: Store) -> bool:
    """Whether it passes over a term that is NaN, but keeps a total that is, as Python's `max` does.

    A term must then be combined with the identity before it can stand for a total.
    """
    return accumulation.combine in ("larger", "smaller") and accumulation.buffer.dtype.kind == "f"


def defined_by(x: Scalar, *ops: str) -> Definition | None:
    var = x.variable if isinstance(x, Index) else x
    return var.definition if isinstance(var, Var) and var.definition and var.definition.op in ops else None


def polynomial(op: str, operands: Sequence[Scalar], *, may_wrap: bool) -> Index | None:
    """The result of a ring operation on int64."""
    a, b = operands[0], operands[-1]
    if op not in ("add", "subtract", "multiply", "negative") or not (
        isinstance(a, Index) and isinstance(b, Index)
    ):
        return None
    result = a + b if op == "add" else a - b if op == "subtract" else a * b if op == "multiply" else -a
    is_small = len(result.terms) <= _MOST_TERMS and all(
        len(factors) <= 4 and abs(c) < 2**63 for factors, c in result.terms.items()
    )
    return result if is_small and (not may_wrap or cannot_wrap(result)) else None


def fold(op: str, operands: Sequence[Scalar]) -> Scalar | None:
    """An operand or a constant that the operation is proved to equal."""
    a, b = operands[0], operands[-1]
    if op == "where":
        return (operands[1] if a else b) if isinstance(a, np.bool_) else None
    if isinstance(a, Index) and isinstance(b, Index):
        return _fold_integers(op, a, b)
    if op == "logical_not" and isinstance(a, np.bool_):
        return ~a
    if op in ("logical_and", "logical_or") and dtype_of(a) == dtype_of(b) == BOOL:
        for known, other in ((a, b), (b, a)):
            if isinstance(known, np.bool_):
                return other if known == (op == "logical_and") else known
    return None


def _fold_integers(op: str, a: Index, b: Index) -> Scalar | None:
    match op:
        case "less_equal":
            return TRUE if at_most(a, b) else FALSE if at_most(b + 1, a) else None
        case "equal" | "not_equal" if a == b or is_nonzero(a - b):
            return np.bool_((a == b) == (op == "equal"))
        case "minimum" | "maximum":
            low, high = (a, b) if at_most(a, b) else (b, a) if at_most(b, a) else (None, None)
            return low if op == "minimum" else high
        case "remainder" if at_most(0, a) and at_most(a + 1, b):
            return a
        case "floor_divide" | "remainder" if (divisor := b.constant) and divisor > 0:
            if all(c % divisor == 0 for factors, c in a.terms.items() if factors):
                quotient = Index({factors: c // divisor for factors, c in a.terms.items() if c // divisor})
                return quotient if op == "floor_divide" else Index.of(a.offset % divisor)
    return None


def canonical(op: str, operands: tuple[Scalar, ...]) -> tuple[str, tuple[Scalar, ...]]:
    """One spelling for what has several. Python's `max(a, b)` becomes `larger`, so that it can accumulate."""
    a, b = operands[0], operands[-1]
    if op in ("greater", "greater_equal") and dtype_of(a) == dtype_of(b):
        return op.replace("greater", "less"), (b, a)
    if op == "where" and (test := defined_by(a, "less", "less_equal")):
        chosen, is_integer = operands[1], isinstance(b, Index)
        if (is_integer or (test.op == "less" and dtype_of(b).kind in "iuf")) and _are(
            test.arguments, b, chosen
        ):
            return "maximum" if is_integer else "larger", (b, chosen)
        if (is_integer or (test.op == "less" and dtype_of(b).kind in "iuf")) and _are(
            test.arguments, chosen, b
        ):
            return "minimum" if is_integer else "smaller", (b, chosen)
    return op, operands


def key(x: Scalar) -> object:
    """Equal only for interchangeable operands: 0.0 and -0.0 differ."""
    return (x.dtype, x.tobytes()) if isinstance(x, np.generic) else x


def _are(operands: Sequence[Scalar], *others: Scalar) -> bool:
    return list(map(key, operands)) == list(map(key, others))


def result_variable(op: str, operands: tuple[Scalar, ...], dtype: DType) -> Var:
    """With its definition and its range. A long chain of integers is cut, since analyses recurse along it."""
    steps = 1 + sum([var.steps for var in variables_in(operands)]) if dtype in (INT64, BOOL) else 0
    result = _bounded(op, operands, dtype)
    if steps > _MOST_STEPS:
        lower, upper = (tuple(x for x in xs if not x.variables) for xs in (result.lower, result.upper))
        return Var(dtype, lower=lower, upper=upper, typical=result.typical)
    result.definition, result.steps = Definition(op, operands), steps
    return result


def _bounded(op: str, operands: Sequence[Scalar], dtype: DType) -> Var:
    a, b = operands[0], operands[-1]
    if dtype != INT64:
        return Var(dtype)
    if op == "cast" and dtype_of(a) == BOOL:
        return Var(lower=(ZERO,), upper=(ONE,), typical=1)
    if op == "where" and isinstance(chosen := operands[1], Index) and isinstance(b, Index):
        return Var(choices=(chosen, b), typical=max(chosen.typical, b.typical))
    if isinstance(a, Index) and isinstance(b, Index):
        if op == "minimum":
            return Var(upper=(a, b), choices=(a, b), typical=float(np.fmin(a.typical, b.typical)))
        if op == "maximum":
            return Var(lower=(a, b), choices=(a, b), typical=float(np.maximum(a.typical, b.typical)))
        if op == "remainder" and at_most(0, b):
            return Var(lower=(ZERO,), upper=(b - 1 if at_most(1, b) else b,), typical=b.typical / 2)
        if op == "floor_divide" and at_most(1, b):
            typical = a.typical / max(b.typical, 1)
            if at_most(0, a):
                return Var(lower=(ZERO,), upper=(a,), typical=typical)
            return Var(typical=typical)
    return Var()
