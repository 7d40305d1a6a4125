"""Gradients from the tape that leave `.grad` alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ssagraph.analysis.dataflow import dependencies, reachable
from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Region, current_builder, type_of, values_in
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.pointwise import astype
from ssagraph.ops.shapes import broadcast
from ssagraph.trace.arrays.handles import Array, unboxed
from ssagraph.trace.arrays.layout import dense
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.state.context import current_trace, is_tracing
from ssagraph.trace.transforms.staging import matched
from ssagraph.transforms.autodiff import pull_back
from ssagraph.transforms.autodiff.activity import active_values
from ssagraph.transforms.regions import shows_repetition

from ..dynamic.backward import Key, zeros_like
from ..dynamic.cells import EagerCell
from ..dynamic.gradients import gradients_at
from ..dynamic.tape import Node
from .base import ask_input
from .core import Tensor
from .typing import TensorLike

_ON_A_FUNCTION = "Write grad(f)(x), or take the gradient outside the compiled function."


def tensor_grad(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: TensorLike | Sequence[TensorLike | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Tensor | Sequence[Tensor] | None = None,
) -> list[Tensor | None]:
    """For each input, the gradient of the sum of the outputs. With `create_graph` it has a history."""
    outputs, inputs = as_list(outputs), as_list(inputs)
    stopped = [] if no_grad_vars is None else as_list(no_grad_vars)
    if not outputs or not all(isinstance(x, Tensor) for x in (*outputs, *inputs, *stopped)):
        raise TypeError("grad takes a function, or outputs and inputs that are Tensors")
    if not only_inputs:
        raise ValueError("only_inputs must be True. To fill in every .grad, call backward().")
    weights = [None] * len(outputs) if grad_outputs is None else as_list(grad_outputs)
    if len(weights) != len(outputs):
        raise ValueError(f"there are {len(outputs)} outputs, but {len(weights)} grad_outputs")
    if is_tracing():
        if stopped:
            raise CompileError(
                "no_grad_vars cannot be used in a compiled function", "Call .detach() on them."
            )
        found = _in_trace(outputs, inputs, weights, create_graph=create_graph)
    else:
        retains = create_graph if retain_graph is None else retain_graph
        found = _on_tape(outputs, inputs, weights, stopped, retain_graph=retains, create_graph=create_graph)
    gradients: list[Tensor | None] = []
    for position, (x, whole) in enumerate(zip(inputs, found, strict=True)):
        if whole is None and not allow_unused:
            raise ValueError(f"no gradient reaches input {position}. Pass allow_unused=True to get None.")
        gradients.append(None if whole is None else Tensor.box(whole.viewed(x.handle.view)))
    return gradients


def as_list(x: Any) -> list[Any]:
    return list(x) if isinstance(x, (list, tuple, set)) else [x]


def _on_tape(
    outputs: list[Tensor],
    inputs: list[Tensor],
    weights: Sequence[TensorLike | None],
    stopped: list[Tensor],
    **options: bool,
) -> list[Array | None]:
    """For each input, the gradient of all of the array that it is a view of."""
    nodes, seeds = [], []
    for output, weight in zip(outputs, weights, strict=True):
        node, seed = output.seeded(weight)
        nodes.append(node)
        seeds.append(weight.astype(output.dtype)._node() if isinstance(weight, Tensor) else Node(seed))
    keys = [_key(x) for x in inputs]
    wanted = {key for key in keys if key[0] is not None}
    found = gradients_at(wanted, nodes, seeds, stopped=set(map(_key, stopped)), **options)
    gradients: list[Array | None] = []
    for x, key in zip(inputs, keys, strict=True):
        if key in found:
            node = found[key] or Node(zeros_like(x.handle.cell.read().data))
            gradients.append(Array(EagerCell(node.for_another_cell(), dense(node.type.shape))))
        else:
            gradients.append(None)
    return gradients


def _key(x: Tensor) -> Key:
    """As for `.grad`, the gradient of a leaf is that at its value before any write."""
    cell = x._cell("grad of Tensors")
    return (
        (cell.accumulator, 0)
        if cell.accumulator and cell.accumulator.is_open
        else (cell.read().source, cell.read().position)
    )


def _in_trace(
    outputs: list[Tensor], inputs: list[Tensor], weights: Sequence[TensorLike | None], *, create_graph: bool
) -> list[Array | None]:
    """The same in a compiled function, where only its inputs have gradients of their own."""
    params, scopes = CURRENT_OUTSIDE.get().params, list(current_builder().scope.outward())
    cells = [x.handle.cell for x in inputs]
    if any(cell not in params for cell in cells):
        raise CompileError(
            "in a compiled function, the inputs of grad must come from outside", _ON_A_FUNCTION
        )
    if any(scope.is_loop for scope in scopes) or any(c.is_call for c in current_trace().open[1:]):
        raise CompileError(
            "grad of Tensors cannot be compiled in a loop, a derivative or vmap", _ON_A_FUNCTION
        )
    results = [output.handle.read() for output in outputs]
    seeds = list(map(_seed, results, weights))
    everything = Region([], [operation for scope in scopes[::-1] for operation in scope.region.operations])
    needed = reachable(values_in(results), dependencies(everything))
    operations = [op for op in everything.operations if not needed.isdisjoint(op.results)]
    if any(op.regions and shows_repetition(op) for op in operations):
        cause = "grad of Tensors cannot be compiled through a loop or a branch that prints or draws"
        raise CompileError(cause, _ON_A_FUNCTION)
    for cell, param in params.items():
        if param in needed and set(cells) != {cell} and ask_input(cell, "is_leaf") is False:
            cause = "the outputs of grad depend on a Tensor whose history lies outside the compiled function"
            raise CompileError(cause, _ON_A_FUNCTION)
    wanted = [params[cell] for cell in dict.fromkeys(cells) if ask_input(cell, "needs_gradient")]
    active = active_values(Region(wanted, operations, results), seeds)
    gradients = pull_back(Region(wanted, operations, results), seeds)
    found = dict(zip(wanted, gradients if create_graph else map(stop_gradient, gradients), strict=True))
    return [Array.new(found[params[cell]]) if params[cell] in active else None for cell in cells]


def _seed(result: Operand, weight: TensorLike | None) -> Operand:
    type_ = type_of(result)
    if weight is None:
        return broadcast(astype(1, type_.dtype), type_.shape)
    return matched(unboxed(weight), type_, "grad_outputs")
