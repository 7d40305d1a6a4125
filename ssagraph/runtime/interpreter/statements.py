"""The Python statement for one step: a call of its kernel, or an operator that does the same sooner."""

from __future__ import annotations

from functools import partial

import numpy as np

from ssagraph.ir import Operand, Span, is_literal, type_of
from ssagraph.ir.values import WEAK_TYPES
from ssagraph.ops.checks import check
from ssagraph.ops.definition import Kernel, Update, applies
from ssagraph.ops.pointwise import Pointwise
from ssagraph.ops.slicing import Index, add_slice, numpy_slice, set_slice, slice_
from ssagraph.ops.warning import warn

from ..script import Script
from .steps import Step, is_plain

_ARITHMETIC = {"add": "{0} + {1}", "subtract": "{0} - {1}", "multiply": "{0} * {1}", "negative": "-{0}"}
_COMPARISONS = {
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
}
_REAL = {**_ARITHMETIC, **_COMPARISONS, "absolute": "abs({0})"}
_BITWISE = {"bitwise_and": "{0} & {1}", "bitwise_or": "{0} | {1}", "bitwise_xor": "{0} ^ {1}"}
_LOGIC = {**_BITWISE, "logical_and": "{0} & {1}", "logical_or": "{0} | {1}"}

# By the kind of the operands. NumPy's scalars do what its ufuncs do.
_ON_NUMPY_SCALARS = {
    "b": {**_LOGIC, "logical_not": "~{0}"},
    **dict.fromkeys("iu", _REAL | _BITWISE | {"floor_divide": "{0} // {1}", "remainder": "{0} % {1}"}),
    "f": {**_REAL, "divide": "{0} / {1}"},
    "c": _ARITHMETIC,
}
# Python's own leave to the kernel what they would do otherwise: an int must wrap, and nothing may raise.
_ON_PYTHON_SCALARS = {
    "b": {**_LOGIC, "logical_not": "not {0}"},
    "i": {
        **{name: f"n if (n := {form}).bit_length() < 64 else {{call}}" for name, form in _ARITHMETIC.items()},
        **_COMPARISONS,
        **_BITWISE,
        "floor_divide": "{0} // {1} if {1} > 0 else {call}",
        "remainder": "{0} % {1} if {1} > 0 else {call}",
        "minimum": "{0} if {0} < {1} else {1}",
        "maximum": "{0} if {0} > {1} else {1}",
    },
    "f": {**_REAL, "divide": "{0} / {1} if {1} else {call}"},
}


def statement(script: Script, step: Step) -> str:
    operation, kind = step.operation, step.operation.kind
    if kind in (check, warn):
        condition, *_ = step.args
        return f"if {'not ' * (kind is check)}{script.expression(condition)}: {_call(script, step)}"
    if len(step.results) != 1:
        return f"[{script.listed(step.results)}] = {_call(script, step)}"
    result = script.expression(step.results[0])
    if applies(operation, slice_) and is_plain(operation.index):
        return f"{result} = {script.expression(operation.array)}[{_subscript(script, operation.index)}]"
    if applies(operation, set_slice, add_slice) and step.in_place and is_plain(operation.index):
        array, value = script.expression(operation.array), script.expression(step.args[-1])
        operator = "=" if kind is set_slice else "+="
        return f"{array}[{_subscript(script, operation.index)}] {operator} {value}; {result} = {array}"
    if isinstance(kind, Pointwise) and not step.results[0].type.shape:
        return f"{result} = {_on_scalars(script, step, kind)}"
    return f"{result} = {_call(script, step)}"


def _call(script: Script, step: Step) -> str:
    operation, kind = step.operation, step.operation.kind
    if step.in_place and isinstance(kind, Update):
        kernel: Kernel = partial(kind.run_in_place, **operation.attrs)
    else:
        kernel = kind.kernel(operation)
    takes_out = step.out and isinstance(kind, Pointwise) and isinstance(kernel, np.ufunc)
    out = f" out={script.expression(step.out)}" if takes_out else ""
    return f"{script.name_for(kernel, kind.name)}({script.listed(step.args)}{out})"


def _on_scalars(script: Script, step: Step, kind: Pointwise) -> str:
    args, result = step.args, step.results[0].type
    form = None
    if kind.name == "where":
        _, if_true, if_false = args
        form = "{1} if {0} else {2}" if type_of(if_true) == type_of(if_false) == result else None
    elif not result.weak:
        form = _ON_NUMPY_SCALARS[kind.dtypes(*args)[0].kind].get(kind.name)
    elif (common := kind.dtypes(*args)[0]) in [type_.dtype for type_ in WEAK_TYPES.values()]:
        args = tuple(common.type(x).item() if is_literal(x) else x for x in args)
        if all(type_of(x).dtype == common for x in args):
            form = _ON_PYTHON_SCALARS.get(common.kind, {}).get(kind.name)
    return (form or "{call}").format(*map(script.expression, args), call=_call(script, step))


def _subscript(script: Script, index: Index) -> str:
    def entry(x: Operand | Span) -> str:
        if not isinstance(x, Span) or all(map(is_literal, x)):
            return script.expression(numpy_slice(x) if isinstance(x, Span) else x)
        start, size, step = map(script.expression, x)
        if x.step < 0:
            return f"{script.name_for(numpy_slice)}(({start}, {size}, {step}))"
        return f"{start} : {start} + {size}" + ("" if x.step == 1 else f" * {step} : {step}")

    return ", ".join(map(entry, index))
