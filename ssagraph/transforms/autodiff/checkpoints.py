"""Gradients within a memory limit: which loops are checkpointed, and how they share the room.

Such a loop tapes nothing in the forward sweep. A marker on its results has a pullback that runs it again.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from ssagraph.analysis.costs import TYPICAL_SIZE, volume
from ssagraph.ir import INT, Operand, Operation, Region, Type, Value, current_builder, type_of, values_in
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.checks import ensure
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.definition import ArrayOperation, Pullback, made_by
from ssagraph.ops.markers import Marker
from ssagraph.ops.pointwise import conformed
from ssagraph.ops.shapes import constant, static_size
from ssagraph.support.memory import available_memory

from ..inlining import inline_calls
from ..regions import captured_by, region_of
from ..rewrite import Rewriter
from .activity import is_inexact
from .extremes import with_marked_extremes
from .replay import Recorder, effect_tapes
from .reverse import Sweeps
from .schedule import least_room, schedule_for
from .segments import Reversal, Segment, bytes_of, overhead
from .spectral import with_matrix_functions

_Operands: TypeAlias = tuple[Operand, ...]


def differentiate_to_fit(
    region: Region, args: Sequence[Operand], cotangents: Sequence[Operand | None], *, uses_results: bool
) -> tuple[list[Operand], list[Operand]]:
    """Like `differentiate` for constant cotangents, but it tapes no more than this process has memory for.

    If constant sizes show that it would, it keeps checkpoints. If only a run does, that raises `MemoryError`.
    """
    marked = with_marked_extremes(with_matrix_functions(region))
    sweeps = Sweeps(marked, cotangents, sums_backward=uses_results)
    kept = [tape.placeholder for tape in sweeps.tapes]
    # The tapes of a function are among the results of its call.
    kept += [x for op in marked.operations if isinstance(op, CallOperation) for x in op.results]
    room = available_memory() * 7 // 8 if kept else None
    if room is not None and sum(static_size(x.type) * x.type.dtype.itemsize for x in kept) > room:
        return differentiate_within(default_limit(), region, args, cotangents)
    return sweeps.both(args, room)


def default_limit() -> int:
    """For a gradient whose tapes do not fit. The rest is for what a limit does not count."""
    return available_memory() // 2


def differentiate_within(
    limit: int, region: Region, args: Sequence[Operand], cotangents: Sequence[Operand | None]
) -> tuple[list[Operand], list[Operand]]:
    """Like `differentiate` for constant cotangents, storing no more than `limit` bytes."""
    region = inline_calls(region)
    sweeps, budget = Sweeps(with_matrix_functions(region), cotangents), _Budget(limit, Value(INT))
    loops = _outermost_loops(sweeps.region)
    chosen = {loop for loop in loops if _taped(loop, sweeps, math.inf) > limit / (2 * len(loops))}
    if chosen:
        marked = _marked(sweeps, chosen, replace(budget, parts=len(chosen)))
        sweeps = Sweeps(with_matrix_functions(marked), cotangents)
    results, known = sweeps.forward(dict(zip(region.params, args, strict=True)))
    known[budget.kept] = bytes_of(values_in([known[x] for x in _left_behind(sweeps)]))
    gradients = Rewriter(known).inline(sweeps.backward)
    # Last, since a checkpointed loop that finds no room can say more exactly how much is needed.
    budget.require(known[budget.kept])
    return results, gradients


@dataclass(frozen=True)
class _Budget:
    limit: int
    # A placeholder for the bytes that the forward sweep leaves behind.
    kept: Value
    # A loop may use one part in so many of the rest. Even loops that run in turn have a part each, since
    # native code keeps a buffer's memory until the run ends.
    parts: int = 1

    def require(self, needed: Operand) -> None:
        message = f"memory_limit={self.limit} cannot be met: this gradient needs at least {{}} bytes"
        ensure(sizes.is_at_most(needed, self.limit), MemoryError, message, needed)

    def room(self, least: Operand) -> Operand:
        self.require(ew.add(self.kept, ew.multiply(least, self.parts)))
        return ew.floor_divide(ew.subtract(self.limit, self.kept), self.parts)


class _Checkpointed(Marker):
    """`checkpointed(finals, [inits, captured], count, tapes)` marks the carried results of `loop`.

    It folds away when it is emitted again, so it lasts only until its region is differentiated.
    """

    def infer(self, x: _Operands, *args: object, **attrs: object) -> list[Type]:  # type: ignore[override]
        return list(map(type_of, x))

    def simplify(self, finals: _Operands, *args: object, **attrs: object) -> Operand | list[Operand]:
        return list(finals) if len(finals) > 1 else finals[0]

    def vjp(
        self,
        back: Pullback,
        g: Operand | list[Operand],
        finals: _Operands,
        sources: tuple[_Operands, _Operands],
        count: Operand,
        tapes: _Operands,
        *,
        loop: LoopOperation,
        active: set[Value],
        budget: _Budget,
    ) -> None:
        inits, captured = sources
        segment = Segment(loop)
        # A carried value may have a cotangent though its first value is a constant.
        moving = [k for k, param in enumerate(loop.params) if param in active]
        wanted = [k for k, x in enumerate(captured) if back.wants(x)]
        segment.region.params = [segment.state[k] for k in moving] + [segment.outside[k] for k in wanted]
        sweeps = Sweeps.of_results(segment.region, moving)
        if inner := _heavy_inner_loops(sweeps, budget.limit):
            budget = replace(budget, parts=(1 + len(inner)) * budget.parts)
            sweeps = Sweeps.of_results(_marked(sweeps, inner, budget), moving)

        reversal = Reversal(segment, sweeps, *back.value((inits, captured, tapes, count)))
        demand = reversal.count, reversal.state_bytes, reversal.step_bytes
        room = budget.room(ew.add(reversal.working_bytes, least_room(*demand)))
        schedule = schedule_for(*demand, ew.subtract(room, reversal.working_bytes))
        gradients = reversal.pull_back(schedule, [g[k] for k in moving] if len(finals) > 1 else [g])
        receivers = [inits[k] for k in moving] + [captured[k] for k in wanted]
        for x, gradient in zip(receivers, gradients, strict=True):
            back.add(x, conformed(gradient, type_of(x)._replace(shape=back.shape(x))))


_checkpointed = _Checkpointed("checkpointed")


def _marked(sweeps: Sweeps, loops: set[LoopOperation], budget: _Budget) -> Region:
    """The region of these sweeps, with some of its loops checkpointed."""
    marking = _Marking(loops, sweeps.active, budget)
    return region_of(sweeps.region.params, lambda: marking.inline(sweeps.region))


class _Marking(Rewriter):
    def __init__(self, loops: set[LoopOperation], active: set[Value], budget: _Budget) -> None:
        super().__init__()
        self._loops = loops
        self._attrs = {"active": active, "budget": budget}

    def emit(self, operation: Operation) -> list[Operand]:
        if not isinstance(operation, LoopOperation) or operation not in self._loops:
            return super().emit(operation)
        leading = operation.kind.leading
        first_run = Recorder(effect_tapes(operation.body))
        first_run.replacements.update(self.replacements)
        results = first_run.emit(operation)
        count = results[0] if leading else self.get(operation.head)
        sources = tuple(self.get(operation.inits)), tuple(self.get(captured_by(operation.body)))
        args = tuple(results[leading:]), sources, count, tuple(first_run.recorded().values())
        marker = current_builder().append(_checkpointed, args, {"loop": operation, **self._attrs})
        # Sizes have to stay the values that the types name.
        pairs = zip(results[leading:], marker.results, strict=True)
        return [*results[:leading], *(marked if is_inexact(plain) else plain for plain, marked in pairs)]


def _outermost_loops(region: Region) -> list[LoopOperation]:
    loops = []
    for operation in region.operations:
        if isinstance(operation, LoopOperation):
            loops.append(operation)
        else:
            loops += [loop for arm in operation.regions for loop in _outermost_loops(arm)]
    return loops


def _heavy_inner_loops(sweeps: Sweeps, limit: int) -> set[LoopOperation]:
    """Those that may take up much of the limit, and tape far more than a few checkpoints of them hold."""
    heavy = set()
    for outer in _outermost_loops(sweeps.region):
        for loop in _outermost_loops(outer.body):
            state = sum(volume(x.type.shape) * x.type.dtype.itemsize for x in loop.results)
            if _taped(loop, sweeps, math.inf) > limit / 4 and _taped(loop, sweeps, TYPICAL_SIZE) > 16 * state:
                heavy.add(loop)
    return heavy


def _taped(loop: LoopOperation, sweeps: Sweeps, unknown: float) -> float:
    """About the most bytes of tape that one run of a loop needs."""
    total = 0.0
    for tape in sweeps.tapes:
        around, type_ = sweeps.nesting.loops_around(tape.entry.region), tape.entry.type
        if loop in around:
            counts = [inner.count for inner in around[: around.index(loop) + 1]]
            total += volume([*counts, *type_.shape], unknown) * type_.dtype.itemsize * overhead(tape)
    return total


def _left_behind(sweeps: Sweeps) -> set[Value]:
    """The arrays that the forward sweep makes and the backward sweep reads, if only through a view."""
    made = {*sweeps.region.defined(), *(tape.placeholder for tape in sweeps.tapes)} - set(
        sweeps.region.params
    )

    def base(x: Operand) -> Operand:
        view = x.operation if x in made else None
        return base(view.array) if isinstance(view, ArrayOperation) and view.kind.is_view else x

    return {x for x in map(base, sweeps.saved()) if x in made and x.type.shape and not made_by(x, constant)}
