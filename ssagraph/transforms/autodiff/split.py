"""A program as two: one that also gives what its backward sweep needs, and that sweep, to be run later."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ssagraph.analysis.dataflow import reachable
from ssagraph.ir import Builder, Program, Region, Value, building

from ..regions import placeholders
from ..simplify import simplify
from .activity import smooth_dependencies
from .preparation import prepare
from .reverse import Sweeps


@dataclass
class Split:
    forward: Program
    # Takes the values at `saved`, and then a cotangent for each result that has one.
    backward: Program
    # Positions in the forward program's inputs followed by its outputs.
    saved: list[int]


def split(program: Program, wrt: Sequence[int], differentiated: Sequence[int]) -> Split:
    """For the gradients of the results at `differentiated` with respect to the inputs at `wrt`."""
    body, builder = program.body, Builder()
    forward = builder.scope.region
    fresh = placeholders(body.params)
    forward.params = list(fresh.values())
    region = Region([body.params[position] for position in wrt], body.operations, body.results)
    with building(builder):
        sweeps = Sweeps.of_results(prepare(region), differentiated)
        given = {new: fresh[old] for new, old in zip(sweeps.region.params, region.params, strict=True)}
        forward.results, known = sweeps.forward(fresh | given)

    needed, backward = sweeps.saved(), sweeps.backward
    saved = []
    for value in needed:
        if isinstance(known[value], Value) and known[value] in forward.params:
            saved.append(forward.params.index(known[value]))
        else:
            saved.append(len(forward.params) + len(forward.results))
            forward.results.append(known[value])
    backward.params = [*needed, *sweeps.cotangents]
    sweep = Program(f"{program.name}_backward", simplify(backward))
    return Split(Program(program.name, simplify(forward)), sweep, saved)


def inputs_behind(program: Program, wrt: Sequence[int], results: Sequence[int]) -> dict[int, list[int]]:
    """For each of these results that varies smoothly with inputs at `wrt`: their positions in `wrt`."""
    body = program.body
    needs, found = smooth_dependencies(body), {}
    for position in results:
        result = body.results[position]
        if isinstance(result, Value) and result.type.dtype.kind in "fc":
            behind = reachable([result], needs)
            found[position] = [k for k, param in enumerate(wrt) if body.params[param] in behind]
    return {position: inputs for position, inputs in found.items() if inputs}
