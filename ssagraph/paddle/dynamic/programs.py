"""What the tape needs to know of a compiled program, and the programs that it derives from one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ssagraph.analysis.dataflow import dependents, reachable
from ssagraph.ir import INT, Builder, Program, Region, Value, building, type_of, values_in
from ssagraph.ops.definition import made_by
from ssagraph.ops.markers import reset
from ssagraph.transforms.autodiff.activity import smooth_dependencies
from ssagraph.transforms.autodiff.replay import Recorder, Replay, effect_tapes
from ssagraph.transforms.autodiff.reverse import Sweeps
from ssagraph.transforms.regions import placeholders, region_of
from ssagraph.transforms.simplify import simplify


def recording_effects(program: Program) -> Program:
    """The program with more results: the length and the contents of a tape for each draw or other effect."""
    tapes = effect_tapes(program.body)
    if not tapes:
        return program
    builder, fresh = Builder(), placeholders(program.body.params)
    body = builder.scope.region
    body.params = list(fresh.values())
    with building(builder):
        recorder = Recorder(tapes)
        recorder.replacements.update(fresh)
        body.results = recorder.inline(program.body)
        body.results += [x for tape in recorder.recorded().values() for x in (*type_of(tape).shape, tape)]
    return Program(program.name, body)


def gradient_by_replay(program: Program, wrt: Sequence[int], differentiated: Sequence[int]) -> Program:
    """From the inputs, those tapes, the cotangents' sizes and the cotangents to the gradients.

    It repeats no effect.
    """
    builder, fresh = Builder(), placeholders(program.body.params)
    body, tapes = builder.scope.region, effect_tapes(program.body)
    body.params = [*fresh.values(), *values_in([(tape.type.shape, tape) for tape in tapes.values()])]
    primals = [fresh[program.body.params[position]] for position in wrt]
    with building(builder):
        from_the_start: dict[Any, Any] = {value: (tape, 0) for value, tape in tapes.items()}
        again = region_of([], lambda: Replay(fresh, from_the_start).inline(program.body))
        sweeps = Sweeps.of_results(Region(primals, again.operations, again.results), differentiated)
        _, known = sweeps.forward({})
        cotangents = [Value(g.type.with_shape(Value(INT) for _ in g.type.shape)) for g in sweeps.cotangents]
        body.params += [*values_in([g.type.shape for g in cotangents]), *cotangents]
        body.results = sweeps.pull(known, cotangents)
    return Program(f"{program.name}_gradient", simplify(body))


def resets_among(program: Program, wrt: Sequence[int], results: Sequence[int]) -> dict[int, int]:
    """For each of these results that is a parameter which was only set: its position in `wrt`."""
    body = program.body
    if not any(operation.kind is reset for operation in body.walk()):
        return {}
    params, needs = [body.params[position] for position in wrt], smooth_dependencies(body)
    active = dependents(params, needs)
    # What the gradient of a value goes to unchanged, if that is all that happens to it.
    handed_to = {}
    for value, sources in needs.items():
        if (marker := made_by(value, reset)) and active.isdisjoint(values_in(marker.origins[2:])):
            handed_to[value] = values_in(marker.origins[1:2])
        elif value not in body.params and (value.operation is None or value.operation.regions):
            handed_to[value] = sources
    found = {}
    for position in results:
        path = reachable([body.results[position]], handed_to)
        end, *others = path - handed_to.keys() or [None]
        if not others and end in params and any(made_by(value, reset) for value in path):
            found[position] = params.index(end)
    return found
