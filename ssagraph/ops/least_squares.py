"""The pseudo-inverse, and least-squares solutions.

Their derivatives are those among matrices of one rank, and need no gaps between the singular values.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ssagraph.ir import Array, Data, Operand, Shape, is_literal, type_of

from . import elementwise as ew
from .markers import stop_gradient
from .matrices import adjoint, as_column, each, per_matrix, product, scaled_product, shape_of
from .reductions import all_axes, max_
from .routines import Routine, refuse_where
from .spectra import svd

# What LAPACK takes for a cutoff that is not between 0 and 1.
_DEFAULT_CUTOFF = 2.0**-53


class Pinv(Routine):
    """Singular values up to `cutoff` times the largest count as zero."""

    failure = "SVD did not converge"

    def shapes(self, a: Operand, cutoff: Operand) -> list[Shape]:
        return [shape_of(adjoint(a))]

    def compute(self, a: Array, cutoff: float) -> Sequence[Data]:
        return [np.linalg.pinv(a, cutoff)]

    def pullback(
        self, gs: Sequence[Operand], results: Sequence[Operand], a: Operand, cutoff: Operand
    ) -> list[Operand | None]:
        _refuse_truncation(a, cutoff)
        unit = _magnitude(a)
        a, p, g = each(ew.divide, a, unit), each(ew.multiply, results[0], unit), each(ew.divide, gs[0], unit)
        ph, gh = adjoint(p), adjoint(g)
        tall, wide = scaled_product(gh, product(p, ph)), scaled_product(ph, scaled_product(p, gh))
        tall = ew.subtract(tall, scaled_product(a, scaled_product(p, tall)))
        wide = ew.subtract(wide, scaled_product(wide, product(p, a)))
        total = ew.subtract(ew.add(tall, wide), scaled_product(ph, scaled_product(g, ph)))
        return [each(ew.divide, total, unit), None]


class Lstsq(Routine):
    """`pinv(a, cutoff) @ b` for one matrix, and its rank."""

    failure = "SVD did not converge in Linear Least Squares"
    real_results = (1,)

    def shapes(self, a: Operand, b: Operand, cutoff: Operand) -> list[Shape]:
        return [(shape_of(a)[1], shape_of(b)[1]), ()]

    def compute(self, a: Array, b: Array, cutoff: float) -> Sequence[Data]:
        x, _, rank, _ = np.linalg.lstsq(a, b, cutoff)
        return x, rank

    def pullback(
        self, gs: Sequence[Operand], results: Sequence[Operand], a: Operand, b: Operand, cutoff: Operand
    ) -> list[Operand | None]:
        (x, rank), g, (m, n) = results, gs[0], shape_of(a)
        cutoff = ew.where(ew.logical_and(ew.less(0, cutoff), ew.less(cutoff, 1)), cutoff, _DEFAULT_CUTOFF)
        _refuse_truncation(a, cutoff)
        unit = _magnitude(a)
        a, b = (each(ew.divide, matrix, unit) for matrix in (a, b))
        (p,) = pinv.unchecked(a, cutoff)
        gb = scaled_product(adjoint(p), g)
        # At full rank one of these two is zero, where computing it would give noise.
        residual = ew.where(ew.less(rank, m), ew.subtract(b, product(a, x)), 0)
        free = ew.where(ew.less(rank, n), ew.subtract(g, scaled_product(adjoint(a), gb)), 0)
        ga = ew.add(
            scaled_product(residual, adjoint(scaled_product(p, gb))),
            scaled_product(product(adjoint(p), x), adjoint(free)),
        )
        ga = ew.subtract(ga, scaled_product(gb, adjoint(x)))
        return [each(ew.divide, ga, unit), each(ew.divide, gb, unit), None]


def _magnitude(a: Operand) -> Operand:
    """A constant to divide each matrix by, so that products of its inverses neither overflow nor vanish."""
    largest = max_(ew.absolute(stop_gradient(a)), axes=all_axes(a)[-2:])
    return per_matrix(ew.where(ew.logical_and(ew.less(0, largest), ew.less(largest, np.inf)), largest, 1))


def _refuse_truncation(a: Operand, cutoff: Operand) -> None:
    negligible = float(np.sqrt(np.finfo(type_of(a).dtype).eps))
    if not (is_literal(cutoff) and cutoff <= negligible):
        (s,) = svd.unchecked(a, vectors=False)
        ratio = each(ew.divide, s, as_column(max_(s, axes=all_axes(s)[-1:])))
        is_cut = ew.logical_and(ew.less(negligible, ratio), ew.less_equal(ratio, cutoff))
        refuse_where(is_cut, "this cutoff drops singular values that matter. Truncate np.linalg.svd instead.")


pinv = Pinv("pinv")
lstsq = Lstsq("lstsq")
