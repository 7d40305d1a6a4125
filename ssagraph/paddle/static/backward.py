"""Adds gradients to a Program, by the same pass that differentiates traced functions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ssagraph.analysis.dataflow import dependencies, reachable
from ssagraph.ir import Operand, Region
from ssagraph.ops.broadcasting import fit_into
from ssagraph.ops.pointwise import astype
from ssagraph.ops.shapes import broadcast
from ssagraph.transforms.autodiff import pull_back
from ssagraph.transforms.autodiff.activity import active_values

from ..tensor.core import Tensor
from ..tensor.gradients import as_list
from .graph import Graph
from .program import default_main_program
from .variable import Variable


def append_backward(
    loss: Variable,
    parameter_list: Iterable[Tensor | str] | None = None,
    no_grad_set: Iterable[Tensor | str] | None = None,
) -> list[tuple[Tensor, Variable]]:
    """Give each variable behind `loss` whose `stop_gradient` is False a gradient, named by its `grad_name`.

    Returns (parameter, gradient) for the parameters in `parameter_list`, or for all that `loss` depends on.
    """
    graph = _graph_of([loss])
    wanted = [variable for variable in graph.variables.values() if not variable.stop_gradient]
    found = _gradients(graph, [graph.variable_of(loss)], wanted, [None], no_grad_set)
    owners = {variable: parameter for parameter, variable in graph.parameters.items()}
    chosen = list(owners) if parameter_list is None else [_lookup(graph, x) for x in parameter_list]
    return [(owners.get(variable, variable), found[variable]) for variable in chosen if variable in found]


def gradients(
    targets: Tensor | Sequence[Tensor],
    inputs: Tensor | str | Sequence[Tensor | str],
    target_gradients: Tensor | Sequence[Tensor | None] | None = None,
    no_grad_set: Iterable[Tensor | str] | None = None,
) -> list[Variable | None]:
    """For each input, the gradient of the sum of the targets, or None if they do not depend on it."""
    graph = _graph_of(as_list(targets))
    targets = [graph.variable_of(target) for target in as_list(targets)]
    variables = [_lookup(graph, x) for x in as_list(inputs)]
    weights = [None] * len(targets) if target_gradients is None else as_list(target_gradients)
    if len(weights) != len(targets):
        raise ValueError(f"there are {len(targets)} targets, but {len(weights)} target_gradients")
    found = _gradients(graph, targets, variables, weights, no_grad_set)
    return [found.get(variable) for variable in variables]


def _gradients(
    graph: Graph,
    targets: Sequence[Variable],
    wanted: Sequence[Variable],
    weights: Sequence[Tensor | None],
    stopped: Iterable[Tensor | str] | None,
) -> dict[Variable, Variable]:
    excluded = {_lookup(graph, x) for x in stopped or ()}
    wanted = [x for x in dict.fromkeys(wanted) if x not in excluded and x.dtype.kind in "fc"]
    stops = {x.value for x in graph.variables.values() if x.is_barrier or x in excluded}
    results: list[Operand] = [target.value for target in targets]
    needed = reachable(results, dependencies(graph.region))
    # Without its operation a stopped value is a capture, and so is held constant.
    operations = [
        op for op in graph.region.operations if any(x in needed and x not in stops for x in op.results)
    ]
    with graph.adding([*targets, *(graph.variable_of(x) for x in weights if x is not None)]):
        seeds = [_seed(graph, target, weight) for target, weight in zip(targets, weights, strict=True)]
        active = active_values(Region([x.value for x in wanted], operations, results), seeds)
        wanted = [x for x in wanted if x.value in active]
        values = pull_back(Region([x.value for x in wanted], operations, results), seeds)
        found = {x: graph.define(gradient, stops=False) for x, gradient in zip(wanted, values, strict=True)}
    # After a second call, the name means the later gradient.
    graph.variables.update({x.grad_name: gradient for x, gradient in found.items()})
    return found


def _seed(graph: Graph, target: Variable, weight: Tensor | None) -> Operand:
    if weight is not None and weight.shape != target.shape:
        raise ValueError(
            f"{target.name} has shape {target.shape}, but its target gradient has {weight.shape}"
        )
    seed = 1 if weight is None else graph.variable_of(weight).value
    return broadcast(fit_into(astype(seed, target.dtype), target.handle.sizes), target.handle.sizes)


def _graph_of(targets: Sequence[Tensor]) -> Graph:
    variables = [target for target in targets if isinstance(target, Variable)]
    if not targets or len(variables) != len(targets):
        raise TypeError("what is differentiated must be a Variable of a Program")
    default = default_main_program()._graph
    return default if variables[0] in default else variables[0].graph


def _lookup(graph: Graph, x: Tensor | str) -> Variable:
    if isinstance(x, str) and x not in graph.variables:
        raise ValueError(f"the program has no variable named {x!r}")
    return graph.variables[x] if isinstance(x, str) else graph.variable_of(x)
