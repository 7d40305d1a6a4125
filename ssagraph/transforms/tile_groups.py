"""Finds operations that can run together on a few rows at a time, since no row needs another."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ssagraph.analysis.axes import moving_with, nest_axis, result_axis, span_axes
from ssagraph.analysis.chains import Chains
from ssagraph.analysis.costs import space, total_work, volume, work
from ssagraph.analysis.dataflow import has_effect
from ssagraph.analysis.ownership import arrays_in, in_place_operands
from ssagraph.ir import Operation, Region, Size, Span, Value, same, values_in
from ssagraph.ops.checks import check
from ssagraph.ops.control import LoopParts, for_
from ssagraph.ops.definition import Write, made_by
from ssagraph.ops.gathering import index_get, index_put
from ssagraph.ops.planning import inset
from ssagraph.ops.reductions import Reduction
from ssagraph.ops.shapes import reshape
from ssagraph.ops.slicing import SliceWrite, slice_

# From this many elements on, a pass over an array leaves the fastest caches.
LARGE = 1 << 14
_LARGEST_REPEATED = 64


class Cut(NamedTuple):
    """The axis of an array that is tiled."""

    axis: int
    # None if only the tile of the array exists. Else it is written in place, within this span.
    span: Span | None = None


class Group:
    def __init__(self, extent: Size, chains: Chains) -> None:
        self.extent = extent
        # Each with the tiled axis of its loop nest, or None for a loop. The operations in loops are here too.
        self.members: dict[Operation, int | None] = {}
        self.cuts: dict[Value, Cut] = {}
        # For each array from outside that is written in place, its newest version.
        self.newest: dict[Value, Value] = {}
        # The arrays from outside that it reads, each with the span that is tiled if that is always the same.
        self.reads: dict[Value, Cut | None] = {}
        self._chains = chains

    def gather(self, operations: Sequence[Operation]) -> list[Operation]:
        """Take in what can follow the members. Returns those of the others that must wait for them."""
        waiting: list[Operation] = []
        late = {x for member in self.members for x in member.results if x not in self.cuts}
        for position, operation in enumerate(operations):
            inputs = operation.inputs
            if late.isdisjoint(inputs) and self._follow(operation):
                late.update(x for x in operation.results if x not in self.cuts)
            elif any(x in late or x in self.cuts for x in inputs) or self._spoils(operation):
                waiting.append(operation)
                late.update(operation.results)
            else:
                continue
            # What comes after a check may rely on it.
            if has_effect(operation):
                return [*waiting, *operations[position + 1 :]]
        return waiting

    def pull_in(self, region: Region, earlier: Sequence[Operation]) -> None:
        """Take in those of the earlier operations whose results only members use, tile by tile."""
        users = defaultdict(list)
        for operation in region.operations:
            for inner in (operation, *(x for nested in operation.regions for x in nested.walk())):
                for x in arrays_in([inner.args, [nested.results for nested in inner.regions]]):
                    users[x].append(inner)
        kept = set(arrays_in(region.results))
        overwritten: set[Value] = set()
        for operation in reversed(earlier):
            if operation in self.members:
                continue
            if _is_splittable(operation) and not isinstance(operation.kind, Write):
                x = operation.result
                axes = {self._axis_read(user, x) for user in users[x]}
                if x not in kept and len(axes) == 1 and overwritten.isdisjoint(operation.operands):
                    if (axis := axes.pop()) is not None and (along := nest_axis(operation, axis)) is not None:
                        self.join(operation, along)
            overwritten.update(arrays_in(in_place_operands(operation)))

    def join(self, operation: Operation, axis: int) -> bool:
        if not _is_splittable(operation) or not same(space(operation)[axis], self.extent):
            return False
        moving, is_write = moving_with(operation, axis), isinstance(operation.kind, SliceWrite)
        first, span = operation.args[0], span_at(operation, axis)
        if operation.kind is reshape and not moving:
            return False
        if is_write and (
            isinstance(span.step, Value) or not span.step or first in arrays_in(operation.args[1:])
        ):
            return False
        if operation.kind in (index_get, index_put) and first in arrays_in(operation.args[1:]):
            return False
        if operation.kind is index_put and (axis or first in self.cuts or first in self.newest):
            return False
        for x in arrays_in(operation.args):
            if x in self.cuts and not self._fits(x, moving.get(x), span if x is first else self.whole):
                return False
        stored = result_axis(operation, axis)
        if is_write and stored is not None:
            if not self._write(first, operation.result, Cut(stored, span)):
                return False
        elif stored is not None:
            self.cuts[operation.result] = Cut(stored)
        self.members[operation] = axis
        self._note_reads(operation, axis)
        return True

    def join_loop(self, operation: Operation, end: int) -> bool:
        """Take in a loop, with the first axis of its arrays tiled, or with `end` at -1 the last."""
        trial = self._copy()
        if not trial._take_loop(operation, end):
            return False
        vars(self).update(vars(trial))
        return True

    @property
    def whole(self) -> Span:
        return Span(0, self.extent)

    def has_overwritten(self, x: Value) -> bool:
        is_in_place = x in self.newest or (x in self.cuts and self.cuts[x].span is not None)
        return is_in_place and x not in self.newest.values()

    def _take_loop(self, operation: Operation, end: int) -> bool:
        parts, cuts = LoopParts(operation), []
        if isinstance(self.extent, Value) and self.extent not in operation.inputs:
            return False
        for param, init in zip(parts.params, parts.inits, strict=True):
            cut = self.cuts.get(init) or carried_cut(param, end, self._chains)
            if (
                cut is None
                or param.type != init.type
                or not same((cut.span or Span(0, param.type.shape[cut.axis])).size, self.extent)
            ):
                return False
            if cut.span is not None and not self._write(init, param, cut):
                return False
            if init not in self.cuts:
                self.reads[init] = cut
            self.cuts[param] = cut
            cuts.append(cut)
        for inner in parts.body.operations:
            if self._follow(inner):
                if not all(x in self.cuts for x in inner.results):
                    return False
            elif any(x in self.cuts for x in inner.inputs) or (has_effect(inner) and inner.kind is not check):
                return False
        self.members[operation] = None
        self.pull_in(parts.body, parts.body.operations)
        if not self._can_repeat([op for op in parts.body.operations if op not in self.members], operation):
            return False
        for param, update, final, cut in zip(parts.params, parts.updates, parts.finals, cuts, strict=True):
            if self.cuts.get(update) != cut or (cut.span and not self._ends_chain(param, update, final, cut)):
                return False
            self.cuts[final] = cut
        # A row of a window that moves is another element in each iteration.
        inside = {x for region in parts.body.tree() for x in region.defined()}
        return inside.isdisjoint(values_in([[cut.span for cut in cuts], list(self.newest.items())]))

    def _can_repeat(self, untiled: list[Operation], loop: Operation) -> bool:
        """Each tile repeats what is not tiled, so that must be cheap, and read nothing that tiles write."""
        read = [x for operation in untiled for x in arrays_in(operation.inputs)]
        self.reads |= dict.fromkeys(read)
        computed = [operation for operation in untiled if not operation.kind.is_view]
        is_cheap = all(volume(space(op)) <= _LARGEST_REPEATED and not op.regions for op in computed)
        return is_cheap and total_work(computed) <= work(loop) and self.newest.keys().isdisjoint(read)

    def _ends_chain(self, param: Value, update: Value, final: Value, cut: Cut) -> bool:
        return self._chains.of.get(param) is self._chains.of.get(update) and self._write(update, final, cut)

    def _follow(self, operation: Operation) -> bool:
        """Join along the axis that its operands are tiled on."""
        if operation.kind is for_:
            is_related = any(x in self.cuts for x in operation.inputs)
            return is_related and (self.join_loop(operation, 0) or self.join_loop(operation, -1))
        if not _is_splittable(operation):
            return False
        arrays = arrays_in(operation.args)
        tiled = {x: self.cuts[x].axis for x in arrays if x in self.cuts}
        # What reads the same large array finds it in the cache.
        tiled = tiled or {x: cut.axis for x in arrays if (cut := self.reads.get(x)) and _is_large(x)}
        for axis in range(len(space(operation)) if tiled else 0):
            if tiled.items() <= moving_with(operation, axis).items():
                return self.join(operation, axis)
        return False

    def _fits(self, x: Value, axis: int | None, span: Span) -> bool:
        """Whether a member may touch this span of an axis of `x`."""
        cut = self.cuts[x]
        if cut.span is None:
            return axis == cut.axis and same(span, self.whole)
        return axis == cut.axis and same(span, cut.span) and x in self.newest.values()

    def _write(self, before: Value, after: Value, cut: Cut) -> bool:
        if before in self.cuts and self.cuts[before].span is None:
            self.cuts[after] = self.cuts[before]
            return True
        origin = next((x for x, newest in self.newest.items() if newest is before), before)
        if origin is before and (
            before in self.newest or before in self.cuts or self.reads.get(before, cut) != cut
        ):
            return False
        self.newest[origin], self.cuts[after] = after, cut
        return True

    def _note_reads(self, operation: Operation, axis: int | None) -> None:
        moving = {} if axis is None else moving_with(operation, axis)
        for x in arrays_in(operation.args):
            if x not in self.cuts:
                cut = None
                if axis is not None and x in moving:
                    cut = Cut(moving[x], span_at(operation, axis) if x is operation.args[0] else self.whole)
                self.reads[x] = cut if self.reads.get(x, cut) == cut else None
                if x.operation is not None and x.operation.kind.is_view:
                    self._note_reads(x.operation, cut.axis if cut and cut.span == self.whole else None)

    def _axis_read(self, user: Operation, x: Value) -> int | None:
        """The axis of `x` of which a member needs only the rows of its tile."""
        axis = self.members.get(user)
        if axis is None or x in self.newest:
            return None
        return (
            moving_with(user, axis).get(x)
            if x is not user.args[0] or same(span_at(user, axis), self.whole)
            else None
        )

    def _spoils(self, operation: Operation) -> bool:
        """Whether it would overwrite what the members have yet to read."""
        inner = [operation, *(x for nested in operation.regions for x in nested.walk())]
        return any(x in self.reads for one in inner for x in arrays_in(in_place_operands(one)))

    def _copy(self) -> Group:
        other = copy.copy(self)
        other.members, other.cuts = dict(self.members), dict(self.cuts)
        other.newest, other.reads = dict(self.newest), dict(self.reads)
        return other


def carried_cut(param: Value, end: int, chains: Chains) -> Cut | None:
    if not param.type.shape:
        return None
    axis, chain = end % param.type.rank, chains.of.get(param)
    if chain is None or not chain.writes:
        return Cut(axis)
    inside = [write for write in chain.writes if write.result.serial > param.serial]
    entry = inside[0].args[1][axis] if inside else None
    return Cut(axis, entry) if isinstance(entry, Span) and entry.step == 1 else None


def span_at(operation: Operation, axis: int) -> Span:
    """The span of its first operand that an axis of the nest runs along."""
    shape = space(operation)
    if operation.kind in (slice_, index_get) or isinstance(operation.kind, SliceWrite):
        axes = span_axes(operation.args[1])
        if axis >= len(shape) - len(axes):
            span: Span = operation.args[1][axes[axis - len(shape)]]
            return span
    return Span(0, shape[axis])


def _is_splittable(operation: Operation) -> bool:
    kind = operation.kind
    is_simple = kind.is_view or kind.is_by_element or isinstance(kind, (Reduction, SliceWrite))
    is_simple |= kind is index_put and operation.attrs["accumulate"]
    # An inset fuses only with an operation on all of it.
    has_inset = any(made_by(x, inset) for x in (*operation.operands, *operation.results))
    return is_simple and not has_inset and bool(space(operation))


def _is_large(x: Value) -> bool:
    return volume(x.type.shape) >= LARGE
