"""Cuts loops with independent iterations into chunks, for threads to share.

The chunks depend on the sizes alone, so the result is the same with any number of threads. `parallel`
is only a permission: native code takes it up if the buffer plan leaves every carried array where it is.
"""

from __future__ import annotations

import numpy as np

from ssagraph.analysis.costs import (
    LARGEST_STEP,
    LONE_PRODUCT,
    TYPICAL_SIZE,
    bound,
    chunk_work,
    space,
    total_work,
    volume,
    work,
)
from ssagraph.analysis.independence import Carried
from ssagraph.ir import Operand, Operation, Region, Type, Value, current_builder
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import check, raise_
from ssagraph.ops.control import Loop, LoopOp, LoopParts, for_
from ssagraph.ops.planning import empty, parallel
from ssagraph.ops.pointwise import cast
from ssagraph.ops.products import Matmul
from ssagraph.ops.reductions import Reduction
from ssagraph.ops.shapes import broadcast
from ssagraph.ops.slicing import SliceWrite, set_slice, whole

from .postponing import can_postpone, postpone_warnings
from .rewrite import Rewriter

_FEWEST_ITERATIONS, _CHUNKS_OF_A_LOOP = 4, 64
# Every chunk has its own copy of an array that the loop adds to.
_MOST_CHUNKS_WITH_ARRAYS, _WORK_PER_COPY = 8, 32
_SHORT = 32


def share_loops(region: Region) -> Region:
    sharer = _Sharer()
    sharer.choose(region, is_in_loop=False)
    if (counting := postpone_warnings(region, sharer.chosen)) is not region:
        return share_loops(counting)
    return sharer.rebuild(region) if sharer.chosen else region


class _Sharer(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        # For each loop: the reduction behind each total, the shortest chunk, and the most chunks.
        self.chosen: dict[Operation, tuple[dict[Value, Reduction], int, int]] = {}

    def choose(self, region: Region, *, is_in_loop: bool) -> None:
        for operation in region.operations:
            if operation.kind is for_ and self._consider(operation, chunk_work(is_in_loop)):
                continue
            for nested in operation.regions:
                self.choose(nested, is_in_loop=is_in_loop or isinstance(operation.kind, LoopOp))

    def _consider(self, operation: Operation, least: int) -> bool:
        parts = LoopParts(operation)
        if bound(parts.head) < _FEWEST_ITERATIONS or work(operation) < 2 * least:
            return False
        if not all(map(_runs_on_any_thread, parts.body.walk())):
            return False
        carried, totals = Carried(parts), {}
        for param in parts.params:
            if not carried.is_divided(param):
                # Reordered, a sum of single scalars would visibly differ from Python's.
                if not (total := carried.total(param)) or param.type in (
                    Type(np.dtype("f4")),
                    Type(np.dtype("f2")),
                ):
                    return False
                totals[param] = total[0]
        copied = sum(volume(total.type.shape) for total in totals if total.type.shape)
        # Copies that the work does not repay do real harm, so for them unknown sizes count as small.
        price = 1 + total_work(parts.body.operations, _SHORT if copied else TYPICAL_SIZE)
        least = max(least, int(_WORK_PER_COPY * copied))
        if bound(parts.head) * price < 2 * least:
            return False
        self.chosen[operation] = (
            totals,
            int(-(-least // price)),
            _MOST_CHUNKS_WITH_ARRAYS if copied else _CHUNKS_OF_A_LOOP,
        )
        return True

    def emit(self, operation: Operation) -> list[Operand]:
        if operation not in self.chosen:
            return super().emit(operation)
        builder, parts, (totals, fewest, most) = (
            current_builder(),
            LoopParts(operation),
            self.chosen[operation],
        )
        count = sizes.larger(self.get(parts.head), 0)
        even = ew.multiply(ew.floor_divide(count, 2 * fewest), 2)
        chunks = sizes.larger(sizes.smaller(even, most), 1)
        outer, inits = Loop(parallel, chunks), dict(zip(parts.params, self.get(parts.inits), strict=True))
        types = {param: self.retyped(param.type) for param in totals}
        partials = {
            param: empty((chunks, *type_.shape), like=Type(type_.dtype)) for param, type_ in types.items()
        }
        shared = {param: outer.scope.carry(init) for param, init in (inits | partials).items()}
        with builder.inside(outer.scope):
            start, stop = (_boundary(count, chunks, k) for k in (outer.counter, sizes.plus(outer.counter, 1)))
            inner = Loop(for_, ew.subtract(stop, start))
            inner.counter.limit = count
            neutral = {p: broadcast(t.scalar(totals[p].identity(t.dtype)), t.shape) for p, t in types.items()}
            own = {param: inner.scope.carry(init) for param, init in (shared | neutral).items()}
            with builder.inside(inner.scope):
                counter = ew.add(start, inner.counter)
                counter.limit = self.get(parts.counter.limit)
                self.replacements |= {parts.counter: counter, **own}
                yielded = self.inline(parts.body)
            ends = inner.finish(dict(zip(own.values(), yielded, strict=True)))
            updates = {shared[param]: ends[own[param]] for param in parts.params}
            for param, type_ in types.items():
                part = cast(ends[own[param]], to=Type(type_.dtype))
                updates[shared[param]] = set_slice(shared[param], (outer.counter, *whole(type_.shape)), part)
        finals = dict(zip(shared, outer.finish(updates).values(), strict=True))
        for param, kind in totals.items():
            total = cast(kind(finals[param], axes=(0,)), to=param.type.element)
            finals[param] = ew.UFUNCS[kind.ufunc](inits[param], total)
        return list(finals.values())


def _boundary(count: Operand, chunks: Operand, chunk: Operand) -> Operand:
    """`count * chunk // chunks`, without overflow."""
    rest = ew.floor_divide(sizes.times(ew.remainder(count, chunks), chunk), chunks)
    return ew.add(ew.multiply(ew.floor_divide(count, chunks), chunk), rest)


def _runs_on_any_thread(operation: Operation) -> bool:
    kind = operation.kind
    if kind.has_effect:
        return kind in (check, raise_) or can_postpone(operation)
    if isinstance(kind, Matmul):
        return volume(space(operation)[-3:]) <= LONE_PRODUCT
    is_stored = not (operation.regions or kind.is_view or isinstance(kind, SliceWrite))
    return not is_stored or volume(space(operation)) <= LARGEST_STEP
