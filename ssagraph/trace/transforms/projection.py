"""What `check_grads` compiles: a function seen along random directions, and the derivatives of that."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ssagraph.ir import Operand, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.pointwise import astype, conformed
from ssagraph.ops.reductions import all_axes, sum_
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.trees import Tree
from ssagraph.trace.objects.typing import Numeric, RealLike
from ssagraph.trace.rules import Rule, step
from ssagraph.trace.values.operands import operand
from ssagraph.transforms.autodiff.activity import is_inexact
from ssagraph.transforms.autodiff.directions import arbitrary

from .gradient import trace_gradient
from .linear import trace_jvp
from .staging import leaf_operand, like


@step
def trace_projections(
    function: Callable[..., object], modes: Sequence[str], args: Sequence[object], *steps: RealLike
) -> object:
    """A real number that depends on `function(*args)`, once `args` have moved by `steps` in some directions.

    Returns its derivatives by the first 0, 1, ... steps, each under the modes that gave it; and the
    precision of the least precise number.
    """
    tree = Tree(tuple(args))
    precisions: list[float] = []

    def floats(leaves: list[Numeric]) -> dict[int, Operand]:
        values = map(leaf_operand, leaves)
        found = {position: value for position, value in enumerate(values) if is_inexact(value)}
        precisions.extend(float(np.finfo(type_of(value).dtype).eps) for value in found.values())
        return found

    inputs = floats(tree.leaves)
    if not inputs:
        raise TypeError("check_grads needs an argument that holds floats or complex numbers")

    def projection(*distances: RealLike) -> object:
        leaves = list(tree.leaves)
        for position, x in inputs.items():
            leaves[position] = like(leaves[position], _moved(x, distances, seed=position * len(distances)))
        outputs = floats(Tree(call(function, *tree.with_leaves(leaves))).leaves)
        if not outputs:
            raise TypeError("check_grads needs a result that holds floats or complex numbers")
        linear, squared = (_weighted_sum(outputs, seed) for seed in (0.25, 0.75))
        # With the square, the cotangents vary too.
        return wrap(ew.add(linear, ew.multiply(ew.multiply(squared, squared), 0.5)))

    derivatives: dict[tuple[str, ...], Callable[..., object]] = {(): projection}
    for order in range(len(steps)):
        latest = {path: f for path, f in derivatives.items() if len(path) == order}
        derivatives |= {
            (*path, mode): _derivative(f, order, mode) for path, f in latest.items() for mode in modes
        }
    return {path: derivative(*steps) for path, derivative in derivatives.items()}, max(precisions)


def _moved(x: Operand, distances: Sequence[RealLike], seed: int) -> Operand:
    """Each element moves in proportion to its size, so that small ones stay in the function's domain."""
    size = ew.absolute(x)
    scale = ew.where(ew.logical_and(ew.less(0, size), ew.less(size, np.inf)), size, 1)
    moved = x
    for k, distance in enumerate(distances):
        moved = ew.add(
            moved, ew.multiply(ew.multiply(arbitrary(type_of(x), seed + k), scale), operand(distance))
        )
    return conformed(moved, type_of(x))


def _weighted_sum(outputs: dict[int, Operand], seed: float) -> Operand:
    total: Operand = np.float64(0)
    for position, y in outputs.items():
        y = astype(y, np.result_type(type_of(y).dtype, float))
        terms = ew.real(
            ew.multiply(ew.where(ew.UFUNCS[np.isinf](y), 0, y), arbitrary(type_of(y), seed + position))
        )
        total = ew.add(total, sum_(terms, axes=all_axes(terms)))
    return total


def _derivative(function: Callable[..., object], position: int, mode: str) -> Callable[..., object]:
    def derivative(*steps: RealLike) -> object:
        along = Rule("check_grads", lambda t: function(*steps[:position], t, *steps[position + 1 :]))
        if mode == "fwd":
            return trace_jvp(along, (steps[position],), (1.0,))[1]
        return trace_gradient(along, 0, False, None, False, steps[position])

    return derivative
