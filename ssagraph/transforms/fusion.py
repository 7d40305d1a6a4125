"""Groups array operations into kernels, each of which runs as one loop nest.

    y = slice(x, [1:+n])            s = fused() {
    z = sin(y)                ->      y = slice(x, [1:+n])  z = sin(y)  yield sum(z)
    s = sum(z)                      }

Afterwards every array outside a kernel is a buffer of its own: views exist only inside the kernels that
read through them. A view that would outlive a write to its base is copied instead, where it stood.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ssagraph.analysis.costs import volume, weight
from ssagraph.analysis.ownership import arrays_in, in_place_operands
from ssagraph.ir import Operation, Region, Span, Value, map_values, type_of, values_in
from ssagraph.ops.control import if_
from ssagraph.ops.definition import IndexedOperation, Update, UpdateOperation, applies, made_by
from ssagraph.ops.gathering import Scatter, index_get, nonzero
from ssagraph.ops.planning import fused, overwrite
from ssagraph.ops.pointwise import Cast, Pointwise
from ssagraph.ops.products import Matmul
from ssagraph.ops.reductions import Reduction, ReductionOperation
from ssagraph.ops.scans import recurrence, scan
from ssagraph.ops.shapes import ShapeOperation, broadcast, iota, only_moves_ones, reshape
from ssagraph.ops.slicing import SliceWrite, add_slice, append, are_disjoint, set_slice, slice_
from ssagraph.ops.sorting import sort

# Beside reductions, updates, products and views: the ops that ask for their operands element by element.
_CONSUMERS = (nonzero, scan, recurrence, sort)
# A reduction of so few terms is written out where it is used.
_UNROLLED = 4
# The weight of storing an element; and the same for an array so large that it leaves a core's own caches.
_STORE, _UNCACHED_STORE, _UNCACHED = 14, 128, 1 << 16
# The ops that ask for the same element of their operands as they give or write.
_IN_STEP = (Pointwise, Cast, SliceWrite)


@dataclass(eq=False)
class _Kernel:
    root: Operation
    # The operations that feed the root, each with the ways in which its result is used.
    members: dict[Operation, set[_Use]] = field(default_factory=dict)

    @property
    def has_room(self) -> bool:
        """Past some size a kernel only runs out of registers, and takes long to compile."""
        return len(self.members) < 100


class _Use(NamedTuple):
    kernel: _Kernel
    # The operations on the way from the root that change which element is asked for.
    path: tuple[Operation, ...] = ()
    # Whether one element may be asked for many times.
    repeats: bool = False
    # Whether the user needs an address and strides, as BLAS does.
    strided: bool = False


def fuse(region: Region, can_inline: Callable[[Operation], bool]) -> None:
    """Fuse in place. An elementwise operation that fails `can_inline` is left to run on whole arrays."""
    stored: set[Value] = set()
    while True:
        grouping = _Grouping(region, stored, can_inline)
        conflicts = {value for kernel in grouping.kernels.values() for value in _conflicts(kernel)}
        if conflicts <= stored:
            break
        stored |= conflicts
    for home in region.tree():
        kept = [operation for operation in home.operations if operation not in grouping.absorbed]
        home.operations = [_outline(grouping.kernels[op]) if op in grouping.kernels else op for op in kept]


class _Grouping:
    """Walks backward, so that all the uses of a value are known when its operation is reached."""

    def __init__(self, region: Region, stored: set[Value], can_inline: Callable[[Operation], bool]) -> None:
        self._can_inline = can_inline
        self._stored = set(stored)
        self._forced = stored
        self._uses: defaultdict[Value, set[_Use]] = defaultdict(set)
        self.kernels: dict[Operation, _Kernel] = {}
        self.absorbed: set[Operation] = set()
        self._visit(region)

    def _visit(self, region: Region) -> None:
        self._stored.update(arrays_in(region.results))
        # A nested operation runs at the time of the one that holds it, and overlaps what that one does.
        times: dict[Operation, float] = {}
        overwrites: defaultdict[Value, list[int]] = defaultdict(list)
        for time, operation in enumerate(region.operations):
            times[operation] = time
            times.update({inner: time + 0.5 for nested in operation.regions for inner in nested.walk()})
            for value in _overwritten(operation):
                overwrites[value].append(time)

        for operation in reversed(region.operations):
            for nested in operation.regions:
                self._visit(nested)
            if self._is_producer(operation):
                later = [
                    overwrites[x][bisect_right(overwrites[x], times[operation]) :] for x in operation.operands
                ]
                deadline = min((at[0] for at in later if at), default=len(region.operations))
                if self._sink(operation, times, deadline):
                    self.absorbed.add(operation)
                    continue
            self._start_kernel(operation)

    def _is_producer(self, operation: Operation) -> bool:
        """Whether it can give any one element of its result on demand."""
        kind = operation.kind
        if isinstance(operation, ReductionOperation):
            terms = [operation.array.type.shape[axis] for axis in operation.axes]
            can_compute = not values_in(terms) and math.prod(terms) <= _UNROLLED
        else:
            can_compute = kind.is_view or (kind.is_by_element and self._can_inline(operation))
        return can_compute and bool(operation.result.type.shape)

    def _sink(self, operation: Operation, times: dict[Operation, float], deadline: int) -> bool:
        """Move `operation` into the kernels that use it, where that is safe and pays. True if into all."""
        kind, uses = operation.kind, self._uses[operation.result]
        if operation.result in self._forced:
            return False
        # For a broadcast it is the base, being smaller, that is better copied.
        accepted = {use for use in uses if times[use.kernel.root] <= deadline or kind is broadcast}
        if kind is reshape:
            # Read through its base, the target of an update could not take over the base's buffer.
            accepted = {use for use in accepted if operation.result not in in_place_operands(use.kernel.root)}
            if operation.result in self._stored:
                # Nor could a branch or a loop that is given the result, if it read the base too.
                accepted = {use for use in accepted if times[use.kernel.root] % 1 == 0}
        if not kind.is_view or (applies(operation, broadcast) and not _broadcasts_stack(operation)):
            accepted = {use for use in accepted if not use.strided}
        if not kind.is_view and kind is not iota:
            # Work is never moved into a branch or a loop, and done twice only if that beats storing it.
            once = operation.result not in self._stored and (len(uses) <= 1 or _is_cheap(operation, uses))
            accepted = {
                use
                for use in accepted
                if once and not use.repeats and times[use.kernel.root] % 1 == 0 and use.kernel.has_room
            }
        for use in accepted:
            use.kernel.members.setdefault(operation, set()).add(use)
            self._ask_operands(operation, use)
        return accepted == uses and operation.result not in self._stored

    def _start_kernel(self, operation: Operation) -> None:
        kind = operation.kind
        is_consumer = isinstance(kind, (Reduction, Update, Matmul)) or kind.is_view or kind in _CONSUMERS
        if is_consumer or self._is_producer(operation):
            kernel = self.kernels[operation] = _Kernel(operation)
            is_product = isinstance(kind, Matmul)
            self._ask_operands(operation, _Use(kernel, repeats=is_product, strided=is_product))
        else:
            self._stored.update(arrays_in(operation.args))

    def _ask_operands(self, operation: Operation, use: _Use) -> None:
        kind = operation.kind
        for position, arg in enumerate(operation.args):
            for x in arrays_in(arg):
                if position == 0 and (isinstance(kind, Update) or _needs_flat_operand(operation)):
                    self._stored.add(x)
                    continue
                moves = not (isinstance(kind, _IN_STEP) or kind is append)
                path = (*use.path, operation) if moves else use.path
                repeats = use.repeats or _repeats(operation, position, x)
                self._uses[x].add(use._replace(path=path, repeats=repeats))


def _is_cheap(operation: Operation, uses: set[_Use]) -> bool:
    """Whether computing an element for each use is quicker than storing and loading it."""
    is_shared = len({use.kernel for use in uses}) > 1
    is_uncached = volume(operation.result.type.shape) >= _UNCACHED
    allowance = (_UNCACHED_STORE if is_uncached else _STORE) // len(uses)
    computed, loaded = [operation], set()
    for step in computed:
        for x in arrays_in(step.args):
            if x.operation is None or not x.operation.kind.is_by_element:
                loaded.add(x)
            elif x.operation not in computed:
                computed.append(x.operation)
        if sum(map(weight, computed)) + len(loaded) > allowance:
            return False
    whole = sum(not made_by(x, broadcast) for x in loaded)
    if is_uncached and not (is_shared and whole):
        return True
    # No kernel may read more arrays than it would have.
    return whole <= 1 and sum(map(weight, computed)) + len(loaded) <= _STORE // len(uses)


def _overwritten(operation: Operation) -> Iterator[Value]:
    if operation.kind is if_:
        for arm in operation.regions:
            yield from arrays_in(arm.results)
            for inner in arm.operations:
                yield from _overwritten(inner)
    elif operation.kind is reshape:
        return
    yield from arrays_in(in_place_operands(operation))


def _needs_flat_operand(operation: Operation) -> bool:
    """A real change of shape is free on a buffer, but would cost a division per element on anything else."""
    if not applies(operation, reshape):
        return False
    old = type_of(operation.array).shape
    return len(old) > 1 and not only_moves_ones(old, operation.shape)


def _repeats(operation: Operation, position: int, x: Value) -> bool:
    kind = operation.kind
    if applies(operation, slice_):
        return any(isinstance(entry, Span) and isinstance(entry.step, Value) for entry in operation.index)
    if kind is index_get:
        return position == 0 or x.type.shape != operation.result.type.shape
    if isinstance(kind, Scatter) and isinstance(operation, IndexedOperation):
        return bool(x.type.shape != kind.window(operation.index))
    return kind is broadcast


def _broadcasts_stack(operation: ShapeOperation) -> bool:
    """Whether a broadcast leaves the matrices in its last two axes as they are."""
    return type_of(operation.array).shape[-2:] == operation.shape[-2:]


def _conflicts(kernel: _Kernel) -> Iterator[Value]:
    """What must be stored first so that an update never reads an element that it has overwritten."""
    root = kernel.root
    if not isinstance(root, UpdateOperation):
        return
    target = root.array
    others = arrays_in(root.args[1:])
    view = made_by(target, reshape)
    for member, uses in kernel.members.items():
        if view and view.array in member.operands:
            # The target is to take over that buffer.
            yield from others
        if target not in member.operands:
            continue
        if root.kind is overwrite and isinstance(member.kind, (Pointwise, Cast)):
            if not any(use.path for use in uses):
                continue
        if applies(member, slice_) and applies(root, set_slice, add_slice, overwrite):
            in_step = member.index == root.index and not any(use.path for use in uses)
            if in_step or are_disjoint(member.index, root.index):
                continue
        if member.kind is not broadcast and all(use.repeats for use in uses):
            yield member.result
        else:
            yield from others


def _outline(kernel: _Kernel) -> Operation:
    root = kernel.root
    if not kernel.members:
        return root
    body = Region()
    copies: dict[Value, Value] = {}
    for operation in (*reversed(kernel.members), root):
        args = map_values(lambda value: copies.get(value, value), operation.args)
        if operation is root and isinstance(root, UpdateOperation):
            args = (root.array, *args[1:])
        clone = Operation(operation.kind, args, operation.attrs, operation.location)
        body.operations.append(clone)
        copies.update(zip(operation.results, clone.results, strict=True))
    body.results = list(body.operations[-1].results)
    outlined = Operation(fused, (body,), {}, root.location)
    outlined.results = root.results
    for result in outlined.results:
        result.operation = outlined
    return outlined
