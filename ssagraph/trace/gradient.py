"""A gradient as a step of a trace: the function is traced into a region, which is differentiated."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from itertools import combinations
from typing import Any

from ssagraph.ir import Operand, Scope, Value, is_literal, type_of
from ssagraph.passes.autodiff import differentiate
from ssagraph.passes.simplify import refuse_undefined, simplify

from .calls import attr, call, python_type
from .cells import Cell, Link
from .context import Construct, current_trace
from .failures import Unreachable, attempt
from .forms import Absent, contents_of, items_of, kind_of, rebuild
from .handles import Array, Handle, Scalar, unboxed, wrap
from .operands import operand
from .rules import implements
from .standins import Instance


def trace_gradient(
    function: Any, argnums: Any, has_aux: bool, with_value: bool, /, *args: Any, **kwargs: Any
) -> Any:
    """What `grad` and `value_and_grad` give. What the function writes stays inside its region."""
    trace = current_trace()
    positions = [
        _position(argnum, len(args)) for argnum in ([argnums] if isinstance(argnums, int) else argnums)
    ]
    wanted = {position: args[position] for position in positions}
    _map_leaves(_require_leaf, wanted)
    leaves = _leaves(wanted)
    values = [_differentiable(leaf) for leaf in leaves]
    scope = Scope(trace.builder.scope)
    region = scope.region
    region.params = [Value(type_of(value), getattr(value, "name", None)) for value in values]

    def forward() -> tuple[Any, list[Any]]:
        given = _replace_leaves(wanted, _stand_ins(leaves, region.params))
        result = call(function, *[given.get(position, arg) for position, arg in enumerate(args)], **kwargs)
        if has_aux and not (isinstance(result, (tuple, list)) and len(result) == 2):
            raise TypeError("with has_aux=True the function must return a pair: (value, aux)")
        outputs = tuple(result) if has_aux else (result,)
        _require_real_scalar(unboxed(outputs[0]))
        returned = _leaves(outputs)
        region.results = [part for leaf in returned for part in _parts(leaf)]
        return outputs, returned

    with trace.inside(construct := Construct(scope, is_call=True)):
        outcome = attempt(forward)
    construct.undo()
    simplified = simplify(region)
    refuse_undefined(simplified)
    seeds: list[Operand | None] = [None] * len(region.results)
    if seeds:
        seeds[0] = type_of(region.results[0]).scalar(1)
    results, gradients = differentiate(simplified, values, seeds)
    if isinstance(outcome, Absent):
        raise Unreachable
    remaining = iter(results)
    outputs = _replace_leaves(outcome[0], [_from_parts(leaf, remaining) for leaf in outcome[1]])
    like_leaves = [
        Array.new(g) if isinstance(x, Array) else wrap(g) for x, g in zip(leaves, gradients, strict=True)
    ]
    by_position = _replace_leaves(wanted, like_leaves)
    gradient = (
        by_position[positions[0]] if isinstance(argnums, int) else tuple(by_position[p] for p in positions)
    )
    if with_value:
        return (outputs if has_aux else outputs[0]), gradient
    return (gradient, outputs[1]) if has_aux else gradient


implements(trace_gradient, takes_mixed=True)(trace_gradient)


def _position(argnum: int, count: int) -> int:
    if not -count <= argnum < count:
        raise TypeError(f"argnums has {argnum}, but the function was given {count} positional arguments")
    return argnum % count


def _require_leaf(thing: Any) -> None:
    if not _is_leaf(thing) and thing is not None:
        raise TypeError(
            f"cannot differentiate with respect to a {python_type(thing).__name__}: "
            "pass floats and arrays, or tuples, lists, dicts and dataclasses of them"
        )


def _differentiable(leaf: Any) -> Operand:
    value = operand(leaf)
    if type_of(value).dtype.kind not in "fc":
        raise TypeError(
            f"cannot differentiate with respect to {type_of(value)}: pass floats, not integers or bools"
        )
    return value


def _require_real_scalar(value: Any) -> None:
    if not _is_leaf(value):
        raise TypeError(f"a gradient needs a real scalar result, not a {python_type(value).__name__}")
    type_ = type_of(_parts(value)[0])
    if type_.shape or type_.dtype.kind == "c":
        raise TypeError(f"a gradient needs a real scalar result, not {type_}; sum it, or take its real part")


def _stand_ins(leaves: list[Any], params: list[Value]) -> list[Any]:
    """Arguments are told apart even if they are one array, so a write to such an array is refused."""
    stand_ins: list[Any] = []
    copies: list[tuple[Cell, set[Cell]]] = []
    for leaf, param in zip(leaves, params, strict=True):
        if isinstance(leaf, Array):
            stand_ins.append(Array(Cell(param, leaf.layout), writable=leaf.writable))
            copies.append((stand_ins[-1].cell, {leaf.cell, *leaf.cell.links}))
        else:
            stand_ins.append(Scalar(param))
    for cell, originals in copies:
        for original in originals:
            cell.link(original, Link(overlaps=True))
    for (cell, originals), (other, other_originals) in combinations(copies, 2):
        cell.link(other, Link(overlaps=not originals.isdisjoint(other_originals)))
    return stand_ins


def _parts(leaf: Any) -> list[Operand]:
    if isinstance(leaf, Scalar) and leaf.is_mixed:
        return [leaf.read(), leaf.tag]
    return [operand(leaf)]


def _from_parts(leaf: Any, parts: Any) -> Any:
    if isinstance(leaf, Scalar) and leaf.is_mixed:
        return Scalar(next(parts), leaf.types, next(parts))
    return Array.new(next(parts)) if isinstance(leaf, Array) else wrap(next(parts))


def _is_leaf(thing: Any) -> bool:
    return isinstance(thing, Handle) or is_literal(thing)


def _map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """`tree` with each array and number replaced, in tuples, lists, dicts and dataclasses."""
    if isinstance(tree, Instance) and tree.read is not None and dataclasses.is_dataclass(tree.kind):
        names = [field.name for field in dataclasses.fields(tree.kind)]
        mapped = Instance(
            tree.kind, tree.read, {name: _map_leaves(function, attr(tree, name)) for name in names}
        )
    elif (items := items_of(tree)) is not None:
        mapped = rebuild(kind_of(tree), {key: _map_leaves(function, item) for key, item in items.items()})
    else:
        return function(tree)
    current_trace().note_birth(contents_of(mapped))
    return mapped


def _leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    _map_leaves(found.append, tree)
    return [leaf for leaf in found if _is_leaf(leaf)]


def _replace_leaves(tree: Any, leaves: list[Any]) -> Any:
    remaining = iter(leaves)
    return _map_leaves(lambda leaf: next(remaining) if _is_leaf(leaf) else leaf, tree)
