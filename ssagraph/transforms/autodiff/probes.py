"""Makes sure that a derivative which needs the vectors of repeated eigenvalues is refused.

The rule of a decomposition refuses them if they get a cotangent. In `log(w[i]) * v[:, i]` at `w = 1` they get
none, and in `v * f(w) @ inv(v)` theirs cancels, though the derivative has the term
`(f(w[i]) - f(w[k])) / (w[i] - w[k])`. So where a function of repeated values multiplies their vectors, the
derivative takes those values to be a few roundings apart:

    y = f * v       ->      y = straight_through(f * v, (f + change of f) * v)

Products that are part of a matrix function in the sense of `spectral` are left alone.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.analysis.dataflow import dependents, reachable
from ssagraph.ir import Operand, Operation, Region, Shape, Span, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.definition import applies, bind, made_by
from ssagraph.ops.markers import stop_gradient, straight_through
from ssagraph.ops.matrices import as_column, each
from ssagraph.ops.pointwise import conformed
from ssagraph.ops.products import Matmul
from ssagraph.ops.shapes import reshape
from ssagraph.ops.slicing import slice_
from ssagraph.ops.spectra import eig, eigh, is_repeated, rounding_noise, svd

from ..regions import region_of
from ..simplify import remove_dead_code
from .activity import dependencies_through, is_elementwise
from .directions import arbitrary
from .forward import Tangents
from .spectral import tracked


def with_probes(region: Region) -> Region:
    region = tracked(region)
    if not (loose := region.loose):
        return region
    needs = dependencies_through(region, is_elementwise)
    spectra = {op: shape for op in region.walk() if (shape := _spectrum_shape(op))}
    moving = dependents([op.result for op in spectra], needs)
    factors = {
        op: position
        for op in region.walk()
        if (op.kind in (ew.multiply, ew.scale, ew.divide) or isinstance(op.kind, Matmul))
        and op.result in loose
        for position in (0, 1)
        if op.args[position] in moving and op.args[1 - position] in loose
    }
    if not factors:
        return region
    active = moving & reachable([op.args[position] for op, position in factors.items()], needs)
    probed = region_of(region.params, lambda: _Probing(active, spectra, factors).inline(region))
    remove_dead_code(probed)
    return probed


def _spectrum_shape(operation: Operation) -> Shape | None:
    """If it unpacks the values of a decomposition, which come first: their shape."""
    if applies(operation, slice_) and (routine := made_by(operation.array, eigh, eig, svd)):
        (entry,) = operation.index
        if isinstance(entry, Span) and entry.start == 0:
            return routine.result_shapes[0]
    return None


class _Probing(Tangents):
    """The shadow of a value is its change as the repeated values move apart."""

    def __init__(
        self, active: set[Value], spectra: dict[Operation, Shape], factors: dict[Operation, int]
    ) -> None:
        super().__init__(active, {})
        self._spectra, self._factors = spectra, factors

    def emit(self, operation: Operation) -> list[Operand]:
        results = super().emit(operation)
        if operation in self._spectra:
            values = reshape(results[0], self.get(self._spectra[operation]))
            noise = rounding_noise(values)
            # Values that are all zero set no scale.
            size = as_column(ew.where(ew.equal(noise, 0), rounding_noise(ew.add(values, 1)), noise))
            steps = each(ew.multiply, ew.where(is_repeated(values), arbitrary(type_of(values), 0), 0), size)
            self.define(self.shadow(operation.result), conformed(steps, type_of(results[0])))
        return results

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        result, position = super().apply(operation, args), self._factors.get(operation)
        if position is None:
            return result
        factor, change = args[position], stop_gradient(self.get(self.shadow(operation.args[position])))
        # An infinite slope must not make the other derivatives NaN.
        finite = ew.where(ew.UFUNCS[np.isfinite](change), change, float(np.finfo(type_of(factor).dtype).eps))
        nudged = conformed(ew.add(factor, finite), type_of(factor))
        operands = (nudged, args[1]) if position == 0 else (args[0], nudged)
        return straight_through(result, bind(operation.kind, *operands, **operation.attrs))
