"""Puts a gradient together: the backward sweep is built first, and tells the forward sweep what to record."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ssagraph.analysis.chains import Chains
from ssagraph.ir import Operand, Operation, Region, Scope, Value, current_builder, type_of, values_in
from ssagraph.ops.pointwise import conformed

from ..regions import retyped
from ..rewrite import Rewriter
from ..simplify import remove_dead_code
from .activity import active_values
from .adjoints import Adjoints
from .calls import Split, split_calls
from .extremes import with_marked_extremes
from .nesting import Nesting
from .overwrites import Overwrites
from .primals import Primals
from .retention import Retention, choose_retention
from .spectral import with_matrix_functions
from .tapes import Entry, Tape, Taping
from .totals import Summation, Sums, find_summations, results_given


def differentiate(
    region: Region, args: Sequence[Operand], cotangents: Sequence[Operand | None]
) -> tuple[list[Operand], list[Operand]]:
    """Emit `region` on `args`, and then its pullback of `cotangents`, one per result or None.

    Returns the results, and the gradient for each argument. What the region captures is held constant.
    """
    return Sweeps(with_marked_extremes(with_matrix_functions(region)), cotangents).both(args)


def pull_back(region: Region, cotangents: Sequence[Operand | None]) -> list[Operand]:
    """The gradients of a region that has been emitted already, in terms of the values that it defined.

    A parameter may also be a value that the region goes on to define, for the gradient at that value.
    """
    active = active_values(region, cotangents)
    splits = split_calls(region, active, Sweeps.of_results)
    nesting = Nesting(region)
    backward, tapes, _ = _backward_sweep(nesting, cotangents, active, splits, [])
    forward = _TapeFiller(tapes, nesting)
    forward.inline(region)
    return Rewriter(forward.finish()).inline(backward)


class Sweeps:
    """The two sweeps of a region, each to be emitted any number of times.

    `cotangents` has an operand or None for each result. A placeholder among them gets its value later.
    With `sums_backward`, the backward sweep also gives `totals`, if that spares their forward loops.
    The active calls of the region gain their residuals as results, in place.
    """

    def __init__(
        self, region: Region, cotangents: Sequence[Operand | None], *, sums_backward: bool = False
    ) -> None:
        self.region = region
        self.active = active_values(region, cotangents)
        self.cotangents = [g for g in cotangents if g is not None]
        splits = split_calls(region, self.active, Sweeps.of_results)
        self.nesting = Nesting(region)
        summations = list(find_summations(self.nesting)) if sums_backward else []
        self.backward, self.tapes, self.totals = _backward_sweep(
            self.nesting, cotangents, self.active, splits, summations
        )

    @staticmethod
    def of_results(region: Region, positions: Collection[int]) -> Sweeps:
        """With a placeholder for the cotangent of each result at these positions."""
        region = with_matrix_functions(region)
        types = map(type_of, region.results)
        return Sweeps(
            region, [Value(type_, "g") if k in positions else None for k, type_ in enumerate(types)]
        )

    def forward(
        self, given: Mapping[Value, Operand], room: int | None = None
    ) -> tuple[list[Operand], dict[Value, Operand]]:
        """Emit the forward sweep. Returns its results, and what the backward sweep's captures are.

        It raises `MemoryError` rather than tape more than `room` bytes.
        """
        taping = Taping(self.tapes, self.nesting, room)
        for value, operand in given.items():
            taping.define(value, operand)
        return taping.inline(self.region), taping.finish()

    def both(self, args: Sequence[Operand], room: int | None = None) -> tuple[list[Operand], list[Operand]]:
        """Emit one sweep after the other. Returns the results and the gradients."""
        _, known = self.forward(dict(zip(self.region.params, args, strict=True)), room)
        outputs = Rewriter(known).inline(self.backward)
        sums = dict(zip(self.totals, outputs[len(args) :], strict=True))
        return results_given(self.region, sums, known), outputs[: len(args)]

    def saved(self) -> list[Value]:
        """What the backward sweep needs besides the cotangents. Sizes come before their arrays."""
        sizes = values_in([type_of(g).shape for g in self.cotangents])
        needed = {*self.backward.captures(), *sizes} - set(values_in(self.cotangents))
        return sorted(needed, key=lambda value: value.serial)

    def pull(self, known: Mapping[Value, Operand], cotangents: Sequence[Operand]) -> list[Operand]:
        """Emit the backward sweep, for cotangents whose sizes are those of the placeholders."""
        pairs = zip(self.cotangents, cotangents, strict=True)
        given = {placeholder: conformed(g, retyped(placeholder.type, known)) for placeholder, g in pairs}
        return Rewriter({**known, **given}).inline(self.backward)


class _Backward(NamedTuple):
    # Its results are the gradients, and then the sum of the terms of each of `totals`.
    region: Region
    tapes: list[Tape]
    totals: list[Value]


def _backward_sweep(
    nesting: Nesting,
    cotangents: Sequence[Operand | None],
    active: set[Value],
    splits: Mapping[Operation, Split],
    summations: list[Summation],
) -> _Backward:
    chains = Chains(nesting.top, through_replacements=True)
    overwrites = Overwrites(nesting, chains)

    def sweep(retention: Retention | None, summed: list[Summation]) -> tuple[Region, Primals, list[Value]]:
        scope = Scope(None)
        with current_builder().inside(scope):
            primals = Primals(nesting, chains, retention)
            sums = Sums(summed, primals)
            gradients = Adjoints(primals, active, overwrites, sums, splits).pull_back(nesting.top, cotangents)
            totals = sums.finish()
        scope.region.results = [*gradients, *totals.values()]
        remove_dead_code(scope.region)
        return scope.region, primals, list(totals)

    def spares_its_loop(summation: Summation, captured: Collection[Value], taped: Iterable[Entry]) -> bool:
        is_taped = any(summation.loop in nesting.loops_around(entry.region) for entry in taped)
        return not is_taped and summation.outcomes.isdisjoint(captured)

    # A sweep that is given whatever it asks for shows what is needed.
    backward, primals, _ = sweep(None, [])
    captured = set(backward.captures())
    needed = [entry for placeholder, entry in primals.asked.items() if placeholder in captured]
    if not needed and not summations:
        return _Backward(backward, [], [])
    retention = choose_retention(nesting, chains, overwrites, needed)
    summations = [x for x in summations if spares_its_loop(x, captured, retention.taped)]
    while True:
        backward, primals, totals = sweep(retention.recomputing([x.loop for x in summations]), summations)
        captured = set(backward.captures())
        tapes = [tape for tape in primals.tapes if tape.placeholder in captured]
        sparing = [x for x in summations if spares_its_loop(x, captured, [tape.entry for tape in tapes])]
        if len(sparing) == len(summations):
            return _Backward(backward, tapes, totals)
        summations = sparing


class _TapeFiller(Taping):
    """The forward sweep of a region whose values exist. Only what writes to a tape runs again."""

    def __init__(self, tapes: Sequence[Tape], nesting: Nesting) -> None:
        super().__init__(tapes, nesting)
        self._existing = set(nesting.top.operations)

    def emit(self, operation: Operation) -> list[Operand]:
        if operation not in self._existing:
            return super().emit(operation)
        if operation.regions or operation in self._due:
            super().emit(operation)
        return list(operation.results)
