"""A gradient as a step of a trace: the function is traced into a region, which is differentiated."""

from __future__ import annotations

from itertools import combinations
from typing import Any

from ssagraph.ir import Operand, Scope, Value, is_literal, type_of
from ssagraph.passes.autodiff import differentiate
from ssagraph.passes.simplify import refuse_undefined, simplify

from .arrays.cells import Cell, Link
from .arrays.handles import Array, Scalar, unboxed, wrap
from .boundary.outside import CURRENT_OUTSIDE
from .flow.failures import Unreachable, attempt
from .language.calls import call, python_type
from .language.trees import Tree, is_leaf
from .objects.standins import Instance
from .rules import implements
from .state.context import Construct, current_trace
from .values.forms import Absent, contents_of, items_of
from .values.operands import operand


def trace_gradient(
    function: Any, argnums: Any, has_aux: bool, with_value: bool, /, *args: Any, **kwargs: Any
) -> Any:
    """What `grad` and `value_and_grad` give. Writes to arrays, and changes to arguments, stay inside."""
    trace = current_trace()
    positions = [
        _position(argnum, len(args)) for argnum in ([argnums] if isinstance(argnums, int) else argnums)
    ]
    wanted = Tree({position: args[position] for position in positions})
    values = _differentiable(wanted)
    scope = Scope(trace.builder.scope)
    region = scope.region
    region.params = [Value(type_of(value), getattr(value, "name", None)) for value in values]

    def forward() -> Tree:
        given = wanted.with_leaves(_stand_ins(wanted.leaves, region.params))
        result = call(function, *[given.get(position, arg) for position, arg in enumerate(args)], **kwargs)
        if has_aux and not (isinstance(result, (tuple, list)) and len(result) == 2):
            raise TypeError("with has_aux=True the function must return a pair: (value, aux)")
        _require_real_scalar(unboxed(result[0] if has_aux else result))
        outputs = Tree(tuple(result) if has_aux else (result,))
        region.results = [part for leaf in outputs.leaves for part in _parts(leaf)]
        return outputs

    with trace.inside(construct := Construct(scope, is_call=True)):
        outputs = attempt(forward)
    changed = {
        place: new
        for place, new in construct.undo().items()
        if not _is_argument(place.holder, [args, kwargs])
    }
    changes = Tree([] if isinstance(outputs, Absent) else list(changed.values()), keeps=_is_outside)
    with trace.builder.inside(scope):
        region.results += [part for leaf in changes.leaves for part in _parts(leaf)]
    simplified = simplify(region)
    refuse_undefined(simplified)
    seeds = [None if k else type_of(result).scalar(1) for k, result in enumerate(region.results)]
    results, gradients = differentiate(simplified, values, seeds)
    if isinstance(outputs, Absent):
        raise Unreachable

    remaining = iter(results)
    returned, new_contents = (
        tree.with_leaves([_from_parts(leaf, remaining) for leaf in tree.leaves])
        for tree in (outputs, changes)
    )
    for place, contents in zip(changed, new_contents, strict=True):
        place.set(contents)
    pairs = zip(wanted.leaves, gradients, strict=True)
    by_position = wanted.with_leaves([Array.new(g) if isinstance(x, Array) else wrap(g) for x, g in pairs])
    gradient = (
        by_position[positions[0]] if isinstance(argnums, int) else tuple(by_position[p] for p in positions)
    )
    if with_value:
        return (returned if has_aux else returned[0]), gradient
    return (gradient, returned[1]) if has_aux else gradient


implements(trace_gradient, takes_mixed=True)(trace_gradient)


def _position(argnum: int, count: int) -> int:
    if not -count <= argnum < count:
        raise TypeError(f"argnums has {argnum}, but the function was given {count} positional arguments")
    return argnum % count


def _differentiable(wanted: Tree) -> list[Operand]:
    for thing in wanted.others:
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


def _require_real_scalar(value: Any) -> None:
    if not is_leaf(value):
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


def _is_outside(thing: Any) -> bool:
    """Whether something is older than the differentiated call, which has ended."""
    if isinstance(thing, Array):
        return thing.cell.is_in_scope
    return is_literal(thing) or current_trace().is_alive(contents_of(thing))


def _is_argument(holder: Any, arguments: Any) -> bool:
    """Whether an object that the function changed was reached through these arguments."""
    outside = CURRENT_OUTSIDE.get()
    if outside.is_reached_from(holder, arguments):
        return True
    parts = arguments.attributes if isinstance(arguments, Instance) else items_of(arguments) or {}
    return contents_of(arguments) is holder or any(_is_argument(holder, part) for part in parts.values())
