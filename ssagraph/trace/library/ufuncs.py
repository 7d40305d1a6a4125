"""NumPy's ufuncs: promotion, broadcasting, `out=` and `where=`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import broadcast_together, fit_into
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import Pointwise, astype
from ssagraph.ops.reductions import all_axes, max_
from ssagraph.ops.shapes import broadcast

from .. import layout
from ..handles import Array, wrap
from ..indexing import select
from ..mixed import COMPARISONS, for_each_type, is_mixed, without_branches
from ..operands import as_dtype, operand, require_fits, strong
from ..rules import implements, require_default
from ..views import Gather


def apply(ufunc: np.ufunc, *args: Any, out: Any = None, where: Any = True, dtype: Any = None) -> Any:
    """`ufunc(*args)`, where a last extra argument is `out`."""
    if not ufunc.nin <= len(args) <= ufunc.nin + (out is None):
        raise TypeError(f"{ufunc.__name__}() takes {ufunc.nin} inputs, but {len(args)} arguments were given")
    inputs, out = args[: ufunc.nin], args[ufunc.nin] if args[ufunc.nin :] else out
    op = ew.UFUNCS[ufunc]
    if any(map(is_mixed, inputs)):
        again = partial(apply, ufunc, out=out, where=where, dtype=dtype)
        shortcut = without_branches(op, inputs)
        return again(*shortcut[0]) if shortcut else for_each_type(again, inputs)
    operands = _promoted(ufunc, [operand(x) for x in inputs], dtype)
    if out is None:
        require_default("where", where, True)
        return like(_compute(op, broadcast_together(operands)), inputs)
    target = output_array(out)
    if any(type_of(x).rank > len(target.sizes) for x in operands):
        raise ValueError("non-broadcastable output operand doesn't match the broadcast shape")
    spread = [broadcast(fit_into(x, target.sizes), target.sizes) if type_of(x).shape else x for x in operands]
    return store(_compute(op, spread), target, where=where, name=ufunc.__name__)


def like(result: Operand, sources: Sequence[Any]) -> Any:
    """A result that is laid out in memory as its sources are."""
    arrays = [(x.sizes, x.layout) for x in sources if isinstance(x, Array)]
    return wrap(result, layout.like(type_of(result).shape, arrays))


def output_array(out: Any) -> Array:
    out = out[0] if isinstance(out, tuple) and len(out) == 1 else out
    if not isinstance(out, Array):
        raise TypeError("return arrays must be of ArrayType")
    out.require_writable("output array is read-only")
    return out


def store(
    result: Operand, target: Array, *, where: Any = True, name: str, casting: Any = "same_kind"
) -> Array:
    """Put a result into the array given as `out`."""
    source, dtype = type_of(result).dtype, target.type.dtype
    if not np.can_cast(source, dtype, casting):
        raise TypeError(
            f"Cannot cast '{name}' output from {source!r} to {dtype!r} with casting rule {casting!r}"
        )
    result = astype(result, dtype)
    if where is not True:
        mask = operand(where)
        if type_of(mask).dtype != bool:
            raise TypeError("`where` must be an array of bools")
        mask, result = (broadcast(fit_into(x, target.sizes), target.sizes) for x in (mask, result))
        result = ew.where(mask, result, target.read())
    target.write(result)
    return target


def _promoted(ufunc: np.ufunc, operands: list[Operand], dtype: Any) -> list[Operand]:
    op = ew.UFUNCS[ufunc]
    if all(type_of(x).weak for x in operands) and dtype is None:
        return [strong(x) for x in operands]
    if dtype is not None:
        given: Any = [type(type_of(x).scalar(0)) if type_of(x).weak else type_of(x).dtype for x in operands]
        signature = (*[None] * ufunc.nin, as_dtype(dtype))
        loop = ufunc.resolve_dtypes(
            (*[np.dtype(bool) if d is bool else d for d in given], None), signature=signature
        )
        operands = [x if type_of(x).weak else astype(x, d) for x, d in zip(operands, loop, strict=False)]
    else:
        loop = op.dtypes(*operands)
    is_exact = op.name in COMPARISONS and loop[0].kind in "iu"
    if is_exact and any(type_of(x) == INT for x in operands):
        # A Python int is compared as it is, even with a dtype too small for it.
        return [_widest(x) for x in operands]
    for x, wanted in zip(operands, loop, strict=False):
        if type_of(x) == INT and wanted.kind in "iu":
            require_fits(x, wanted)
    if dtype is not None or ufunc in (np.logical_and, np.logical_or, np.logical_xor):
        return [astype(x, d) for x, d in zip(operands, loop, strict=False)]
    return [
        float(x) if type(x) is int and abs(x) > sizes.INT_MAX and d.kind in "fc" else x
        for x, d in zip(operands, loop, strict=False)
    ]


def _widest(x: Operand) -> Operand:
    if type(x) is int and not -sizes.INT_MAX - 1 <= x <= sizes.INT_MAX:
        return np.uint64(x)
    return astype(x, np.uint64 if type_of(x).dtype == np.uint64 else np.int64)


def _compute(op: Pointwise, operands: Sequence[Operand]) -> Operand:
    if op is ew.power and op.dtypes(*operands)[1].kind == "i":
        is_negative = ew.less(operands[1], 0)
        any_negative = max_(is_negative, axes=all_axes(is_negative))
        ensure(
            ew.logical_not(any_negative), ValueError, "Integers to negative integer powers are not allowed."
        )
    return op(*operands)


@implements(np.add.at)
def add_at(a: Any, indices: Any, b: Any) -> None:
    target = output_array(a)
    view = select(target, indices, accumulate=True).view
    value = strong(operand(b))
    if not isinstance(view.stages[-1], Gather):
        apply(np.add, target.viewed(view), wrap(value), out=target.viewed(view))
    elif view.part or not np.can_cast(type_of(value).dtype, target.type.dtype, "same_kind"):
        raise CompileError("np.add.at with these dtypes is not supported yet", "Cast the values first.")
    else:
        target.viewed(view).write(fit_into(value, view.shape))


@implements(np.subtract.at)
def subtract_at(a: Any, indices: Any, b: Any) -> None:
    value = strong(operand(b))
    add_at(
        a,
        indices,
        wrap(ew.negative(astype(value, np.result_type(type_of(value).dtype, output_array(a).type.dtype)))),
    )


@implements(np.divmod)
def divmod_(a: Any, b: Any) -> tuple[Any, Any]:
    return apply(np.floor_divide, a, b), apply(np.remainder, a, b)


for _ufunc in ew.UFUNCS:
    implements(_ufunc, takes_mixed=True)(partial(apply, _ufunc))
