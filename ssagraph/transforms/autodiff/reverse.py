"""Puts a gradient together: the backward sweep is built first, and tells the forward sweep what to record."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ssagraph.analysis.chains import Chains
from ssagraph.ir import (
    Operand,
    Operation,
    Region,
    Scope,
    Type,
    Value,
    Variable,
    current_builder,
    type_of,
    values_in,
)
from ssagraph.ops.pointwise import Pointwise, conformed
from ssagraph.ops.shapes import zeros
from ssagraph.ops.slicing import extend_tape, read_tape

from ..regions import retyped
from ..rewrite import Rewriter
from ..simplify import remove_dead_code
from .activity import active_values
from .adjoints import Adjoints
from .primals import Primals, Tapes
from .retention import Retention, choose_retention
from .spectral import with_matrix_functions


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
    backward, tapes = _backward_sweep(region, cotangents, active_values(region, cotangents))
    forward = _TapeFiller(tapes, region)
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
        self.backward, self.tapes = _backward_sweep(region, cotangents, self.active)

    @staticmethod
    def of_results(region: Region, positions: Collection[int]) -> Sweeps:
        """With a placeholder for the cotangent of each result at these positions."""
        region = with_matrix_functions(region)
        types = map(type_of, region.results)
        return Sweeps(
            region, [Value(type_, "g") if k in positions else None for k, type_ in enumerate(types)]
        )

    def forward(self, given: Mapping[Value, Operand]) -> tuple[list[Operand], dict[Value, Operand]]:
        """Emit the forward sweep. Returns its results, and what the backward sweep's captures are."""
        recorder = Recorder(self.tapes)
        for value, operand in given.items():
            recorder.define(value, operand)
        return recorder.inline(self.region), recorder.finish()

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
    region: Region, cotangents: Sequence[Operand | None], active: set[Value]
) -> tuple[Region, Tapes]:
    chains = Chains(region)

    def sweep(retention: Retention) -> tuple[Region, Tapes]:
        scope = Scope(None)
        with current_builder().inside(scope):
            primals = Primals(region, chains, retention)
            scope.region.results = Adjoints(primals, active).pull_back(region, cotangents)
        remove_dead_code(scope.region)
        used = set(scope.region.captures())
        return scope.region, {key: tape for key, tape in primals.tapes.items() if tape in used}

    # A sweep that tapes whatever it asks for shows what is needed. There may be cheaper ways to get that.
    backward, tapes = sweep(Retention(taped=None))
    if tapes:
        needed = [key for key in tapes if isinstance(key, Value)]
        backward, tapes = sweep(choose_retention(region, chains, needed))
    return backward, tapes


class Recorder(Rewriter):
    """The forward sweep: the function itself, and the appends that fill the tapes."""

    def __init__(self, tapes: Tapes) -> None:
        super().__init__()
        self._placeholders = tapes
        self._tapes = {
            key: Variable(zeros(Type(tape.type.dtype, (0,))), grows=True) for key, tape in tapes.items()
        }

    def define(self, old: Value, new: Operand) -> None:
        super().define(old, new)
        if old not in self._tapes:
            return
        (position,) = type_of(self._tapes[old].get()).shape
        self._record(old, new)
        if old.type.shape and old.operation and isinstance(old.operation.kind, Pointwise):
            # With the tape as its only user, the value is computed straight into it.
            super().define(old, read_tape(self._tapes[old].get(), position, type_of(new).shape))

    def emit(self, operation: Operation) -> list[Operand]:
        if operation in self._tapes:
            self._record(operation, operation.kind.overwritten(*self.get(operation.args[:2])))
        return super().emit(operation)

    def recorded(self) -> dict[Any, Operand]:
        """Each tape as it is now."""
        return {key: tape.get() for key, tape in self._tapes.items()}

    def finish(self) -> dict[Value, Operand]:
        """What the values that the backward sweep captures have become."""
        for key, placeholder in self._placeholders.items():
            tape = self._tapes[key].get()
            for old, new in zip(values_in(placeholder.type.shape), tape.type.shape, strict=True):
                self.replacements[old] = new
            self.replacements[placeholder] = tape
        return self.replacements

    def _record(self, key: Value | Operation, value: Operand) -> None:
        tape = extend_tape(self._tapes[key].get(), value)
        tape.name = "tape"
        self._tapes[key].set(tape)


class _TapeFiller(Recorder):
    """The forward sweep of a region whose values exist. Only what appends to a tape runs again."""

    def __init__(self, tapes: Tapes, region: Region) -> None:
        super().__init__(tapes)
        self._existing = set(region.operations)

    def emit(self, operation: Operation) -> list[Operand]:
        if operation not in self._existing:
            return super().emit(operation)
        if operation.regions or operation in self._tapes:
            super().emit(operation)
        return list(operation.results)
