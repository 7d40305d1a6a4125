"""Runs a region for each item of a batch: on whole batches where every op can, and otherwise in a loop.

A region with a time loop goes into a loop over the items, each of which writes its own row, so that they can
run in vector lanes and threads. But if its steps multiply by a matrix that all items share, they take whole
batches, which makes that one product of matrices.

(x: f64[3]) {                 (xs: f64[8,3]) {
  y = sin(x)            ->      ys = sin(xs)
  s = sum(y, axes=[0])          ss = sum(ys, axes=[1])
}                             }
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ssagraph.analysis.calls import positions_in
from ssagraph.analysis.costs import volume
from ssagraph.analysis.dataflow import dependencies, dependents
from ssagraph.ir import (
    INT,
    Builder,
    Function,
    Operand,
    Operation,
    Region,
    Shape,
    Size,
    Span,
    Value,
    Variable,
    building,
    current_builder,
    once_per_function,
    type_of,
    values_in,
)
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.checks import ensure
from ssagraph.ops.control import Loop, LoopOperation, for_
from ssagraph.ops.definition import Index, Op, applies, bind
from ssagraph.ops.markers import Label, StopGradient
from ssagraph.ops.matrices import transposed
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.products import Matmul
from ssagraph.ops.reductions import Reduction, sum_
from ssagraph.ops.running_products import ProductDerivative
from ssagraph.ops.scans import Scan
from ssagraph.ops.shapes import Broadcast, Reshape, Transpose, broadcast, reshape, zeros
from ssagraph.ops.slicing import Slice, SliceWrite, extend_tape, set_slice, slice_, span_along
from ssagraph.ops.softmax import OverAxes
from ssagraph.ops.warning import warn

from .outlining import Closure, outline
from .regions import region_of, shows_repetition
from .rewrite import Rewriter

# How many elements a temporary may have for the whole batch, unless an argument or a result has more.
_ROOMY = 2**22
# A shared matrix with fewer elements is better kept in registers than handed to BLAS.
_SMALLEST_MATRIX = 256


def map_region(region: Region, batches: Sequence[Operand], count: Size) -> list[Operand]:
    """The results of `region` for each item along the first axis of `batches`, stacked along a first axis."""
    varying, shared, own = set(region.params), Region(), Region(region.params, [], region.results)
    is_observed = False
    for operation in region.operations:
        # From then on, an error must not come ahead of its turn.
        is_observed |= shows_repetition(operation)
        if is_observed or not varying.isdisjoint(operation.inputs):
            varying.update(operation.results)
            own.operations.append(operation)
        else:
            shared.operations.append(operation)
    rewriter = Rewriter()
    rewriter.inline(shared)
    # A loop may also carry values that are alike for all items, such as a count.
    differing = dependents(own.params, dependencies(own))
    if not is_observed and _suits_whole_batches(own, differing, count):
        return _Batcher(rewriter, differing, count).run(own, batches)
    return _in_a_loop(rewriter, own, varying, batches, count)


def _in_a_loop(
    rewriter: Rewriter, region: Region, varying: set[Value], batches: Sequence[Operand], count: Size
) -> list[Operand]:
    stacks = [
        _Stack(result, rewriter, count)
        if varying.isdisjoint(values_in(type_of(result).shape))
        else _OpenStack(result, count)
        for result in region.results
    ]
    loop = Loop(for_, count)
    with current_builder().inside(loop.scope):
        for param, batch in zip(region.params, batches, strict=True):
            rewriter.define(param, slice_(batch, span_along(type_of(batch).shape, 0, loop.counter)))
        for stack, item in zip(stacks, rewriter.inline(region), strict=True):
            stack.put(loop.counter, astype(item, type_of(item).dtype))
    loop.finish({})
    return [stack.get() for stack in stacks]


class _Stack:
    def __init__(self, like: Operand, rewriter: Rewriter, count: Size) -> None:
        self._shape = (count, *rewriter.get(type_of(like).shape))
        self._items = Variable(zeros(type_of(like).with_shape(self._shape)))

    def put(self, position: Operand, item: Operand) -> None:
        item = reshape(item, self._shape[1:])
        self._items.set(set_slice(self._items.get(), span_along(self._shape, 0, position), item))

    def get(self) -> Operand:
        return self._items.get()


class _OpenStack:
    """For items whose sizes are known only once they are made."""

    def __init__(self, like: Operand, count: Size) -> None:
        self._count = count
        self._sizes = [size if isinstance(size, int) else Variable(0) for size in type_of(like).shape]
        self._items = Variable(zeros(type_of(like).with_shape((0,))), grows=True)

    def put(self, position: Operand, item: Operand) -> None:
        for common, size in zip(self._sizes, type_of(item).shape, strict=True):
            if isinstance(common, Variable):
                agrees = ew.logical_or(ew.equal(position, 0), ew.equal(common.get(), size))
                ensure(
                    agrees,
                    ValueError,
                    "vmap needs results of one shape, not sizes {} and {}",
                    common.get(),
                    size,
                )
                common.set(size)
        self._items.set(extend_tape(self._items.get(), item))

    def get(self) -> Operand:
        shape = [size.get() if isinstance(size, Variable) else size for size in self._sizes]
        return reshape(self._items.get(), (self._count, *shape))


def _suits_whole_batches(region: Region, varying: set[Value], count: Size) -> bool:
    def has_rule(operation: Operation, varying: set[Value]) -> bool:
        if varying.isdisjoint(operation.inputs):
            return True
        if isinstance(operation, CallOperation):
            return not any(x.type.weak for x in operation.results)
        if isinstance(operation, LoopOperation):
            # Every item takes the same steps, on arrays of the same sizes.
            carried_sizes = values_in([param.type.shape for param in operation.params])
            return (
                operation.kind is for_
                and varying.isdisjoint(values_in(operation.head))
                and set(operation.params).isdisjoint(carried_sizes)
                and not any(param.type.weak and param in varying for param in operation.params)
            )
        positions = values_in([arg for arg in operation.args if isinstance(arg, tuple)])
        if applies(operation, warn):
            return varying.isdisjoint(values_in(operation.values))
        is_python_scalar = any(result.type.weak for result in operation.results)
        return bool(_rule(operation.kind)) and varying.isdisjoint(positions) and not is_python_scalar

    def largest(operands: Sequence[Operand]) -> float:
        return max((volume((count, *type_of(x).shape)) for x in operands), default=0)

    def shares_matrix(operation: Operation, varying: set[Value]) -> bool:
        shared = (
            [x for x in operation.operands if x not in varying] if isinstance(operation.kind, Matmul) else []
        )
        return len(shared) == 1 and volume(shared[0].type.shape) >= _SMALLEST_MATRIX

    visits = list(_visit(region, varying, False, set()))
    steps = [shares_matrix(operation, own) for operation, own, is_nested in visits if is_nested]
    if not all(has_rule(operation, own) for operation, own, _ in visits) or (steps and not any(steps)):
        return False
    temporaries = [x for operation, own, _ in visits for x in operation.results if x in own]
    return largest(temporaries) <= max(_ROOMY, largest([*region.params, *region.results]))


def _visit(
    region: Region, varying: set[Value], is_nested: bool, seen: set[object]
) -> Iterator[tuple[Operation, set[Value], bool]]:
    """Each operation, also in callees: with the values that vary there, and whether a region is around it."""
    for operation in region.operations:
        yield operation, varying, is_nested
        for nested in operation.regions:
            yield from _visit(nested, varying, True, seen)
        if isinstance(operation, CallOperation) and (positions := positions_in(varying, operation.args)):
            if (key := (operation.callee, positions, is_nested)) not in seen:
                seen.add(key)
                body = operation.callee.body
                yield from _visit(body, _varying_in(body, positions), is_nested, seen)


def _varying_in(body: Region, positions: Sequence[int]) -> set[Value]:
    return dependents([body.params[k] for k in positions], dependencies(body))


@once_per_function
def _batched(function: Function, positions: tuple[int, ...], size: int | None) -> Closure:
    """It takes a size, and batches of that size at these positions. All its results are batches."""
    body, size_param = function.body, Value(INT, "count")
    count = size_param if size is None else size
    params = list(body.params)
    for k in positions:
        params[k] = Value(params[k].type.with_shape((count, *params[k].type.shape)))
    batcher = _Batcher(Rewriter(), _varying_in(body, positions), count)
    with building(Builder()):
        region = region_of([size_param, *params], lambda: batcher.run(body, params))
    return outline(f"{function.name}_batched", region)


class _Batcher(Rewriter):
    """Each varying value is replaced by the stack of its values. The methods are the rules for the ops."""

    def __init__(self, rewriter: Rewriter, varying: set[Value], count: Size) -> None:
        super().__init__(rewriter.replacements)
        self._varying = varying
        self._count = count
        # For the body of each loop: the carried values that vary.
        self._carried: dict[Region, list[bool]] = {}

    def run(self, region: Region, batches: Sequence[Operand]) -> list[Operand]:
        for param, batch in zip(region.params, batches, strict=True):
            self.define(param, batch)
        self.inline(region)
        return [self._stacked(result) for result in region.results]

    def emit(self, operation: Operation) -> list[Operand]:
        if self._varying.isdisjoint(operation.inputs):
            return super().emit(operation)
        if isinstance(operation, LoopOperation):
            varies = self._carried[operation.body] = list(map(self._varies, operation.params))
            return self.loop(operation, self._stacked_where(varies, operation.inits))
        if isinstance(operation, CallOperation):
            size = None if isinstance(self._count, Value) else self._count
            batched = _batched(operation.callee, positions_in(self._varying, operation.args), size)
            return batched([self._count, *self.get(operation.args)])
        if operation.kind is warn:
            self._warn(*operation.args, **operation.attrs)
            return []
        rule = _rule(operation.kind)
        assert rule is not None
        return [rule(self, operation.kind, operation.result, *operation.args, **operation.attrs)]

    def inline(self, region: Region) -> list[Operand]:
        results = super().inline(region)
        return (
            self._stacked_where(self._carried[region], region.results) if region in self._carried else results
        )

    def _stacked_where(self, varies: Sequence[bool], operands: Sequence[Operand]) -> list[Operand]:
        return [self._stacked(x) if each else self.get(x) for x, each in zip(operands, varies, strict=True)]

    def _varies(self, x: Operand) -> bool:
        return isinstance(x, Value) and x in self._varying

    def _stacked(self, x: Operand, shape: Shape | None = None) -> Operand:
        """`x` for each item, broadcast to `shape`, which is in terms of the old values."""
        own = self.get(type_of(x).shape)
        shape = own if shape is None else self.get(shape)
        stack = astype(self.get(x), type_of(x).dtype)
        if self._varies(x):
            stack = reshape(stack, (self._count, *[1] * (len(shape) - len(own)), *own))
        return broadcast(stack, (self._count, *shape))

    def _warn(self, count: Operand, *values: Operand, **attrs: object) -> None:
        total = sum_(astype(self._stacked(count), INT.dtype), axes=(0,))
        warn(cast(total, to=INT), *self.get(values), **attrs)

    def elementwise(self, op: Op, like: Value, *operands: Operand, **attrs: object) -> Operand:
        stacks = [
            self._stacked(x, like.type.shape) if self._varies(x) or type_of(x).shape else self.get(x)
            for x in operands
        ]
        return bind(op, *stacks, **attrs)

    def broadcast(self, op: Op, like: Value, x: Operand, shape: Shape) -> Operand:
        return self._stacked(x, shape)

    def reshape(self, op: Op, like: Value, x: Operand, shape: Shape) -> Operand:
        return op(self.get(x), (self._count, *self.get(shape)))

    def transpose(self, op: Op, like: Value, x: Operand, axes: tuple[int, ...]) -> Operand:
        return op(self.get(x), axes=(0, *[axis + 1 for axis in axes]))

    def reduction(self, op: Op, like: Value, x: Operand, axes: tuple[int, ...]) -> Operand:
        return op(self.get(x), axes=tuple(axis + 1 for axis in axes))

    def scan(self, op: Op, like: Value, x: Operand, of: str, axis: int) -> Operand:
        return op(self.get(x), of=of, axis=axis + 1)

    def slice(self, op: Op, like: Value, x: Operand, index: Index) -> Operand:
        return op(self.get(x), (Span(0, self._count), *self.get(index)))

    def write(self, op: SliceWrite, like: Value, x: Operand, index: Index, value: Operand) -> Operand:
        window = (Span(0, self._count), *self.get(index))
        return op(self._stacked(x), window, self._stacked(value, op.window(index)))

    def product_derivative(self, op: Op, like: Value, *operands: Operand, axis: int) -> Operand:
        return op(*map(self._stacked, operands), axis=axis + 1)

    def matmul(self, op: Op, like: Value, a: Operand, b: Operand, **strong: bool) -> Operand:
        """With one matrix for all items, the batch makes a single large product."""
        if like.type.rank > 2 or (self._varies(a) and self._varies(b)):
            return op(self._stacked(a), self._stacked(b), **strong)
        if self._varies(a):
            return _rows_times(op, self.get(a), self.get(b), **strong)
        mirrored = strong and {"left": strong["right"], "right": strong["left"]}
        return _flipped(_rows_times(op, _flipped(self.get(b)), transposed(self.get(a)), **mirrored))


def _flipped(stack: Operand) -> Operand:
    """Each matrix transposed. For vectors that is a reshape, which merges with those around it."""
    count, rows, columns = type_of(stack).shape
    return reshape(stack, (count, columns, rows)) if 1 in (rows, columns) else transposed(stack)


def _rows_times(op: Op, stack: Operand, matrix: Operand, **strong: bool) -> Operand:
    count, rows, columns = type_of(stack).shape
    product = op(reshape(stack, (sizes.times(count, rows), columns)), matrix, **strong)
    return reshape(product, (count, rows, type_of(matrix).shape[1]))


_RULES: dict[type[Op] | tuple[type[Op], ...], Callable[..., Operand]] = {
    (Label, StopGradient): _Batcher.elementwise,
    Broadcast: _Batcher.broadcast,
    Reshape: _Batcher.reshape,
    Transpose: _Batcher.transpose,
    (Reduction, OverAxes): _Batcher.reduction,
    Scan: _Batcher.scan,
    ProductDerivative: _Batcher.product_derivative,
    Slice: _Batcher.slice,
    SliceWrite: _Batcher.write,
    Matmul: _Batcher.matmul,
}


def _rule(op: Op) -> Callable[..., Operand] | None:
    if op.is_elementwise:
        return _Batcher.elementwise
    return next((rule for family, rule in _RULES.items() if isinstance(op, family)), None)
