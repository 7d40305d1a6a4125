"""Traces a call into a region of its own. Writes to arrays, and changes to arguments, stay inside."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate
from typing import Any, cast

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Scope, Type, Value, is_literal, type_of
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure, shape_pattern
from ssagraph.ops.pointwise import conformed
from ssagraph.trace.arrays.cells import WATCHER, Cell, Link, overlapping_pairs
from ssagraph.trace.arrays.handles import Array, Choice, Scalar, wrap
from ssagraph.trace.arrays.layout import Strides
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.containers.growing import Growing
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.flow.failures import Unreachable, attempt
from ssagraph.trace.flow.mixed import is_mixed
from ssagraph.trace.language.calls import call, python_type
from ssagraph.trace.language.trees import AuxTree, StackingTree, Tree
from ssagraph.trace.objects.places import Place
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import Axes, Numeric
from ssagraph.trace.rules import F, step
from ssagraph.trace.state.context import Construct, Retry, current_trace
from ssagraph.trace.state.known import known
from ssagraph.trace.values.forms import Absent
from ssagraph.trace.values.operands import operand
from ssagraph.trace.values.parts import contents_of, items_of
from ssagraph.transforms.autodiff.preparation import prepare
from ssagraph.transforms.finite import with_finite_checks
from ssagraph.transforms.simplify import refuse_undefined, simplify
from ssagraph.transforms.unused_calls import keep_unused_calls

from .lost_writes import LostChange, LostWrites

# How many derivatives will be taken of what is being traced.
ORDER: ContextVar[int] = ContextVar("order", default=0)


@contextmanager
def of_order(order: int) -> Iterator[None]:
    token = ORDER.set(order)
    try:
        yield
    finally:
        ORDER.reset(token)


def transform(function: F) -> F:
    """A `step` that stages a call. What passes make of that has the call's cleanups, and needs no more."""

    @functools.wraps(function)
    def run(*args: object, **kwargs: object) -> object:
        builder = current_trace().builder
        builder.clean_up()
        with builder.cleaning(False):
            return function(*args, **kwargs)

    return step(cast(F, run))


class Staged:
    """`body(stand_ins)`, which gives `(value, aux)`, as a region with a parameter for each of `leaves`.

    `items` gives the parameters, if they are to stand for parts of the leaves. `arguments` holds all that
    the function was given. Unless it `may_lose_writes`, a write that the call has no use for is refused.
    `tree` takes the value apart.
    """

    def __init__(
        self,
        body: Callable[[list[Numeric]], tuple[object, object]],
        leaves: Sequence[Numeric],
        arguments: object = (),
        items: Sequence[tuple[Value, Strides]] | None = None,
        *,
        may_lose_writes: bool = True,
        tree: Callable[[object], Tree] = Tree,
    ) -> None:
        trace = current_trace()
        scope = Scope(trace.builder.scope)
        if items is None:
            items = [_whole(leaf) for leaf in leaves]
            trace.traps.previews.update(
                {x: operand(leaf) for (x, _), leaf in zip(items, leaves, strict=True)}
            )
        scope.region.params = [param for param, _ in items]
        self.value = self._aux = self._changes = Tree(())

        def run() -> None:
            value, aux = body(_stand_ins(leaves, items))
            trees = tree(value), AuxTree(aux)
            if any(isinstance(thing, Choice) for thing in trees[0].others.values()):
                raise CompileError(
                    "data decides what kind of thing this function returns",
                    "Return arrays and numbers on every path, or return the rest as aux.",
                )
            scope.region.results = [part for tree in trees for leaf in tree.leaves for part in _parts(leaf)]
            self.value, self._aux = trees
            # For a failure in the backward sweep.
            trace.builder.clean_up()

        construct = Construct(scope, is_call=True, is_argument=lambda holder: _is_argument(holder, arguments))
        lost = None if may_lose_writes else LostWrites(scope)
        token = WATCHER.set(lost.watch if lost else None)
        try:
            with trace.inside(construct), trace.builder.cleaning(not trace.in_rule):
                self.always_raises = isinstance(attempt(run), Absent)
        finally:
            WATCHER.reset(token)
            changed = construct.undo()
        if trace.traps.is_spoilt and len(trace.open) == 1:
            raise Retry  # The passes on the region would be wasted.
        self.changed = {p: new for p, new in changed.items() if not construct.is_argument(p.holder)}
        if not self.always_raises:
            self._changes = AuxTree(list(self.changed.values()), keeps=_is_outside)
        with trace.builder.inside(scope):
            scope.region.results += [part for leaf in self._changes.leaves for part in _parts(leaf)]
        self.writes_outside = any(variable.home is not scope for variable in scope.variables)
        keep_unused_calls(scope.region, trace.builder.fallible)
        region = scope.region
        if lost and not self.always_raises:
            kept = [_stored(place, new) for place, new in changed.items() if place not in self.changed]
            with trace.builder.inside(scope):
                stored = [[part for leaf in tree.leaves for part in _parts(leaf)] for tree in kept]
            region = lost.refuse(region, stored)
        self.region = simplify(region, widens_masks=not trace.checks_finite)
        refuse_undefined(self.region)
        if trace.checks_finite:
            # Now, since a derivative drops the values that it does not need.
            self.region = with_finite_checks(self.region)
        # Where each leaf of the value is among the region's results.
        self.positions = list(accumulate(map(_width, self.value.leaves), initial=0))[:-1]

    def forget_changes(self) -> None:
        self.changed, self._changes = {}, Tree(())

    def finish(self, results: Sequence[Operand]) -> tuple[object, object]:
        """The value and the aux, from the results of the emitted region. Makes the changes that it made."""
        if self.always_raises:
            raise Unreachable
        remaining = iter(results)
        value, aux, contents = (
            tree.with_leaves([_from_parts(leaf, remaining) for leaf in tree.leaves])
            for tree in (self.value, self._aux, self._changes)
        )
        for place, new in zip(self.changed, contents, strict=True):
            place.set(new)
        return value, aux


class Differentiated(Staged):
    """A call, staged for a derivative by the arguments that `argnums` picks."""

    def __init__(
        self,
        function: Callable[..., object],
        argnums: Axes,
        has_aux: bool,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        vet: Callable[[object], None] = lambda _: None,
        *,
        may_go_forward: bool = False,
    ) -> None:
        self._argnums = known(argnums, "argnums")
        picked = [self._argnums] if isinstance(self._argnums, int) else self._argnums
        self._picked = [_position(argnum, len(args)) for argnum in picked]
        self.wrt = StackingTree({position: args[position] for position in self._picked})
        self.primals = _differentiable(self.wrt)

        def body(stand_ins: list[Numeric]) -> tuple[object, object]:
            given = self.wrt.with_leaves(stand_ins)
            result = call(function, *[given.get(k, arg) for k, arg in enumerate(args)], **kwargs)
            if has_aux and not (isinstance(result, (tuple, list)) and len(result) == 2):
                raise TypeError("with has_aux=True the function must return a pair: (value, aux)")
            value, aux = result if has_aux else (result, None)
            value = value.unless_none(TypeError) if isinstance(value, Choice) else value
            vet(value)
            return value, aux

        # To transpose a user's rule, forward mode takes a derivative of it.
        with of_order(max(ORDER.get(), 0) + (2 if may_go_forward else 1)):
            super().__init__(body, self.wrt.leaves, [args, kwargs], tree=StackingTree)
        self.region = prepare(self.region, is_nested=ORDER.get() > 0, may_go_forward=may_go_forward)

    def like_arguments(self, operands: Sequence[Operand]) -> object:
        """An operand per primal, in the structure that `argnums` asks for."""
        by_position = filled(self.wrt, operands)
        picked = tuple(by_position[position] for position in self._picked)
        return picked[0] if isinstance(self._argnums, int) else picked


def filled(tree: Tree, operands: Sequence[Operand]) -> Any:
    """A tree like this one that holds these operands."""
    return tree.with_leaves(map(like, tree.leaves, operands))


def leaf_operand(leaf: object) -> Operand:
    """The operand in a leaf. Unlike `operand`, this admits a scalar whose type depends on data."""
    return leaf.read() if isinstance(leaf, (Array, Scalar)) else leaf


def like(leaf: Numeric, value: Operand) -> Numeric:
    return Array.new(value) if isinstance(leaf, Array) else wrap(value)


def matched(given: object, type_: Type, what: str) -> Operand:
    """A tangent or a cotangent that the user gives, checked against its type and cast to it."""
    value = operand(given)
    shape = type_of(value).shape
    message = f"{what} has shape {shape_pattern(shape)}, but must have shape {shape_pattern(type_.shape)}"
    for agrees in (len(shape) == type_.rank, *map(sizes.is_equal, shape, type_.shape)):
        ensure(agrees, ValueError, message, *shape, *type_.shape)
    if type_of(value).dtype.kind == "c" != type_.dtype.kind:
        raise TypeError(f"{what} is complex, but is given for real numbers")
    return conformed(value, type_)


def _position(argnum: int, count: int) -> int:
    if not -count <= argnum < count:
        raise TypeError(f"argnums has {argnum}, but the function was given {count} positional arguments")
    return argnum % count


def _differentiable(wanted: Tree) -> list[Operand]:
    for thing in wanted.others.values():
        if thing is not None:
            raise TypeError(
                f"cannot differentiate with respect to a {python_type(thing).__name__}: "
                "pass floats and arrays, or tuples, lists, dicts and dataclasses of them"
            )
    values = [operand(leaf) for leaf in wanted.leaves]
    for type_ in map(type_of, values):
        if type_.dtype.kind not in "fc":
            raise TypeError(
                f"cannot differentiate with respect to {type_}: pass floats, not integers or bools"
            )
    return values


def _whole(leaf: Numeric) -> tuple[Value, Strides]:
    value = operand(leaf)
    strides = leaf.layout if isinstance(leaf, Array) else None
    return Value(type_of(value), getattr(value, "name", None)), strides


def _stand_ins(leaves: Sequence[Numeric], items: Sequence[tuple[Value, Strides]]) -> list[Numeric]:
    """Arguments are told apart even if they are one array, so a write to such an array is refused."""
    stand_ins: list[Numeric] = []
    copies: list[tuple[Cell, set[Cell]]] = []
    for leaf, (param, strides) in zip(leaves, items, strict=True):
        if isinstance(leaf, Array) and (param.type.shape or not leaf.sizes):
            cell = Cell(param, strides)
            stand_ins.append(Array(cell, writable=leaf.writable))
            copies.append((cell, {leaf.cell, *leaf.cell.links}))
        else:
            stand_ins.append(Scalar(param))
    for cell, originals in copies:
        for original in originals:
            cell.link(original, Link(overlaps=True))
    for first, second in overlapping_pairs([originals for _, originals in copies]):
        copies[first][0].link(copies[second][0], Link(overlaps=True))
    return stand_ins


def _width(leaf: Numeric) -> int:
    """The number of operands for a leaf: a scalar whose type depends on data also has a tag."""
    return 2 if is_mixed(leaf) else 1


def _parts(leaf: Numeric) -> list[Operand]:
    return [leaf.read(), leaf.tag] if is_mixed(leaf) else [operand(leaf)]


def _from_parts(leaf: Numeric, parts: Iterator[Operand]) -> Numeric:
    return Scalar(next(parts), leaf.types, next(parts)) if is_mixed(leaf) else like(leaf, next(parts))


def _stored(place: Place, contents: object) -> Tree:
    """What a staged call has put in a part of an argument."""
    outside = CURRENT_OUTSIDE.get()
    grown = outside.growing.get(outside.origins.get(id(place.holder), -1))
    if isinstance(grown, GrowingList) and grown.is_tail:
        raise LostChange.at(None)  # Such a list is only appended to.
    return AuxTree(contents, keeps=_is_outside)


def _is_outside(thing: object) -> bool:
    """Whether something is older than the staged call, which has ended."""
    if isinstance(thing, Array):
        return thing.cell.is_in_scope
    if isinstance(thing, Growing):
        return thing.number is None and thing.storage.is_alive
    return is_literal(thing) or current_trace().is_alive(contents_of(thing))


def _is_argument(holder: object, arguments: object) -> bool:
    """Whether an object that the function changed was reached through these arguments."""
    outside = CURRENT_OUTSIDE.get()
    if outside.is_reached_from(holder, arguments):
        return True
    parts = arguments.attributes if isinstance(arguments, Instance) else items_of(arguments) or {}
    return contents_of(arguments) is holder or any(_is_argument(holder, part) for part in parts.values())
