"""The loop nest for each kind of operation that ends a kernel. Its results are in memory already."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from ssagraph.analysis.costs import bound
from ssagraph.analysis.ownership import root_of
from ssagraph.ir import Operand, Operation, Span, Value, type_of
from ssagraph.ops.gathering import Scatter, index_combine, index_put, index_put_grad, nonzero, selected_shape
from ssagraph.ops.planning import copy, empty, overlay, overwrite
from ssagraph.ops.pointwise import Pointwise
from ssagraph.ops.products import matmul, scaled_matmul
from ssagraph.ops.reductions import max_, min_, prod, sum_
from ssagraph.ops.scans import recurrence, scan
from ssagraph.ops.slicing import add_slice, append, set_slice, span_shape, truncate
from ssagraph.ops.sorting import argsort, search, sort
from ssagraph.ops.summation import LEAF
from ssagraph.ops.write_back import write_back

from . import scalar
from .elements import Elements, Position, align
from .instructions import (
    BIT,
    INT64,
    ONE,
    ZERO,
    Hints,
    copy_bytes,
    is_true,
    item,
    larger,
    product,
    smaller,
    stack_slot,
)
from .lapack import emit_routine, has_loop
from .products import emit_matmul
from .reductions import emit_reduction
from .scans import emit_recurrence, emit_scan
from .sorting import emit_search, emit_sort
from .sums import CompensatedSum
from .write_back import emit_write_back


def has_lowering(operation: Operation) -> bool:
    kind = root_of(operation).kind
    return (
        kind.is_by_element
        or kind.is_view
        or kind is empty
        or kind in _EMITTERS
        or has_loop(root_of(operation))
    )


def can_inline(operation: Operation) -> bool:
    """False for an elementwise op that NumPy's own vectorised loop does faster than a call per element."""
    kind = operation.kind
    return not isinstance(kind, Pointwise) or scalar.is_inline(kind.name, kind.dtypes(*operation.args))


def emit_kernel(elements: Elements, root: Operation) -> ir.Value | None:
    """A kernel that allocates memory of its own returns whether that failed."""
    if root.kind in _EMITTERS:
        return _EMITTERS[root.kind](elements, root)
    if has_loop(root):
        emit_routine(elements, root)
    elif can_inline(root) or not root.result.type.shape:
        _fill(elements, root.result, lambda position: elements.compute(root, position))
    else:
        _call_ufunc(elements, root)
    return None


def _fill(elements: Elements, array: Value, element: Callable[[Position], ir.Value]) -> None:
    def store(position: Position) -> None:
        elements.builder.store(element(position), elements.address(array, position))

    assert array.operation is not None
    elements.for_each(array.type.shape, array.operation, store)


def _combine(
    elements: Elements, array: Value, position: Position, term: ir.Value, dtype: Any, ufunc: str = "add"
) -> None:
    """Combine a term into an element, computing in the term's `dtype`."""
    builder, address, stored = elements.builder, elements.address(array, position), array.type.dtype
    before = scalar.cast(builder, elements.load(address, stored), stored, dtype)
    total = scalar.apply(builder, ufunc, [before, term], (dtype,) * 3)
    builder.store(scalar.cast(builder, total, dtype, stored), address)


def _copy(elements: Elements, root: Operation) -> None:
    _fill(elements, root.result, lambda position: elements.at(root.args[0], position))


def _write(elements: Elements, root: Operation) -> None:
    array, (_, index, value) = root.result, root.args
    dtype = type_of(value if root.kind is index_combine else array).dtype

    def write(position: Position) -> None:
        element, target = elements.at(value, position, dtype), elements.select(index, position)
        if root.kind in (add_slice, index_combine) or root.attrs.get("accumulate"):
            _combine(elements, array, target, element, dtype, root.attrs.get("of", "add"))
        else:
            elements.builder.store(element, elements.address(array, target))

    if isinstance(root.kind, Scatter):
        # The order decides which write to a repeated position wins.
        with elements.positions(selected_shape(index)) as position:
            write(position)
    else:
        elements.for_each(span_shape(index), root, write)


def _add_slice(elements: Elements, root: Operation) -> None:
    """Along a step of 0, as in a broadcast that is decided at run time, the terms make a sum."""
    builder, (_, index, value), dtype = elements.builder, root.args, root.result.type.dtype
    shape, spans = span_shape(index), [entry for entry in index if isinstance(entry, Span)]
    repeats = {
        axis: builder.icmp_signed("==", elements.scalar(step), ZERO)
        for axis, (_, size, step) in enumerate(spans)
        if dtype.kind in "fc" and (isinstance(step, Value) or step == 0) and bound(size, math.inf) > LEAF
    }
    if not repeats:
        return _write(elements, root)
    with builder.if_else(functools.reduce(builder.or_, repeats.values()), likely=False) as (summing, plain):
        with summing:
            outer, inner = [elements.extent(axis, size) for axis, size in enumerate(shape)], {}
            for axis, is_repeated in repeats.items():
                whole, one = outer[axis], smaller(builder, outer[axis].stop, ONE)
                outer[axis] = whole._replace(stop=builder.select(is_repeated, one, whole.stop))
                inner[axis] = whole._replace(stop=builder.select(is_repeated, whole.stop, ONE))
            with elements.loops.nest(outer, Hints(vectors=0)) as first:
                total = CompensatedSum(builder, dtype)
                with elements.loops.nest(list(inner.values()), Hints(vectors=0)) as steps:
                    moved = {axis: builder.add(first[axis], k) for axis, k in zip(inner, steps, strict=True)}
                    total.add(elements.at(value, [moved.get(*pair) for pair in enumerate(first)], dtype))
                _combine(elements, root.result, elements.select(index, first), total.value(), dtype)
        with plain:
            _write(elements, root)


def _overlay(elements: Elements, root: Operation) -> None:
    builder, (x, index, _), window = elements.builder, root.args, span_shape(root.args[1])
    sizes, split = elements.sizes(x.type.shape), next(iter(elements.parts), None)

    def copy_margins(axis: int, counters: dict[int, ir.Value]) -> None:
        """What lies before and after the window along one axis, at a position inside it along the earlier."""
        outer = elements.select(index[:axis], list(counters.values()))
        start = larger(builder, smaller(builder, elements.scalar(index[axis].start), sizes[axis]), ZERO)
        stop = builder.add(start, elements.scalar(window[axis]))
        row = product(builder, [INT64(x.type.dtype.itemsize), *sizes[axis + 1 :]])
        for first, count in ((ZERO, start), (stop, builder.sub(sizes[axis], stop))):
            corner = [*outer, first, *[ZERO] * (len(sizes) - axis - 1)]
            target, source = (elements.address(array, corner) for array in (root.result, x))
            copy_bytes(builder, target, source, builder.mul(count, row))

    for axis in range(len(sizes)):
        if window[axis] != x.type.shape[axis]:
            is_mine = BIT(1)
            if split is not None and axis <= split:
                is_mine = builder.icmp_signed("==", elements.parts[split].start, ZERO)
            with builder.if_then(is_mine), elements.nest(window, range(axis)) as counters:
                copy_margins(axis, counters)
    _write(elements, root)


def _index_put_grad(elements: Elements, root: Operation) -> None:
    """Takes each cotangent and clears it, last write first, so that an overwritten one gets nothing."""
    builder, index = elements.builder, root.args[1]
    x_grad, value_grad = root.results
    with elements.positions(value_grad.type.shape) as position:
        builder.store(scalar.constant(0, value_grad.type.dtype), elements.address(value_grad, position))
    sizes = elements.sizes(selected_shape(index))
    with elements.positions(selected_shape(index)) as forward:
        position = [
            builder.sub(builder.sub(size, ONE), step) for size, step in zip(sizes, forward, strict=True)
        ]
        source = elements.select(index, position)
        taken = elements.at(x_grad, source, value_grad.type.dtype)
        _combine(elements, value_grad, align(value_grad.type.shape, position), taken, value_grad.type.dtype)
        if not root.attrs["accumulate"]:
            builder.store(scalar.constant(0, x_grad.type.dtype), elements.address(x_grad, source))


def _append(elements: Elements, root: Operation) -> None:
    builder, (tape, value, _) = elements.builder, root.args
    shape = type_of(value).shape

    def store(position: Position) -> None:
        offset = builder.add(
            elements.scalar(tape.type.shape[0]), elements.flatten(shape, position), flags=["nsw"]
        )
        element = elements.at(value, position)
        builder.store(element, item(builder, elements.known[root.result], offset, element.type))

    elements.for_each(shape, root, store)


def _nonzero(elements: Elements, root: Operation) -> None:
    builder, mask = elements.builder, root.args[0]
    found = stack_slot(builder, INT64, ZERO)
    with elements.positions(mask.type.shape) as position:
        with builder.if_then(is_true(builder, elements.at(mask, position))):
            count = builder.load(found, typ=INT64)
            builder.store(position[0], elements.address(root.result, [count]))
            builder.store(builder.add(count, ONE), found)


def _call_ufunc(elements: Elements, root: Operation) -> None:
    builder, dtypes = elements.builder, root.kind.dtypes(*root.args)
    operands: list[Operand] = [*root.args, root.result]
    with elements.loops.strips(elements.flat_extent(root.result.type.shape)) as (start, stop, _):
        pointers, steps = [], []
        for x, dtype in zip(operands, dtypes, strict=True):
            if type_of(x).shape:
                pointers.append(item(builder, elements.known[x], start, scalar.llvm_type(dtype)))
                steps.append(INT64(dtype.itemsize))
            else:
                pointers.append(stack_slot(builder, scalar.llvm_type(dtype), elements.at(x, (), dtype)))
                steps.append(ZERO)
        scalar.call_loop(builder, root.kind.name, dtypes, pointers, [builder.sub(stop, start)], steps)
        elements.loops.count(builder.sub(stop, start))


_EMITTERS: dict[Any, Callable[[Elements, Operation], ir.Value | None]] = {
    copy: _copy,
    overlay: _overlay,
    overwrite: _write,
    set_slice: _write,
    add_slice: _add_slice,
    index_put: _write,
    index_combine: _write,
    index_put_grad: _index_put_grad,
    append: _append,
    truncate: lambda elements, root: None,
    nonzero: _nonzero,
    write_back: emit_write_back,
    matmul: emit_matmul,
    scaled_matmul: emit_matmul,
    scan: emit_scan,
    recurrence: emit_recurrence,
    sort: emit_sort,
    argsort: emit_sort,
    search: emit_search,
    **dict.fromkeys((sum_, prod, max_, min_), emit_reduction),
}
