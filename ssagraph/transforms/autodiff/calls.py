"""Reverse mode through calls. A function is split once for each pattern of active operands and results.

    function f(x) { return sin(exp(x)) }    ->    function f(x) { e = exp(x)  return sin(e), e }
                                                  function f_backward(e, g) { return g * cos(e) * e }

What the backward function needs, its *residuals*, are further results of the forward one. So a call in a loop
has them taped or computed again like any other values.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, Protocol, TypeAlias

from ssagraph.analysis.calls import positions_in, sources_of_results
from ssagraph.analysis.costs import volume
from ssagraph.analysis.ownership import arrays_in, in_place_operands
from ssagraph.ir import INT, Builder, Function, Operand, Operation, Region, Value, building, once_per_function
from ssagraph.ops.calls import CallOperation, calls_in, redirect
from ssagraph.ops.definition import ArrayOperation, IndexedOperation
from ssagraph.ops.pointwise import conformed
from ssagraph.ops.shapes import constant, iota

from ..outlining import Closure, build_body, outline
from ..regions import region_of, retyped
from ..rewrite import Rewriter
from .activity import smooth_dependencies

# With more residuals from its own calls, a function runs again in the backward sweep. Otherwise their number
# would multiply at each level of a tree of calls.
_MOST_HANDED_UP = 48

Positions: TypeAlias = tuple[int, ...]


class Sweeps(Protocol):
    """What `reverse.py` makes of a region."""

    backward: Region
    cotangents: list[Operand]

    def forward(self, given: Mapping[Value, Operand]) -> tuple[list[Operand], dict[Value, Operand]]: ...


SweepsOf: TypeAlias = Callable[[Region, Collection[int]], Sweeps]


class Split(NamedTuple):
    forward: Function
    # Takes a cotangent for each of `seeded`, and then the adjoint so far of each of `accumulated`.
    # Gives the gradient for each of `wanted`.
    backward: Closure
    # What it captures: positions in the operands of `forward`, followed by its results.
    saved: Positions
    seeded: Positions
    wanted: Positions
    accumulated: Positions


def split_calls(region: Region, active: set[Value], sweeps_of: SweepsOf) -> dict[Operation, Split]:
    """Make each active call one of a forward function, in place. It only gains results."""
    splits: dict[Operation, Split] = {}
    for operation in calls_in(region):
        if seeded := positions_in(active, operation.results):
            sources = sources_of_results(operation.callee, smooth_dependencies)
            behind = {position for k in seeded for position in sources[k]}
            wanted = tuple(k for k in positions_in(active, operation.args) if k in behind)
            splits[operation] = _split(operation.callee, wanted, seeded, sweeps_of)
            redirect(operation, splits[operation].forward)
    return splits


@once_per_function
def _split(function: Function, wanted: Positions, seeded: Positions, sweeps_of: SweepsOf) -> Split:
    body = Rewriter().rebuild(function.body)
    accumulated = tuple(k for k in wanted if k in _read_in_parts(function))
    # As a result, a parameter gets a cotangent, to which its gradient is added.
    results = [*body.results, *(body.params[k] for k in accumulated)]
    region = Region([body.params[k] for k in wanted], body.operations, results)
    with building(Builder()):
        sweeps = sweeps_of(region, [*seeded, *range(len(body.results), len(results))])
        pullback = _with_cheap_steps(body, sweeps)
        handed_up = [x for x in pullback.captures() if isinstance(x.operation, CallOperation)]
        if len(handed_up) > _MOST_HANDED_UP:
            pullback = region_of(
                sweeps.cotangents, lambda: Rewriter(sweeps.forward({})[1]).inline(sweeps.backward)
            )
    backward = outline(f"{function.name}_backward", pullback)
    places: dict[Value, int] = {}
    for position, x in enumerate([*body.params, *body.results]):
        if isinstance(x, Value):
            places.setdefault(x, position)
    residuals = [x for x in backward.captured if x not in places]
    places.update({x: k for k, x in enumerate(residuals, len(body.params) + len(body.results))})

    def emit_forward(fresh: dict[Value, Value]) -> list[Operand]:
        outputs, known = sweeps.forward(fresh)
        return [
            *outputs[: len(body.results)],
            *(conformed(known[x], retyped(x.type, known)) for x in residuals),
        ]

    forward = Function(function.name, build_body(body.params, emit_forward)) if residuals else function
    return Split(forward, backward, tuple(places[x] for x in backward.captured), seeded, wanted, accumulated)


def _with_cheap_steps(body: Region, sweeps: Sweeps) -> Region:
    """The backward sweep, after the operations of `body` that are quicker to repeat than to store."""
    pullback = Region(sweeps.cotangents, sweeps.backward.operations, sweeps.backward.results)
    needed, steps = set(pullback.captures()), []
    at_hand = {*body.params, *needed}
    for operation in reversed(body.operations):
        if len(operation.results) == 1 and operation.result in needed and _is_cheap(operation, at_hand):
            steps.append(operation)
            needed.update(operation.inputs)
    return Region(pullback.params, [*reversed(steps), *pullback.operations], pullback.results)


def _is_cheap(operation: Operation, at_hand: set[Value]) -> bool:
    kind = operation.kind
    if kind.is_view and isinstance(operation, ArrayOperation):
        # A small part is better copied than its whole array kept from being written.
        return all(
            2 * volume(operation.result.type.shape) >= volume(x.type.shape)
            for x in arrays_in(operation.array)
        )
    if kind.is_elementwise and kind.price == 1 and operation.result.type != INT:
        return all(_base(x) in at_hand for x in operation.operands)
    return kind in (constant, iota)


def _base(x: Value) -> Operand:
    view = x.operation
    if isinstance(view, ArrayOperation) and view.kind.is_view and _is_cheap(view, set()):
        return _base(view.array) if isinstance(view.array, Value) else x
    return x


@once_per_function
def _read_in_parts(function: Function) -> Positions:
    """The arrays of which it reads parts, and changes none. A gradient of its own would be mostly zeros."""
    read: set[Operand] = set()
    changed = set(arrays_in(function.body.results))
    for operation in reversed(list(function.body.walk())):
        if isinstance(operation, CallOperation):
            read.update(operation.args[k] for k in _read_in_parts(operation.callee))
        elif isinstance(operation, ArrayOperation) and operation.kind.is_view and operation.result in read:
            read.add(operation.array)
        elif updated := arrays_in(in_place_operands(operation)):
            changed.update(updated)
        elif isinstance(operation, IndexedOperation):
            read.add(operation.array)
    return positions_in(set(arrays_in(list(read))) - changed, function.body.params)
