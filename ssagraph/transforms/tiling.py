"""Runs successive operations on large arrays tile by tile, in a loop over rows.

Their temporaries then stay in the cache, and the tiles can be shared among threads. A loop whose rows are
independent runs whole on each tile.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from ssagraph.analysis.axes import moving_with
from ssagraph.analysis.chains import Chains
from ssagraph.analysis.costs import LARGEST_STEP, TYPICAL_SIZE, bound, space, volume, work
from ssagraph.analysis.dataflow import has_effect
from ssagraph.analysis.ownership import arrays_in
from ssagraph.ir import (
    Operand,
    Operation,
    Region,
    Shape,
    Span,
    Type,
    Value,
    current_builder,
    same,
    type_of,
    values_in,
)
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.control import Loop, LoopOp, LoopOperation, LoopParts, for_
from ssagraph.ops.definition import bind
from ssagraph.ops.gathering import index_get
from ssagraph.ops.planning import empty
from ssagraph.ops.reductions import Reduction
from ssagraph.ops.shapes import broadcast, iota, reshape
from ssagraph.ops.slicing import Index, SliceWrite, set_slice, slice_, span_along

from .fusion import kernel_roots
from .rewrite import Rewriter
from .simplify import remove_dead_code
from .tile_groups import LARGE, Group, carried_cut, span_at
from .totals import Total

# The elements of one array in a tile. A few such fit the first level of cache, and many the second.
_TILE = 2048
_FEWEST_ROWS = 4
# With so many rows, or half as many, adding a tile's total to the whole is a small part of the work.
_SUMMED_ROWS = 16
# Fewer elements at a time do not pay for a loop over vectors.
_SHORTEST = 32
# How far a group may reach, which keeps this pass linear.
_REACH = 600
_DEEPEST = 3
# A loop of less work than this gains nothing.
_LONG_LOOP = 1 << 18


def tile(region: Region, can_inline: Callable[[Operation], bool]) -> Region:
    """A region with the same results. A row that is itself large is tiled in turn."""
    for _ in range(_DEEPEST):
        tiler = _Tiler(region, can_inline)
        region = tiler.rebuild(region) if tiler.has_groups else region
        if not tiler.has_large_rows:
            break
        remove_dead_code(region)
    return region


class _Tiler(Rewriter):
    def __init__(self, region: Region, can_inline: Callable[[Operation], bool]) -> None:
        super().__init__()
        self.has_groups = self.has_large_rows = False
        self._orders: dict[Region, list[Operation | Group]] = {}
        self._needed: dict[Group, set[Value]] = {}
        # Members that are computed again after their group, where they fuse, rather than stored.
        self._repeated: dict[Group, list[Operation]] = {}
        if any(_seeds(operation, math.inf) for operation in region.walk()):
            self._chains, self._roots = Chains(region), kernel_roots(region, can_inline)
            self._arrange(region, LARGE)

    def inline(self, region: Region) -> list[Operand]:
        for step in self._orders.get(region, region.operations):
            if isinstance(step, Group):
                self._emit_group(step, [op for op in region.operations if op in step.members])
            else:
                super().inline(Region([], [step]))
        return list(self.get(region.results))

    def _arrange(self, region: Region, unknown: float) -> None:
        """Put groups in the place of their members. `unknown` stands in for the sizes that vary."""
        done: list[Any] = []
        pending = region.operations[::-1]
        tried: set[Operation] = set()
        while pending:
            seed = pending.pop()
            following = pending[:-_REACH:-1]
            for group in self._groups_from(seed) if seed not in tried and _seeds(seed, unknown) else ():
                waiting = following if has_effect(seed) else group.gather(following)
                passed = {*waiting, *group.members}
                start = max((k + 1 for k, step in enumerate(done) if isinstance(step, Group)), default=0)
                earlier = [*done[start:], *(op for op in following if op not in passed)]
                group.pull_in(region, earlier)
                if self._is_worthwhile(group, unknown) and self._settle(group, region):
                    done[start:] = [*(op for op in earlier if op not in group.members), group]
                    pending[len(pending) - len(following) :] = [*waiting[::-1], *self._repeated[group]]
                    tried.update(self._repeated[group])
                    self.has_groups = True
                    break
                tried.update(op for op in group.members if op.kind is not for_)
            else:
                done.append(seed)
        self._orders[region] = done
        for step in done:
            for nested in step.regions if isinstance(step, Operation) else ():
                self._arrange(nested, TYPICAL_SIZE if isinstance(step.kind, LoopOp) else unknown)

    def _groups_from(self, seed: Operation) -> Iterator[Group]:
        if seed.kind is for_:
            params = LoopParts(seed).params
            for end in (0, -1):
                if params and (cut := carried_cut(params[0], end, self._chains)):
                    group = Group(cut.span.size if cut.span else params[0].type.shape[cut.axis], self._chains)
                    if bound(group.extent) >= _FEWEST_ROWS and group.join_loop(seed, end):
                        yield group
            return
        for axis, size in enumerate(space(seed)):
            group = Group(size, self._chains)
            if bound(size) >= _FEWEST_ROWS and group.join(seed, axis):
                yield group
            # Beyond a long axis, tiles would be thin strips all over memory.
            if bound(size) > _SHORTEST:
                return

    def _is_worthwhile(self, group: Group, unknown: float) -> bool:
        """It spares passes over memory, or else lets threads share a loop or a reduction."""
        if isinstance(group.extent, int) and _tile_rows(group) >= group.extent:
            return False
        passes = [op for op in group.members if op in self._roots and volume(space(op), unknown) >= LARGE]
        totals = [op.result for op in passes if op.result not in group.cuts]
        if any(volume(x.type.shape) > 4 * LARGE for x in totals):
            return False
        return len(passes) > 1 or bool(totals) or any(op.kind is for_ for op in group.members)

    def _settle(self, group: Group, region: Region) -> bool:
        """Decide what the group delivers, and what is computed again after it.

        False if an array that it writes in place would need a copy, or an older version of one is missed.
        """
        outside = [op for op in region.operations if op not in group.members]
        needed = self._needed[group] = set(values_in([region.results, *(op.inputs for op in outside)]))
        repeated = self._repeated[group] = []
        for operation in reversed([op for op in region.operations if op in group.members]):
            arrays = arrays_in(operation.inputs)
            is_gone = any(map(group.has_overwritten, arrays))
            if operation.kind is not for_ and operation not in self._roots and operation.result in needed:
                if not is_gone:
                    repeated.append(operation)
                    needed.remove(operation.result)
                    needed.update(arrays)
        if any(x in needed and group.has_overwritten(x) for x in group.cuts):
            return False
        for origin, newest in group.newest.items():
            is_written = False
            for operation in (op for op in region.walk() if op in group.members):
                if origin in operation.operands:
                    axis, cut = group.members[operation], group.cuts[newest]
                    if is_written or not (axis is None or _reads_own_rows(group, operation, axis, origin)):
                        return False
                    is_written = axis is None or (
                        operation.result in group.cuts and group.cuts[operation.result] == cut
                    )
        return True

    def _emit_group(self, group: Group, members: list[Operation]) -> None:
        builder, extent, needed = current_builder(), self.get(group.extent), self._needed[group]
        rows = _tile_rows(group, self.get)
        self.has_large_rows |= same(rows, 1) and volume(_row(group)) >= LARGE
        with builder.located(members[0].location):
            loop = Loop(for_, sizes.steps_in(extent, rows))
            outputs = [
                x for op in members for x in op.results if x in needed and x not in group.newest.values()
            ]
            totals = {
                op.result: Total(loop, op.kind, self.retyped(op.result.type))
                for op in members
                if isinstance(op.kind, Reduction) and op.result in outputs and op.result not in group.cuts
            }
            outputs = [x for x in outputs if x not in totals]
            inits = {x: self._start(x, group) for x in outputs} | {x: self.get(x) for x in group.newest}
            carried = {x: loop.scope.carry(init) for x, init in inits.items()}
            with builder.inside(loop.scope):
                start = sizes.times(loop.counter, rows)
                is_even = isinstance(extent, int) and isinstance(rows, int) and extent % rows == 0
                size = rows if is_even or same(rows, 1) else ew.minimum(rows, sizes.minus(extent, start))
                body = _TileBody(
                    group, Span(start, size), self.replacements | {x: carried[x] for x in group.newest}
                )
                updates: dict[Value, Operand] = {}
                for member in members:
                    body.inline(Region([], [member]))
                    for x in member.results:
                        if x in totals:
                            updates |= totals[x].updates(body.get(x))
                        elif x in outputs:
                            updates[carried[x]] = body.deliver(x, carried[x])
                updates |= {carried[x]: body.get(newest) for x, newest in group.newest.items()}
            finals = loop.finish(updates)
            for x, param in carried.items():
                self.define(group.newest.get(x, x), finals[param])
            for x, total in totals.items():
                self.define(x, total.result(finals))

    def _start(self, x: Value, group: Group) -> Operand:
        """What tiles write their rows into, or else what they scatter terms into."""
        if x in group.cuts:
            return empty(self.get(x.type.shape), like=Type(x.type.dtype))
        assert x.operation is not None
        return self.get(x.operation.args[0])


class _TileBody(Rewriter):
    def __init__(self, group: Group, tile: Span, replacements: dict[Value, Operand]) -> None:
        super().__init__(replacements)
        self._group, self._tile = group, tile

    def deliver(self, x: Value, total: Value) -> Operand:
        """`total` with this tile's part of `x`."""
        if x in self._group.cuts:
            return set_slice(
                total, span_along(total.type.shape, self._group.cuts[x].axis, self._tile), self.get(x)
            )
        assert x.operation is not None
        return self._narrowed(x.operation, 0, onto=total)

    def emit(self, operation: Operation) -> list[Operand]:
        group = self._group
        if operation not in group.members:
            return super().emit(operation)
        if (axis := group.members[operation]) is None:
            assert isinstance(operation, LoopOperation)
            parts = LoopParts(operation)
            cuts = [group.cuts[param] for param in parts.params]
            pairs = zip(parts.inits, cuts, strict=True)
            return self.loop(
                operation, [self.get(x) if cut.span else self._rows(x, cut.axis) for x, cut in pairs]
            )
        return [self._narrowed(operation, axis)]

    def _narrowed(self, operation: Operation, axis: int, onto: Operand = None) -> Operand:
        kind, moving, (start, size, _) = operation.kind, moving_with(operation, axis), self._tile
        if kind is iota:
            return ew.add(iota(size), start)

        def rows(arg: Any) -> Any:
            if type(arg) is tuple:
                return tuple(map(rows, arg))
            return self._rows(arg, moving[arg]) if isinstance(arg, Value) and arg in moving else self.get(arg)

        x, *rest = operation.args
        if onto is not None:
            return bind(kind, onto, *rows(tuple(rest)), **operation.attrs)
        if kind in (broadcast, reshape):
            return kind(rows(x), _replaced(self.get(rest[0]), axis, size))
        if (kind in (slice_, index_get) or isinstance(kind, SliceWrite)) and x in moving:
            span = self.get(span_at(operation, axis))
            first = 0 if self._is_tile(x) else sizes.plus(span.start, sizes.times(start, span.step))
            index: Index = _replaced(self.get(rest[0]), moving[x], Span(first, size, span.step))
            return bind(kind, self.get(x), index, *map(rows, rest[1:]))
        return bind(kind, *rows(operation.args), **operation.attrs)

    def _rows(self, x: Value, axis: int) -> Operand:
        whole = self.get(x)
        return (
            whole if self._is_tile(x) else slice_(whole, span_along(type_of(whole).shape, axis, self._tile))
        )

    def _is_tile(self, x: Value) -> bool:
        return x in self._group.cuts and self._group.cuts[x].span is None


def _seeds(operation: Operation, unknown: float) -> bool:
    if operation.kind is for_:
        is_on_arrays = any(volume(space(op)) > _SHORTEST for op in operation.args[2].walk() if not op.regions)
        return is_on_arrays and work(operation) >= _LONG_LOOP
    return not operation.regions and not operation.kind.is_view and volume(space(operation), unknown) >= LARGE


def _reads_own_rows(group: Group, operation: Operation, axis: int, origin: Value) -> bool:
    cut = group.cuts[group.newest[origin]]
    span = span_at(operation, axis) if origin is operation.args[0] else group.whole
    return moving_with(operation, axis).get(origin) == cut.axis and same(span, cut.span)


def _row(group: Group) -> Shape:
    """The most that a member visits for one row."""
    nests = {op: axis for op, axis in group.members.items() if axis is not None}
    return max((_replaced(space(op), axis, 1) for op, axis in nests.items()), key=volume, default=())


def _tile_rows(group: Group, get: Callable[[Any], Any] | None = None) -> Operand:
    row, extent = _row(group), group.extent
    totals = [
        x for op, axis in group.members.items() if axis is not None for x in op.results if x not in group.cuts
    ]
    fewest = 1
    if any(_SUMMED_ROWS * volume(x.type.shape) > 2 * volume(row) for x in totals):
        fewest = _SUMMED_ROWS if _SUMMED_ROWS * volume(row) <= LARGEST_STEP else _SUMMED_ROWS // 2
    # A size that is defined inside a loop of the group has no value out here.
    if get is not None and values_in(row) and all(get(size) is not size for size in values_in(row)):
        return sizes.larger(ew.floor_divide(_TILE, sizes.larger(sizes.product(get(row)), 1)), fewest)
    rows = max(_TILE // max(int(volume(row)), 1), fewest)
    if any(op.kind is for_ for op in group.members):
        rows = max(min(rows, _most_rows_of_a_loop(group)), -(-_SHORTEST // max(int(volume(row)), 1)))
    if isinstance(extent, int):
        # Equal tiles have constant sizes.
        even = [n for n in range(rows, rows // 2, -1) if extent % n == 0 and (n * volume(row)) % 8 == 0]
        # Rows that are summed go four at a time.
        return min(even, key=lambda n: fewest > 1 and n % 4 != 0, default=rows)
    return rows


def _most_rows_of_a_loop(group: Group) -> int:
    """A column of an array takes a line of cache for each element, and threads want several tiles."""
    widths = [
        volume(x.type.shape) / bound(x.type.shape[group.cuts[new].axis]) for x, new in group.newest.items()
    ]
    return min(max(int(8 * _TILE / max([1, *widths])), 1), -(-int(bound(group.extent, 2**40)) // 4))


def _replaced(items: tuple[Any, ...], position: int, item: Any) -> tuple[Any, ...]:
    return (*items[:position], item, *items[position + 1 :])
