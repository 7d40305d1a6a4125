"""Turns a run of additions into shifted windows of one array into a single pass over it.

The adjoint of a stencil is such a run: one `add_slice` per point. As a gather it costs one stencil.
"""

from __future__ import annotations

from typing import Any

from ssagraph.analysis.costs import volume
from ssagraph.analysis.dataflow import use_counts
from ssagraph.analysis.windows import edge_of
from ssagraph.ir import Operand, Operation, Region, Shape, Span, type_of
from ssagraph.ops.definition import made_by
from ssagraph.ops.elementwise import add
from ssagraph.ops.planning import inset
from ssagraph.ops.shapes import broadcast
from ssagraph.ops.sizes import Linear
from ssagraph.ops.slicing import Index, add_slice, set_slice, slice_, span_shape

from .rewrite import Rewriter

# Below this many elements the passes stay in cache, and the edges are most of the work.
_SMALLEST_BOX = 256
# How much larger than a window the box around a run may be.
_SLACK = 1.6
_LONGEST_RUN = 27


def gather_additions(region: Region) -> Region:
    """A region with the same results. The additions that it has merged are left behind, dead."""
    gatherer = _Gatherer(region)
    return gatherer.rebuild(region) if gatherer.runs else region


class _Gatherer(Rewriter):
    def __init__(self, region: Region) -> None:
        super().__init__()
        self.runs: dict[Operation, list[Operation]] = {}
        for home in region.tree():
            uses = use_counts(home)
            open_runs: dict[Operation, list[Operation]] = {}
            for operation in home.operations:
                if operation.kind is add_slice and operation.result.type.dtype.kind in "fc":
                    before = made_by(operation.args[0], add_slice)
                    run = open_runs.get(before, []) if before and uses[before.result] == 1 else []
                    if run and len(run) < _LONGEST_RUN and _box([*run, operation]):
                        open_runs[operation] = [*open_runs.pop(run[-1]), operation]
                    else:
                        open_runs[operation] = [operation]
            self.runs.update({last: run for last, run in open_runs.items() if len(run) > 1})

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if operation not in self.runs:
            return super().apply(operation, args)
        run = self.runs[operation]
        box = _box(run)
        assert box is not None
        x, index = self.get(run[0].args[0]), self.get(box)
        # The terms are added in their old order, so not a bit changes.
        total: Operand = slice_(x, index)
        for _, window, term in (member.args for member in run):
            # Adding 0.0 would turn -0.0 into 0.0.
            nothing = broadcast(-type_of(x).scalar(0), span_shape(box))
            total = add(total, inset(nothing, _within(window, box), self.get(term)))
        return set_slice(x, index, total)


def _box(run: list[Operation]) -> Index | None:
    """The window around those of `run`, if each has a fixed place in it: most of it, or an edge."""
    box = []
    for entries in zip(*(operation.args[1] for operation in run), strict=True):
        first = entries[0]
        if not any(isinstance(entry, Span) for entry in entries) and all(entry == first for entry in entries):
            box.append(first)
            continue
        if not all(
            isinstance(e, Span) and e.step == 1 and isinstance(e.size, int) and e.size for e in entries
        ):
            return None
        shifts = [Linear.of(entry.start) - first.start for entry in entries]
        if any(shift.terms for shift in shifts):
            return None
        low, lowest = min(zip((shift.constant for shift in shifts), range(len(entries)), strict=True))
        high = max(shift.constant + entry.size for shift, entry in zip(shifts, entries, strict=True))
        box.append(Span(entries[lowest].start, high - low))
    shape = span_shape(tuple(box))
    windows = [_within(operation.args[1], tuple(box)) for operation in run]
    fits = all(_is_large(window, shape) or edge_of(shape, window) is not None for window in windows)
    return tuple(box) if fits and volume(shape) >= _SMALLEST_BOX else None


def _is_large(window: Index, shape: Shape) -> bool:
    return _SLACK * volume(span_shape(window)) >= volume(shape)


def _within(window: Index, box: Index) -> Index:
    pairs = [(inner, outer) for inner, outer in zip(window, box, strict=True) if isinstance(inner, Span)]
    return tuple(Span((Linear.of(inner.start) - outer.start).constant, inner.size) for inner, outer in pairs)
