"""Puts a gradient together: the backward sweep is built first, and tells the forward sweep what to record."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ssagraph.analysis.chains import Chains
from ssagraph.ir import Operand, Operation, Region, Scope, Value, current_builder, type_of, values_in
from ssagraph.ops.pointwise import conformed

from ..regions import retyped
from ..rewrite import Rewriter
from ..simplify import remove_dead_code
from .activity import active_values
from .adjoints import Adjoints
from .nesting import Nesting
from .primals import Primals
from .retention import Retention, choose_retention
from .spectral import with_matrix_functions
from .tapes import Tape, Taping


def differentiate(
    region: Region, args: Sequence[Operand], cotangents: Sequence[Operand | None]
) -> tuple[list[Operand], list[Operand]]:
    """Emit `region` on `args`, and then its pullback of `cotangents`, one per result or None.

    Returns the results, and the gradient for each argument. What the region captures is held constant.
    """
    sweeps = Sweeps(with_matrix_functions(region), cotangents)
    results, known = sweeps.forward(dict(zip(region.params, args, strict=True)))
    return results, Rewriter(known).inline(sweeps.backward)


def pull_back(region: Region, cotangents: Sequence[Operand | None]) -> list[Operand]:
    """The gradients of a region that has been emitted already, in terms of the values that it defined.

    A parameter may also be a value that the region goes on to define, for the gradient at that value.
    """
    nesting = Nesting(region)
    backward, tapes = _backward_sweep(nesting, cotangents, active_values(region, cotangents))
    forward = _TapeFiller(tapes, nesting)
    forward.inline(region)
    return Rewriter(forward.finish()).inline(backward)


class Sweeps:
    """The two sweeps of a region, each to be emitted any number of times.

    `cotangents` has an operand or None for each result. A placeholder among them gets its value later.
    """

    def __init__(self, region: Region, cotangents: Sequence[Operand | None]) -> None:
        self.region = region
        self.active = active_values(region, cotangents)
        self.cotangents = [g for g in cotangents if g is not None]
        self.nesting = Nesting(region)
        self.backward, self.tapes = _backward_sweep(self.nesting, cotangents, self.active)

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


def _backward_sweep(
    nesting: Nesting, cotangents: Sequence[Operand | None], active: set[Value]
) -> tuple[Region, list[Tape]]:
    chains = Chains(nesting.top, through_replacements=True)

    def sweep(retention: Retention | None) -> tuple[Region, Primals]:
        scope = Scope(None)
        with current_builder().inside(scope):
            primals = Primals(nesting, chains, retention)
            scope.region.results = Adjoints(primals, active).pull_back(nesting.top, cotangents)
        remove_dead_code(scope.region)
        return scope.region, primals

    # A sweep that is given whatever it asks for shows what is needed.
    backward, primals = sweep(None)
    needed = [primals.asked[x] for x in backward.captures() if x in primals.asked]
    if not needed:
        return backward, []
    backward, primals = sweep(choose_retention(nesting, chains, needed))
    used = set(backward.captures())
    return backward, [tape for tape in primals.tapes if tape.placeholder in used]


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
