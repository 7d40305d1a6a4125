"""Puts a gradient together: the backward sweep is built first, and tells the forward sweep what to record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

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
from ssagraph.ops.definition import made_by
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.pointwise import Pointwise
from ssagraph.ops.shapes import zeros
from ssagraph.ops.slicing import extend_tape, read_tape

from ..chains import Chains
from ..dataflow import dependencies, reachable
from ..rewrite import Rewriter
from ..simplify import remove_dead_code
from .adjoints import Adjoints
from .primals import Primals, Tapes
from .retention import Retention, choose_retention


def differentiate(
    region: Region, args: Sequence[Operand], cotangents: Sequence[Operand | None]
) -> tuple[list[Operand], list[Operand]]:
    """Emit `region` on `args`, and then its pullback of `cotangents`, one per result or None.

    Returns the results, and the gradient for each argument. What the region captures is held constant.
    """
    results, backward, known = forward_and_backward(
        region, dict(zip(region.params, args, strict=True)), cotangents
    )
    return results, Rewriter(known).inline(backward)


def pull_back(region: Region, cotangents: Sequence[Operand | None]) -> list[Operand]:
    """The gradients of a region that has been emitted already, in terms of the values that it defined.

    A parameter may also be a value that the region goes on to define, for the gradient at that value.
    """
    backward, tapes = _backward_sweep(region, cotangents)
    forward = _TapeFiller(tapes, region)
    forward.inline(region)
    return Rewriter(forward.finish()).inline(backward)


def forward_and_backward(
    region: Region, given: Mapping[Value, Operand], cotangents: Sequence[Operand | None]
) -> tuple[list[Operand], Region, dict[Value, Operand]]:
    """Emit the forward sweep. Returns its results, the backward sweep, and what that sweep's captures are."""
    backward, tapes = _backward_sweep(region, cotangents)
    forward = _Recorder(tapes)
    for value, operand in given.items():
        forward.define(value, operand)
    return forward.inline(region), backward, forward.finish()


def _backward_sweep(region: Region, cotangents: Sequence[Operand | None]) -> tuple[Region, Tapes]:
    chains = Chains(region)
    active = active_values(region, cotangents)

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


def active_values(region: Region, cotangents: Sequence[Operand | None]) -> set[Value]:
    """The floating-point values on a path from a parameter to a result that has a cotangent."""
    needs = smooth_dependencies(region)
    users = defaultdict(list)
    for value, sources in needs.items():
        if value.type.dtype.kind in "fc":
            for source in sources:
                users[source].append(value)
    outputs = values_in(
        [result for result, g in zip(region.results, cotangents, strict=True) if g is not None]
    )
    return reachable(region.params, users) & reachable(outputs, needs)


def smooth_dependencies(region: Region) -> dict[Value, list[Value]]:
    """For each value, those that it is made from directly and may pass a gradient to."""
    return {
        value: [
            source
            for source in sources
            if source.type.dtype.kind in "fc" and not made_by(value, stop_gradient)
        ]
        for value, sources in dependencies(region).items()
    }


class _Recorder(Rewriter):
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


class _TapeFiller(_Recorder):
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
