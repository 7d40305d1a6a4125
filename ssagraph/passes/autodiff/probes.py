"""Makes sure that a derivative which needs the vectors of repeated eigenvalues is refused.

The rule of a decomposition refuses them if they get a cotangent. In `log(w[i]) * v[:, i]` at `w = 1` they get
none, though the derivative needs them: it has the factor `(log(w[i]) - log(w[k])) / (w[i] - w[k])`. So where
a zero that moves with repeated values multiplies their vectors, the derivative takes it for a tiny number:

    y = f * v       ->      y = straight_through(f * v, (f + where(f == 0, tiny * slope of f, 0)) * v)

Products that are part of a matrix function in the sense of `spectral` are left alone.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import Operand, Operation, Region, Span, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.definition import bind, made_by
from ssagraph.ops.markers import stop_gradient, straight_through
from ssagraph.ops.pointwise import conformed
from ssagraph.ops.products import Matmul
from ssagraph.ops.shapes import reshape
from ssagraph.ops.slicing import slice_
from ssagraph.ops.spectra import eig, eigh, is_repeated, svd

from ..dataflow import reachable
from ..regions import region_of
from ..simplify import remove_dead_code
from .activity import dependents, is_elementwise, only_stores, smooth_dependencies
from .directions import arbitrary
from .forward import Tangents
from .spectral import loose_vectors


def with_probes(region: Region) -> Region:
    loose = loose_vectors(region)
    if not loose:
        return region
    needs = smooth_dependencies(region)
    for operation in region.walk():
        if not (operation.regions or is_elementwise(operation) or only_stores(operation)):
            needs.update({result: [] for result in operation.results})
    spectra = {op for op in region.walk() if _is_spectrum(op)}
    moving = dependents([op.result for op in spectra], needs)
    factors = {
        op: position
        for op in region.walk()
        if (op.kind in (ew.multiply, ew.scale) or isinstance(op.kind, Matmul)) and op.result in loose
        for position in (0, 1)
        if op.args[position] in moving and op.args[1 - position] in loose
    }
    if not factors:
        return region
    active = moving & reachable([op.args[position] for op, position in factors.items()], needs)
    probed = region_of(region.params, lambda: _Probing(active, spectra, factors).inline(region))
    remove_dead_code(probed)
    return probed


def _is_spectrum(operation: Operation) -> bool:
    """Whether it unpacks the values of a decomposition, which come first."""
    if operation.kind is not slice_ or not made_by(operation.args[0], eigh, eig, svd):
        return False
    (entry,) = operation.args[1]
    return isinstance(entry, Span) and entry.start == 0


class _Probing(Tangents):
    """The shadow of a value is its slope as the repeated values move apart."""

    def __init__(self, active: set[Value], spectra: set[Operation], factors: dict[Operation, int]) -> None:
        super().__init__(active, {})
        self._spectra, self._factors = spectra, factors

    def emit(self, operation: Operation) -> list[Operand]:
        results = super().emit(operation)
        if operation in self._spectra:
            shape = self.get(operation.args[0].operation.args[1][0])
            moves = conformed(is_repeated(reshape(results[0], shape)), type_of(results[0]))
            self.define(self.shadow(operation.result), ew.multiply(moves, arbitrary(type_of(moves), 0)))
        return results

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        result, position = super().apply(operation, args), self._factors.get(operation)
        if position is None:
            return result
        factor, slope = args[position], self.get(self.shadow(operation.args[position]))
        tiny = float(np.sqrt(np.finfo(type_of(factor).dtype).tiny))
        size = stop_gradient(ew.where(ew.UFUNCS[np.isfinite](slope), slope, 1))
        nudged = conformed(
            ew.add(factor, ew.where(ew.equal(factor, 0), ew.multiply(size, tiny), 0)), type_of(factor)
        )
        operands = (nudged, args[1]) if position == 0 else (args[0], nudged)
        return straight_through(result, bind(operation.kind, *operands, **operation.attrs))
