"""A program as two: one that also gives what its backward sweep needs, and that sweep, to be run later."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ssagraph.ir import Builder, Program, Region, Value, building, map_values, type_of

from ..simplify import simplify
from .reverse import active_values, forward_and_backward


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
    fresh: dict[Value, Value] = {}
    for param in body.params:
        fresh[param] = Value(
            param.type._replace(shape=map_values(fresh.__getitem__, param.type.shape)), param.name
        )
    forward.params = list(fresh.values())
    cotangents = {position: Value(type_of(body.results[position]), "g") for position in differentiated}
    region = Region([body.params[position] for position in wrt], body.operations, body.results)
    with building(builder):
        seeds = [cotangents.get(position) for position in range(len(body.results))]
        forward.results, backward, known = forward_and_backward(region, fresh, seeds)

    sizes = [size for g in cotangents.values() for size in g.type.shape if isinstance(size, Value)]
    needed = sorted({*backward.captures(), *sizes} - set(cotangents.values()), key=lambda value: value.serial)
    saved = []
    for value in needed:
        if isinstance(known[value], Value) and known[value] in forward.params:
            saved.append(forward.params.index(known[value]))
        else:
            saved.append(len(forward.params) + len(forward.results))
            forward.results.append(known[value])
    backward.params = [*needed, *cotangents.values()]
    sweep = Program(f"{program.name}_backward", simplify(backward))
    return Split(Program(program.name, simplify(forward)), sweep, saved)


def active_results(program: Program, wrt: Sequence[int]) -> set[int]:
    """The positions of the results that vary smoothly with the inputs at `wrt`."""
    body = program.body
    region = Region([body.params[position] for position in wrt], body.operations, body.results)
    active = active_values(region, body.results)
    return {k for k, result in enumerate(body.results) if isinstance(result, Value) and result in active}
