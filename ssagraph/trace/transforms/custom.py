"""Derivatives that the user decides: `custom_vjp` and `stop_gradient`."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from ssagraph.analysis.dataflow import reachable
from ssagraph.errors import CompileError
from ssagraph.ir import Function, Operand, Region, Span, Type, Value, type_of, values_in
from ssagraph.ops import sizes
from ssagraph.ops.markers import custom_vjp, stop_gradient
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.shapes import reshape, zeros
from ssagraph.ops.slicing import read_tape, set_slice
from ssagraph.trace.arrays.handles import Array, Scalar
from ssagraph.trace.flow.failures import Unreachable
from ssagraph.trace.language.calls import call, python_type
from ssagraph.trace.language.trees import AuxTree, Tree
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import operand
from ssagraph.transforms.autodiff.activity import is_inexact, smooth_dependencies
from ssagraph.transforms.regions import captured_by, region_of, run_region
from ssagraph.transforms.simplify import simplify

from .foreign_code import UnknownTypes, call_declared, call_observed
from .staging import ORDER, Staged, filled, leaf_operand, like, matched, of_order, transform

T = TypeVar("T")

_logger = logging.getLogger("ssagraph")
# The order inside a rule that serves the last derivative. A rule may call its own function, without end.
_NO_MORE = -1


def trace_stop_gradient(x: object) -> object:
    tree = AuxTree(x)
    for thing in tree.others.values():
        if thing is not None and not isinstance(thing, str):
            raise TypeError(
                f"stop_gradient takes trees of arrays and numbers, not a {python_type(thing).__name__}"
            )
    return tree.with_leaves(
        like(leaf, stop_gradient(operand(leaf))) if _is_float(leaf) else leaf for leaf in tree.leaves
    )


@transform
def trace_custom(
    function: Callable[..., object],
    forward: Callable[..., object],
    backward: Callable[..., object],
    nondiff: Sequence[int],
    result_like: Callable[..., object] | None,
    /,
    *args: object,
) -> object:
    """Inside a derivative the value comes from `forward`. Elsewhere that runs only if the rule comes to."""
    order, arguments = ORDER.get(), _Arguments(args, nondiff)
    with of_order(order - 1 if order > 1 else _NO_MORE):
        staged = arguments.with_residuals(forward) if order > 0 else arguments.value(function, result_like)
        results = run_region(staged.region, arguments.primals)
        value, residuals = staged.finish(results)
        positions = [position for position in staged.positions if is_inexact(results[position])]
        if not positions:
            return value
        packing = _Packing([results[position] for position in positions])

        def pull_back(g: Value) -> list[Operand]:
            try:
                cotangent = _cotangent(Tree(value), packing.unpack(g))
                if order:
                    return arguments.cotangents(backward, residuals, cotangent)
                return arguments.cotangents_from_scratch(forward, backward, cotangent)
            except Unreachable:  # The rule raises, if it ever runs.
                return arguments.primals

        rule, saved = (None, []) if order < 0 else _closed(pull_back, type_of(packing.packed))
    sources = tuple(arguments.primals), _captured(staged.region, positions)
    marked = packing.unpack(custom_vjp(packing.packed, sources, tuple(saved), rule=rule))
    for position, result in zip(positions, marked, strict=True):
        results[position] = result
    return staged.finish(results)[0]


class _Arguments:
    """The arguments of a `custom_vjp` function. The floats in those that the rule covers are its primals."""

    def __init__(self, args: Sequence[object], nondiff: Sequence[int]) -> None:
        if not all(0 <= k < len(args) for k in nondiff):
            raise TypeError(f"nondiff_argnums is {nondiff}, but there are {len(args)} arguments")
        self._args = args
        self._fixed = [args[k] for k in sorted(nondiff)]
        self._covered = {k: arg for k, arg in enumerate(args) if k not in nondiff}
        self._tree = Tree(
            self._covered,
            keeps=lambda x: isinstance(x, (Array, Scalar, int, np.integer)) and not _is_float(x),
        )
        self.primals = list(map(operand, self._tree.leaves))

    def value(self, function: Callable[..., object], result_like: Callable[..., object] | None) -> Staged:
        def declared(refusal: CompileError, function: Callable[..., object], /, *args: object) -> object:
            return call_declared(refusal, function, args, Tree(call(result_like, *args)))

        return self._staged(function, call_observed if result_like is None else declared, lambda x: (x, None))

    def with_residuals(self, forward: Callable[..., object]) -> Staged:
        return self._staged(forward, call_observed, _value_and_residuals)

    def _staged(
        self,
        function: Callable[..., object],
        as_python: Callable[..., object],
        split: Callable[[object], tuple[object, object]],
    ) -> Staged:
        def body(invoke: Callable[..., object], stand_ins: list[Numeric]) -> tuple[object, object]:
            given = self._tree.with_leaves(stand_ins)
            return split(invoke(function, *[given.get(k, arg) for k, arg in enumerate(self._args)]))

        staged = _traced_or_called(
            lambda: Staged(partial(body, call), self._tree.leaves),
            lambda refusal: Staged(partial(body, partial(as_python, refusal)), self._tree.leaves),
        )
        if staged.writes_outside:
            raise CompileError(
                "a custom_vjp function writes to an array from outside it, which its rule cannot account for",
                "Write to a copy, and return that.",
            )
        return staged

    def cotangents_from_scratch(
        self, forward: Callable[..., object], backward: Callable[..., object], cotangent: object
    ) -> list[Operand]:
        """For a call outside any derivative, whose `forward` has not run."""
        try:
            staged = self.with_residuals(forward)
        except UnknownTypes as refusal:
            # Called together, the two keep the residuals to themselves.
            both = partial(_forward_and_backward, forward, backward, tuple(self._args))
            return self._called(refusal, both, (), cotangent)
        staged.forget_changes()
        return self.cotangents(backward, staged.finish(run_region(staged.region, self.primals))[1], cotangent)

    def cotangents(
        self, backward: Callable[..., object], residuals: object, cotangent: object
    ) -> list[Operand]:
        """The cotangents of the primals, given the cotangent of the value."""

        def body(_: object) -> tuple[object, object]:
            given = _by_position(list(self._covered), call(backward, *self._fixed, residuals, cotangent))
            found = self._tree.leaves_in(given, "the rule's cotangents", "the arguments", partly=True)
            cotangents = [
                zeros(type_of(x)) if g is None else matched(g, type_of(x), "a cotangent from the rule")
                for g, x in zip(found, self.primals, strict=True)
            ]
            return filled(Tree(self._tree.leaves), cotangents), None

        def traced() -> list[Operand]:
            staged = _refuse_changes(Staged(body, []))
            results = run_region(staged.region, [])
            staged.finish(results)
            return results

        return _traced_or_called(
            traced, lambda refusal: self._called(refusal, backward, residuals, cotangent)
        )

    def _called(
        self, refusal: CompileError, backward: Callable[..., object], residuals: object, cotangent: object
    ) -> list[Operand]:
        """The cotangents from Python. They have the types of the primals, so there is nothing to learn."""
        args, read = [*self._fixed, residuals, cotangent], partial(_by_position, list(self._covered))
        given = call_declared(refusal, backward, args, self._tree, read, partly=True)
        return list(map(operand, self._tree.leaves_in(given, "the cotangents", "the arguments", partly=True)))


def _value_and_residuals(result: object) -> tuple[object, object]:
    if not (isinstance(result, (tuple, list)) and len(result) == 2):
        raise TypeError("the forward function of a custom_vjp must return a pair: (value, residuals)")
    return result[0], result[1]


def _by_position(covered: list[int], result: object) -> dict[int, object]:
    if not isinstance(result, (tuple, list)) or len(result) != len(covered):
        raise TypeError(
            f"the backward function of a custom_vjp must return a tuple of {len(covered)}: "
            "a cotangent, or None, for each argument that is not in nondiff_argnums"
        )
    return dict(zip(covered, result, strict=True))


def _forward_and_backward(
    forward: Callable[..., object],
    backward: Callable[..., object],
    args: tuple[object, ...],
    /,
    *given: object,
) -> object:
    """Stands for a `backward` that finds its own residuals."""
    *fixed, _, cotangent = given
    return backward(*fixed, _value_and_residuals(forward(*args))[1], cotangent)


def _cotangent(value: Tree, gs: list[Operand]) -> object:
    """The cotangent of the value as a tree, given the cotangents of its float leaves."""
    remaining = iter(gs)
    return value.with_leaves(
        [like(x, next(remaining) if _is_float(x) else zeros(type_of(operand(x)))) for x in value.leaves]
    )


def _traced_or_called(traced: Callable[[], T], called: Callable[[CompileError], T]) -> T:
    """Trace a part of a `custom_vjp` function, or call it as Python if it cannot be compiled."""
    try:
        return traced()
    except CompileError as refusal:
        _logger.info("a part of a custom_vjp function runs as Python: %s", refusal)
        return called(refusal)


def _refuse_changes(staged: Staged) -> Staged:
    if staged.changed:
        raise CompileError(
            "the rule of a custom_vjp changes a list, an object or a variable outside it",
            "Only return cotangents from it.",
        )
    return staged


def _closed(pull_back: Callable[[Value], list[Operand]], type_: Type) -> tuple[Function, list[Value]]:
    """The rule as a function, and the values that it takes before the cotangent."""
    g = Value(type_, "g")
    trace = current_trace()
    was_in_rule, trace.in_rule = trace.in_rule, True
    try:
        region = region_of([g], lambda: pull_back(g))
    finally:
        trace.in_rule = was_in_rule
    saved = captured_by(region)
    region.params = [*saved, g]
    region = simplify(region, widens_masks=not trace.checks_finite)
    return Function("rule", region), saved


def _captured(region: Region, positions: list[int]) -> tuple[Value, ...]:
    """The captured values that these results depend on differentiably."""
    reached = reachable(values_in([region.results[k] for k in positions]), smooth_dependencies(region))
    return tuple(value for value in region.captures() if value in reached and is_inexact(value))


def _is_float(leaf: object) -> bool:
    return is_inexact(leaf_operand(leaf))


class _Packing:
    """Several arrays end to end in one vector, so that a single marker stands for them all."""

    def __init__(self, arrays: Sequence[Operand]) -> None:
        self._types = list(map(type_of, arrays))
        self._starts: list[Operand] = [0]
        for type_ in self._types:
            self._starts.append(sizes.plus(self._starts[-1], sizes.product(type_.shape)))
        self.packed = arrays[0]
        if len(arrays) > 1:
            dtype = np.result_type(*[type_.dtype for type_ in self._types])
            self.packed = zeros(Type(dtype, (self._starts[-1],)))
            for array, start in zip(arrays, self._starts, strict=False):
                size = sizes.product(type_of(array).shape)
                self.packed = set_slice(
                    self.packed, (Span(start, size),), reshape(astype(array, dtype), (size,))
                )

    def unpack(self, packed: Operand) -> list[Operand]:
        if len(self._types) == 1:
            return [packed]
        return [
            cast(read_tape(packed, start, t.shape), to=t.element)
            for t, start in zip(self._types, self._starts, strict=False)
        ]
