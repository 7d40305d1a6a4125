"""The loop nest for each kind of operation that ends a kernel. Its array results have their storage already.

%y: f64[%n] = sum(%x, axes=[1])    ->    for i < n: y[i] = 0.0
                                         for i < n: for j < m: y[i] += x[i, j] pairwise
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from ssagraph.analysis.nests.bounds import highest
from ssagraph.analysis.ownership import root_of
from ssagraph.ir import Operand, Operation, Shape, Size, Span, Value, type_of
from ssagraph.ir.nests import BOOL, INT64, ONE, ZERO, Buffer, Index, Order, Scalar, cell, dtype_of
from ssagraph.loops.building.arithmetic import constant
from ssagraph.loops.building.builder import Scope
from ssagraph.memory.masked_writes import masking
from ssagraph.ops import slicing
from ssagraph.ops.gathering import index_combine, index_put, index_put_grad, nonzero, selected_shape
from ssagraph.ops.planning import copy, empty, overwrite
from ssagraph.ops.products import matmul, scaled_matmul
from ssagraph.ops.reductions import Reduction, max_, min_, prod, sum_
from ssagraph.ops.scans import recurrence, scan
from ssagraph.ops.slicing import add_slice, append, set_slice, truncate
from ssagraph.ops.sorting import argsort, search, sort
from ssagraph.ops.summation import LEAF
from ssagraph.ops.write_back import write_back

from . import calls, lapack
from .elements import Elements, Position, align


def has_lowering(operation: Operation) -> bool:
    """Whether native code runs it without Python."""
    root = root_of(operation)
    return root.kind.is_by_element or root.kind.is_view or root.kind in _KERNELS or lapack.is_native(root)


def lower_kernel(elements: Elements, root: Operation, *, can_inline: bool) -> None:
    if root.kind in _KERNELS:
        _KERNELS[root.kind](elements, root, *root.args, **root.attrs)
    elif lapack.is_native(root):
        lapack.lower_routine(elements, root, *root.args)
    elif not root.result.type.shape:
        elements.scalars[root.result] = elements.compute(root, ())
    elif can_inline:
        _fill(elements, elements.buffer(root.result), functools.partial(elements.compute, root))
    else:
        calls.ufunc(elements, root)


def _fill(elements: Elements, buffer: Buffer, element: Callable[[Position], Scalar]) -> None:
    with elements.builder.nest(buffer.shape) as position:
        elements.builder.store(buffer, position, element(position))


def _copy(elements: Elements, root: Operation, x: Value) -> None:
    _fill(elements, elements.buffer(root.result), functools.partial(elements.at, x))


def _total(elements: Elements, result: Value, first: complex) -> Buffer:
    """The buffer of a result, or a cell for a scalar one, filled with a number."""
    dtype = result.type.dtype
    buffer = elements.buffer(result) if result.type.shape else elements.builder.allocate(cell(dtype))
    _fill(elements, buffer, lambda _: constant(first, dtype))
    return buffer


def _reduce(elements: Elements, root: Operation, x: Value, *, axes: tuple[int, ...]) -> None:
    builder, kind, dtype = elements.builder, root.kind, root.result.type.dtype
    assert isinstance(kind, Reduction)
    total = _total(elements, root.result, kind.identity(dtype))
    with builder.nest(elements.indices(x.type.shape)) as position:
        kept = tuple(step for axis, step in enumerate(position) if axis not in axes)
        order = Order.PAIRWISE if kind is sum_ and dtype.kind in "fc" else None
        builder.accumulate(total, kept, kind.ufunc.__name__, elements.at(x, position), order)
    if not total.shape:
        elements.scalars[root.result] = builder.load(total)


def _write_slice(elements: Elements, root: Operation, x: Value, index: slicing.Index, value: Operand) -> None:
    builder, array = elements.builder, elements.buffer(root.result)
    spans = [
        (entry.size, size) for entry, size in zip(index, x.type.shape, strict=True) if type(entry) is Span
    ]
    with ExitStack() as stack:
        # A window one element thick keeps its loop, so that it can fuse with a nest over the whole array.
        position = tuple(
            ZERO if count == size == 1 else stack.enter_context(builder.loop(elements.index(count)))
            for count, size in spans
        )
        element, target = elements.at(value, position, array.dtype), elements.select(index, position)
        if root.kind is add_slice:
            builder.accumulate(array, target, "add", element)
        else:
            with builder.when(
                _is_written(elements, root, position) if array.storage.is_visible else np.True_
            ):
                builder.store(array, target, element)


def _is_written(elements: Elements, write: Operation, position: Position) -> Scalar:
    """False for an element that a masked write leaves alone. `store_writes` relies on this."""
    found, builder = masking(write, lambda x: x not in elements.storages), elements.builder
    flags: dict[Operand, Scalar] = dict.fromkeys(found.kept, np.False_) if found else {}
    for choice, (condition, *arms) in found.choices.items() if found else ():
        holds = elements.at(condition, position, BOOL)
        then, otherwise = (
            builder.compute("logical_and", test, flags.get(arm, np.True_))
            for test, arm in zip((holds, builder.compute("logical_not", holds)), arms, strict=True)
        )
        flags[choice] = builder.compute("logical_or", then, otherwise)
    return flags.get(write.args[2], np.True_)


def _add_slice(elements: Elements, root: Operation, x: Value, index: slicing.Index, value: Operand) -> None:
    """Along a step of 0, as in a broadcast that is decided at run time, the terms make a pairwise sum."""
    builder, array = elements.builder, elements.buffer(root.result)
    spans = [elements.indices(entry) for entry in index if isinstance(entry, Span)]
    repeats = [
        builder.compute("equal", step, ZERO, dtype=BOOL) if highest(size) > LEAF else np.False_
        for _, size, step in (spans if array.dtype.kind in "fc" else ())
    ]
    any_repeats = builder.reduce("logical_or", np.False_, repeats)
    arms = Scope(builder.scope), Scope(builder.scope)
    with builder.inside(arms[1]):
        _write_slice(elements, root, x, index, value)
    if any_repeats is not np.False_:
        with builder.inside(arms[0]):
            pairs = [
                (flag, size, builder.integer("minimum", size, 1))
                for flag, (_, size, _) in zip(repeats, spans, strict=True)
            ]
            outer = [builder.choose(flag, one, size) for flag, size, one in pairs]
            inner = [builder.choose(flag, size, ONE) for flag, size, _ in pairs]
            with builder.nest(outer) as first, builder.nest(inner) as steps:
                term = elements.at(value, tuple(map(Index.__add__, first, steps)), array.dtype)
                builder.accumulate(array, elements.select(index, first), "add", term, Order.PAIRWISE)
    builder.branch(any_repeats, *arms)


def _scatter(
    elements: Elements,
    root: Operation,
    x: Value,
    index: slicing.Index,
    value: Operand,
    *,
    accumulate: bool = False,
    of: str | None = None,
) -> None:
    builder, array = elements.builder, elements.buffer(root.result)
    with builder.nest(elements.indices(selected_shape(index))) as position:
        element, target = (
            elements.at(value, position, None if of else array.dtype),
            elements.select(index, position),
        )
        if of:
            before = builder.cast(builder.load(array, target), dtype_of(element))
            element = builder.cast(builder.compute(of, before, element, may_wrap=True), array.dtype)
        if accumulate:
            builder.accumulate(array, target, "add", element)
        else:
            builder.store(array, target, element)


def _index_put_grad(
    elements: Elements,
    root: Operation,
    g: Value,
    index: slicing.Index,
    shape: Shape,
    *,
    accumulate: bool,
    **_: object,
) -> None:
    """Takes each cotangent and clears it, last write first, so that an overwritten one gets nothing."""
    builder, (x_grad, value_grad) = elements.builder, root.results
    array, total = elements.buffer(x_grad), _total(elements, value_grad, 0)
    sizes = elements.indices(selected_shape(index))
    with builder.nest(sizes) as forward:
        position = tuple(size - 1 - step for size, step in zip(sizes, forward, strict=True))
        source = elements.select(index, position)
        builder.accumulate(
            total, align(shape, position), "add", builder.cast(builder.load(array, source), total.dtype)
        )
        if not accumulate:
            builder.store(array, source, constant(0, array.dtype))
    if not total.shape:
        elements.scalars[value_grad] = builder.load(total)


def _append(elements: Elements, root: Operation, vector: Value, value: Operand, size: Size) -> None:
    grown, (end,) = elements.buffer(root.result), elements.indices(vector.type.shape)
    part = grown._replace(shape=elements.indices(type_of(value).shape))
    with elements.builder.nest(part.shape) as position:
        elements.builder.store(grown, (end + part.offset(position),), elements.at(value, position))


def _nonzero(elements: Elements, root: Operation, mask: Value, count: Size) -> None:
    builder = elements.builder
    found = builder.allocate(cell(INT64))
    builder.store(found, (), ZERO)
    with (
        builder.nest(elements.indices(mask.type.shape)) as position,
        builder.when(elements.at(mask, position)),
    ):
        place = builder.load_index(found)
        builder.store(elements.buffer(root.result), (place,), position[0])
        builder.store(found, (), place + 1)


def _write_back(
    elements: Elements, root: Operation, target: Value, new: Value, old: Value | None = None
) -> None:
    """Elements are compared by their bits, and the parts of a complex number one by one."""
    builder, array = elements.builder, elements.buffer(target)
    if old is None:
        return _fill(
            elements,
            array,
            lambda position: builder.load(array._replace(storage=elements.storages[new]), position),
        )
    parts = 2 if array.dtype.kind == "c" else 1
    words = Buffer(array.storage, np.dtype(f"u{array.dtype.itemsize // parts}"), (array.size * parts,))
    with builder.nest(words.shape) as position:
        after, before = (
            builder.load(words._replace(storage=elements.storages[x]), position) for x in (new, old)
        )
        with builder.when(builder.compute("not_equal", after, before, dtype=BOOL)):
            builder.store(words, position, after)
    return None


def _scan(elements: Elements, root: Operation, x: Value, *, of: str, axis: int) -> None:
    def step(previous: Scalar, position: Position, _: Position) -> Scalar:
        return elements.builder.compute(of, previous, elements.at(x, position), may_wrap=True)

    _sweep(elements, root.result, x, axis, step, backward=False)


def _recurrence(
    elements: Elements, root: Operation, factors: Operand, terms: Value, *, axis: int, transposed: bool
) -> None:
    builder = elements.builder

    def step(previous: Scalar, position: Position, before: Position) -> Scalar:
        factor = elements.at(factors, before if transposed else position)
        carried = builder.compute("scale", previous, factor)
        carried = builder.compute("where", builder.cast(factor, BOOL), carried, constant(0, terms.type.dtype))
        return builder.compute("add", elements.at(terms, position), carried)

    _sweep(elements, root.result, terms, axis, step, backward=transposed)


def _sweep(
    elements: Elements,
    result: Value,
    first: Value,
    axis: int,
    step: Callable[[Scalar, Position, Position], Scalar],
    *,
    backward: bool,
) -> None:
    """Copy the first slab across the axis, and fill each other by `step(previous, position, before)`."""
    builder, array = elements.builder, elements.buffer(result)
    length, across = array.shape[axis], array.shape[axis + 1 :]

    def place(count: Index) -> Index:
        return length - 1 - count if backward else count

    with builder.when(builder.less_equal(1, length)), builder.nest(array.shape[:axis]) as outer:
        with builder.nest(across) as inner:
            start = (*outer, place(ZERO), *inner)
            builder.store(array, start, elements.at(first, start))
        with builder.nest((length - 1, *across)) as (count, *rest):
            before, here = ((*outer, place(n), *rest) for n in (count, count + 1))
            builder.store(array, here, step(builder.load(array, before), here, before))


def _search(elements: Elements, root: Operation, vector: Value, values: Operand, *, right: bool) -> None:
    """The answer is found bit by bit, from the highest, with no branch to mispredict."""
    builder, (size,) = elements.builder, elements.indices(vector.type.shape)
    halvings = _bit_length(elements, size)

    def sorts_before(a: Scalar, b: Scalar) -> Scalar:
        is_after = builder.compute("greater_equal", a, b, dtype=BOOL)
        return builder.compute(
            "logical_and",
            builder.compute("logical_not", is_after),
            builder.compute("equal", a, a, dtype=BOOL),
        )

    def answer(position: Position) -> Scalar:
        value, found = elements.at(values, position), builder.allocate(cell(INT64))
        builder.store(found, (), ZERO)
        with builder.loop(halvings) as count:
            known = builder.load_index(found)
            guess = builder.integer(
                "minimum", known + builder.integer("left_shift", 1, halvings - 1 - count), size
            )
            last = elements.at(vector, (guess - 1,))
            passes = (
                builder.compute("logical_not", sorts_before(value, last))
                if right
                else sorts_before(last, value)
            )
            builder.store(found, (), builder.choose(passes, guess, known))
        return builder.load(found)

    if root.result.type.shape:
        _fill(elements, elements.buffer(root.result), answer)
    else:
        elements.scalars[root.result] = answer(())


def _bit_length(elements: Elements, size: Index) -> Index:
    """That of a size, or one more."""
    if size.constant is not None:
        return Index.of(size.offset.bit_length())
    builder = elements.builder
    logarithm = builder.compute("log2", builder.cast(size + 1, np.dtype(float)))
    bits = builder.cast(
        builder.compute("ceil", builder.compute("multiply", logarithm, np.float64(1 + 2**-40))), INT64
    )
    assert isinstance(bits, Index)
    return bits


_KERNELS: dict[object, Callable[..., None]] = {
    empty: lambda *_, **__: None,
    truncate: lambda *_: None,
    copy: _copy,
    overwrite: _write_slice,
    set_slice: _write_slice,
    add_slice: _add_slice,
    index_put: _scatter,
    index_combine: _scatter,
    index_put_grad: _index_put_grad,
    append: _append,
    nonzero: _nonzero,
    write_back: _write_back,
    scan: _scan,
    recurrence: _recurrence,
    search: _search,
    matmul: calls.matmul,
    scaled_matmul: calls.matmul,
    sort: calls.sort,
    argsort: calls.sort,
    **dict.fromkeys((sum_, prod, max_, min_), _reduce),
}
