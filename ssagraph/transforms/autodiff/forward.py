"""Forward mode: emits each operation together with its tangent. Nothing is stored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ssagraph.analysis.dataflow import dependencies, dependents, reachable
from ssagraph.errors import CompileError, blame
from ssagraph.ir import (
    Builder,
    Function,
    Operand,
    Operation,
    Region,
    Value,
    building,
    map_values,
    once_per_function,
    type_of,
    values_in,
)
from ssagraph.ops import elementwise as ew
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.control import IfOperation, LoopOperation, if_
from ssagraph.ops.definition import applies, bind, made_by
from ssagraph.ops.markers import custom_vjp
from ssagraph.ops.pointwise import cast, conformed
from ssagraph.ops.shapes import broadcast, zeros

from ..inlining import inline_calls
from ..outlining import Closure, outline
from ..regions import region_of, retyped, run_region
from ..simplify import remove_dead_code
from .activity import STEPS, active_values, is_inexact
from .directions import arbitrary
from .replay import EffectTapes, Recorder, Replay, effect_tapes
from .reverse import Sweeps, differentiate
from .spectral import with_matrix_functions

_JUMPING = *STEPS, ew.remainder, ew.UFUNCS[np.fmod]


def push_forward(
    region: Region, args: Sequence[Operand], tangents: Sequence[Operand], wanted: Sequence[int]
) -> tuple[list[Operand], list[Operand]]:
    """Emit `region` on `args`. Returns its results, and the tangents of those at the positions `wanted`."""
    region = with_matrix_functions(region)
    outputs = [region.results[position] for position in wanted]
    smooth = Region(region.params, region.operations, outputs)
    sweep = Tangents(active_values(smooth, outputs), effect_tapes(region))
    for param, arg, tangent in zip(region.params, args, tangents, strict=True):
        sweep.define(param, arg)
        sweep.define(sweep.shadow(param), tangent)
    results = sweep.inline(region)
    if sweep.has_conditional_rule:
        _refuse_as_reverse_mode_would(smooth, args, sweep.recorded())
    return results, [sweep.get(sweep.shadow(output)) for output in outputs]


@once_per_function
def _with_tangents(
    function: Function, moving: tuple[int, ...], wanted: tuple[int, ...]
) -> tuple[Closure, bool]:
    """It also takes the tangents of the parameters at `moving`, and gives those of the results at `wanted`.

    Says too whether it has a rule that refuses some cotangents.
    """
    body = function.body
    inputs, outputs = [body.params[k] for k in moving], [body.results[k] for k in wanted]
    with building(Builder()):
        sweep = Tangents(active_values(Region(inputs, body.operations, outputs), outputs), {})
        tangents = [Value(x.type) for x in inputs]
        for param, tangent in zip(inputs, tangents, strict=True):
            sweep.define(sweep.shadow(param), tangent)
        region = region_of(
            [*body.params, *tangents],
            lambda: [*sweep.inline(body), *sweep.get(list(map(sweep.shadow, outputs)))],
        )
    return outline(f"{function.name}_tangent", region), sweep.has_conditional_rule


def _refuse_as_reverse_mode_would(
    region: Region, args: Sequence[Operand], tapes: Mapping[Value, Operand]
) -> None:
    """Some results, such as the phase of an eigenvector, have no derivative, and often nothing needs one.

    Only a cotangent shows whether anything does. So one is pulled back, for the sake of its checks alone.
    """
    from_the_start = {value: (tape, 0) for value, tape in tapes.items()}
    again = inline_calls(region_of(region.params, lambda: Replay({}, from_the_start).inline(region)))
    sweeps = Sweeps.of_results(again, range(len(again.results)))
    results, known = sweeps.forward(dict(zip(again.params, args, strict=True)))
    gs = [Value(type_of(result)) for result in results]
    pullback = region_of(gs, lambda: sweeps.pull(known, gs))
    # A user's rule may print or check its cotangent, and this one is made up.
    effects = {op for op in pullback.walk() if op.kind.has_effect and not op.results}
    effects |= _effects_of(dependents(gs, dependencies(pullback)), pullback)
    _remove({op for op in effects if not isinstance(op.attrs.get("error"), CompileError)}, pullback)
    run_region(pullback, [arbitrary(g.type, seed) for seed, g in enumerate(gs)])


def _effects_of(values: set[Value], region: Region) -> set[Operation]:
    """The effects that take one of these values, or are in a branch or a loop that one of them decides."""
    found = set()
    for operation in region.walk():
        if operation.kind.has_effect and not values.isdisjoint(operation.operands):
            found.add(operation)
        elif (isinstance(operation, IfOperation) and operation.condition in values) or (
            isinstance(operation, LoopOperation) and operation.head in values
        ):
            found.update(op for nested in operation.regions for op in nested.walk() if op.kind.has_effect)
    return found


def _remove(operations: set[Operation], region: Region) -> None:
    """In place, with whatever is then dead."""
    for home in region.tree():
        home.operations = [op for op in home.operations if op not in operations]
    remove_dead_code(region)


def _has_steps(region: Region) -> bool:
    """Whether the results depend on the parameters in a way that no derivative shows, as by rounding."""
    needs = dependencies(region)
    needs.update({op.result: values_in(op.dependencies) for op in region.walk() if applies(op, custom_vjp)})
    between = dependents(region.params, needs) & reachable(values_in(region.results), needs)
    return any(not is_inexact(value) or made_by(value, *_JUMPING) for value in between)


class Tangents(Recorder):
    """The tangent of an old value is what its shadow is replaced by. A shadow that has nothing is zero."""

    def __init__(self, active: set[Value], tapes: EffectTapes) -> None:
        super().__init__(tapes)
        self.active = active
        self._shadows: dict[Value, Value] = {}
        self._is_shadow: set[Value] = set()
        # Whether a rule was met that refuses some cotangents.
        self.has_conditional_rule = False

    def shadow(self, x: Operand) -> Operand:
        if not isinstance(x, Value):
            return type_of(x).scalar(0)
        if x not in self._shadows:
            self._shadows[x] = Value(x.type, x.name and f"d{x.name}")
            self._is_shadow.add(self._shadows[x])
        return self._shadows[x]

    def _shadows_of(self, arg: Any) -> Any:
        return tuple(map(self.shadow, arg)) if isinstance(arg, tuple) else self.shadow(arg)

    def get(self, arg: Any) -> Any:
        return map_values(self._replacement, arg)

    def emit(self, operation: Operation) -> list[Operand]:
        # A loop may need a tangent from one iteration to the next that nothing needs after the last.
        outcomes = operation.params if isinstance(operation, LoopOperation) else operation.results
        first = len(operation.results) - len(outcomes)
        moving = [k for k, value in enumerate(outcomes, first) if value in self.active]
        if not moving:
            return super().emit(operation)
        if isinstance(operation, (IfOperation, LoopOperation)):
            emitted = super().emit(self._with_shadows(operation, moving))
            results, tangents = emitted[: len(operation.results)], emitted[len(operation.results) :]
        elif isinstance(operation, CallOperation) and any(map(self.moves, operation.args)):
            emitted = self._call(operation, moving)
            results, tangents = emitted[: len(operation.results)], emitted[len(operation.results) :]
        else:
            results = super().emit(operation)
            try:
                tangents = self._tangents(operation, results, moving)
            except CompileError as error:
                blame(error, operation.location)
                raise
        for position, tangent in zip(moving, tangents, strict=False):
            self.define(
                self.shadow(operation.results[position]), conformed(tangent, type_of(results[position]))
            )
        return results

    def _replacement(self, value: Value) -> Operand:
        if value in self._is_shadow and value not in self.replacements:
            return zeros(retyped(value.type, self.replacements))
        return self.replacements.get(value, value)

    def moves(self, x: Operand) -> bool:
        return isinstance(x, Value) and x in self.active and self._shadows.get(x) in self.replacements

    def _call(self, operation: CallOperation, moving: list[int]) -> list[Operand]:
        """Its results, and then the tangents of those at `moving`."""
        sources = tuple(k for k, x in enumerate(operation.args) if self.moves(x))
        closure, is_conditional = _with_tangents(operation.callee, sources, tuple(moving))
        self.has_conditional_rule |= is_conditional
        return closure(self.get([*operation.args, *(self.shadow(operation.args[k]) for k in sources)]))

    def _with_shadows(self, operation: IfOperation | LoopOperation, moving: list[int]) -> Operation:
        """The branch or loop, handing on the shadows of its results at `moving` too."""

        def extended(operands: Sequence[Operand], first: int = 0) -> list[Operand]:
            return [*operands, *(self.shadow(operands[k - first]) for k in moving)]

        if isinstance(operation, IfOperation):
            arms = [Region([], arm.operations, extended(arm.results)) for arm in operation.regions]
            return Operation(if_, (operation.condition, *arms), {})
        leading = operation.kind.leading
        params = [operation.counter, *extended(operation.params, leading)]
        body = Region(params, operation.body.operations, extended(operation.body.results))
        return Operation(
            operation.kind, (operation.head, tuple(extended(operation.inits, leading)), body), {}
        )

    def _tangents(self, operation: Operation, results: list[Operand], moving: list[int]) -> list[Operand]:
        """For the results at `moving`; or none, if all are zero."""
        kind = operation.kind
        if not any(map(self.moves, operation.operands)):
            return []
        if kind.linear_in:
            args = [self._shadows_of(x) if k in kind.linear_in else x for k, x in enumerate(operation.args)]
            applied = bind(kind, *self.get(args), **operation.attrs)
            return [applied[k] for k in moving] if isinstance(applied, list) else [applied]
        if kind.derivative is None:
            return self._by_transposition(operation, moving)
        operands, (result,) = self.get(operation.args), results
        pushed = [
            kind.derivative.push(k, self.get(self.shadow(x)), operands, result)
            for k, x in enumerate(operation.args)
            if self.moves(x)
        ]
        terms = [cast(term, to=type_of(result).element) for term in pushed if term is not None]
        return [broadcast(reduce(ew.add, terms), type_of(result).shape)] if terms else []

    def _by_transposition(self, operation: Operation, moving: list[int]) -> list[Operand]:
        """A pullback is linear in the cotangent, and its own pullback is the pushforward."""
        sources = list(filter(self.moves, dict.fromkeys(operation.operands)))
        primals, tangents = self.get(sources), self.get(list(map(self.shadow, sources)))
        params = {x: Value(type_of(primal)) for x, primal in zip(sources, primals, strict=True)}
        args = map_values(lambda x: params.get(x) or self.get(x), operation.args)
        alone = Operation(operation.kind, args, operation.attrs, operation.location)
        function = Region(list(params.values()), [alone], [alone.results[k] for k in moving])

        gs = [Value(result.type) for result in function.results]
        pullback = region_of(gs, lambda: differentiate(function, primals, gs)[1])
        pushforward = region_of(gs, lambda: differentiate(pullback, gs, tangents)[1])
        varying = dependents(gs, dependencies(pushforward))
        is_curved = not varying.isdisjoint(values_in(pushforward.results))
        if operation.kind is custom_vjp and (is_curved or _has_steps(pullback)):
            raise CompileError(
                "forward mode needs a custom_vjp rule that is linear in the cotangent",
                "Use grad, vjp, jacobian or hessian, which do without forward mode here.",
            )
        # Its checks, and what a user's rule prints, are about a cotangent that does not exist.
        dropped = _effects_of(varying, pushforward)
        self.has_conditional_rule |= bool(dropped) and operation.kind is not custom_vjp
        _remove(dropped, pushforward)
        return run_region(pushforward, [zeros(g.type) for g in gs])
