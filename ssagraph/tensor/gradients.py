"""Gradients from the tape that leave `.grad` alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.dynamic.backward import leaf_gradients
from ssagraph.dynamic.cells import new_cell
from ssagraph.trace.arrays.handles import Array

from .core import Tensor


@np.errstate(all="ignore")
def tensor_grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    allow_unused: bool = False,
) -> list[Tensor | None]:
    """For each input, which must be a leaf, the gradient of the sum of the outputs."""
    if create_graph:
        raise NotImplementedError(
            "create_graph is not supported. For higher derivatives, nest grad on functions: grad(grad(f))(x)."
        )
    outputs, inputs = as_list(outputs), as_list(inputs)
    if not outputs or not all(isinstance(x, Tensor) for x in (*outputs, *inputs)):
        raise TypeError("grad takes a function, or outputs and inputs that are Tensors")
    weights = [None] * len(outputs) if grad_outputs is None else as_list(grad_outputs)
    if len(weights) != len(outputs):
        raise ValueError(f"there are {len(outputs)} outputs, but {len(weights)} grad_outputs")
    cells = [x._cell("grad of Tensors") for x in inputs]
    if not all(cell.is_leaf for cell in cells):
        raise ValueError("the inputs of grad must be leaves. Detach one, and set its stop_gradient to False.")
    nodes, seeds = zip(*map(Tensor.seeded, outputs, weights), strict=True)
    found = leaf_gradients(nodes, seeds, retain_graph=bool(retain_graph))
    gradients: list[Tensor | None] = []
    for position, (x, cell) in enumerate(zip(inputs, cells, strict=True)):
        if cell.sink in found:
            total = found[cell.sink]
            data = np.zeros_like(cell.read().data)[()] if total is None else total
            gradients.append(Tensor.box(Array(new_cell(data), x.handle.view)))
        elif allow_unused:
            gradients.append(None)
        else:
            raise ValueError(f"no gradient reaches input {position}. Pass allow_unused=True to get None.")
    return gradients


def as_list(x: Any) -> list[Any]:
    return list(x) if isinstance(x, (list, tuple)) else [x]
