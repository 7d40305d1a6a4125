"""Adds branches and loops to a Program."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ssagraph.ir import Operand, Size, is_literal, type_of
from ssagraph.ops.control import Branch, Loop, while_
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.values.operands import condition
from ssagraph.trace.values.parts import items_of, rebuild

from ..tensor.core import Tensor
from ..tensor.creation import to_tensor
from .graph import Graph
from .variable import Variable


def add_branch(graph: Graph, pred: object, functions: Sequence[Callable[[], object] | None]) -> object:
    used: list[Variable] = []
    with graph.adding(used):
        branch, outcomes, columns = Branch(_truth(graph, pred, used)), [], []
        for arm, function in zip(branch.arms, functions, strict=True):
            with graph.block(arm, used):
                outcomes.append(function and function())
                columns.append(_values(graph, outcomes[-1]))
        _require_alike(outcomes, columns, "true_fn and false_fn must return")
        return _defined(graph, outcomes[0], branch.finish(list(zip(*columns, strict=True))), used)


def add_loop(
    graph: Graph, cond: Callable[..., object], body: Callable[..., object], loop_vars: Sequence[object]
) -> object:
    """The body is built again if it turns out to change a size, which the loop must then carry too."""
    inits = _variables(graph, loop_vars)
    used, first = list(inits), cond(*_filled(loop_vars, iter(inits)))
    shapes: list[list[Size | None]] = [list(x.handle.sizes) for x in inits]
    with graph.adding(used):
        head = _truth(graph, first, used)
        while True:
            loop = Loop(while_, head)
            params = [loop.scope.carry(x.value, shape) for x, shape in zip(inits, shapes, strict=True)]
            with graph.block(loop.scope, used):
                with graph.adding([]):
                    given = _filled(loop_vars, (graph.define(x, stops=False) for x in params))
                following = body(*given)
                variables = _variables(graph, following)
                updates = [x.value for x in variables]
                _require_alike(
                    [loop_vars, following], [params, updates], "loop_vars and what body returns must have"
                )
                holds = cond(*_filled(following, iter(variables)))
                with graph.adding([]):
                    proceed = _truth(graph, holds, used)
            settled = [
                [size if size == new else None for size, new in zip(shape, x.type.shape, strict=True)]
                for shape, x in zip(shapes, updates, strict=True)
            ]
            if settled == shapes:
                finals = loop.finish(dict(zip(params, updates, strict=True)), proceed)
                return _defined(graph, loop_vars, [finals[param] for param in params], used)
            shapes = settled


def _truth(graph: Graph, pred: object, used: list[Variable]) -> Operand:
    if not isinstance(pred, Tensor):
        return bool(pred)
    used.append(graph.variable_of(pred))
    return condition(Array.new(used[-1].value))


def _leaves(tree: object) -> Iterator[Any]:
    if isinstance(tree, Tensor) or is_literal(tree):
        yield tree
    else:
        for item in (items_of(tree) or {}).values():
            yield from _leaves(item)


def _filled(tree: object, leaves: Iterator[Variable]) -> Any:
    """A nest of tuples, lists and dicts like `tree`, with these in place of its tensors and numbers."""
    if isinstance(tree, Tensor) or is_literal(tree):
        return next(leaves)
    items = items_of(tree)
    return tree if items is None else rebuild(type(tree), {k: _filled(x, leaves) for k, x in items.items()})


def _variables(graph: Graph, tree: object) -> list[Variable]:
    return [graph.variable_of(x if isinstance(x, Tensor) else to_tensor(x)) for x in _leaves(tree)]


def _values(graph: Graph, tree: object) -> list[Operand]:
    return [x.value for x in _variables(graph, tree)]


def _require_alike(trees: Sequence[object], columns: Sequence[Sequence[Operand]], subject: str) -> None:
    first, second = (
        _outline(tree, (f"{x.dtype} of rank {x.rank}" for x in map(type_of, column)))
        for tree, column in zip(trees, columns, strict=True)
    )
    if first != second:
        raise ValueError(f"{subject} the same structure, dtypes and ranks, not {first} and {second}")


def _outline(tree: object, leaves: Iterator[str]) -> object:
    """What must agree between two nests. A tuple may stand for a list."""
    if isinstance(tree, Tensor) or is_literal(tree):
        return next(leaves)
    items = items_of(tree)
    if items is None:
        if tree is not None and not isinstance(tree, str):
            raise TypeError(f"a branch or a loop takes tensors and numbers, not a {type(tree).__name__}")
        return tree
    parts = [_outline(item, leaves) for item in items.values()]
    return list(zip(items, parts, strict=True)) if isinstance(tree, dict) else parts


def _defined(graph: Graph, tree: object, operands: Sequence[Operand], used: Sequence[Variable]) -> object:
    return _filled(tree, (graph.define_from(used, operand) for operand in operands))
