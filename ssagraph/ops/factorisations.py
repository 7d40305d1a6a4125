"""The triangular factorisations: Cholesky, QR and LU."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ssagraph.ir import Array, Data, Operand, Shape, Span, type_of

from . import elementwise as ew
from . import sizes
from .gathering import index_put
from .matrices import (
    adjoint,
    as_row,
    block,
    diagonal,
    each,
    from_blocks,
    identity,
    mirrored,
    offsets,
    scaled_product,
    shape_of,
    transposed,
    triangle,
)
from .pointwise import astype
from .reductions import all_axes, max_, sum_
from .routines import Routine, refuse_where, scipy_linalg
from .shapes import zeros
from .solvers import divide_left, divide_right

# A pivot of no more than this many roundings of its terms counts as zero.
_ROUNDINGS = 100


class Cholesky(Routine):
    """The lower factor of a Hermitian matrix. Only the Hermitian part of the cotangent has a meaning."""

    failure = "Matrix is not positive definite"

    def shapes(self, a: Operand) -> list[Shape]:
        return [shape_of(a)]

    def compute(self, a: Array) -> Sequence[Data]:
        return [np.linalg.cholesky(a)]

    def gufunc(self, **_: object) -> str:
        return "cholesky_lo"

    def pullback(self, gs: Sequence[Operand], results: Sequence[Operand], a: Operand) -> list[Operand]:
        (factor,) = results
        inner = mirrored(scaled_product(adjoint(factor), triangle(gs[0], lower=True)), lower=True)
        return [ew.multiply(divide_right(divide_left(adjoint(factor), inner), factor), 0.5)]


class QR(Routine):
    failure = "Incorrect argument found while performing QR factorization"

    def shapes(self, a: Operand, *, complete: bool) -> list[Shape]:
        *stack, m, n = shape_of(a)
        k = m if complete else sizes.smaller(m, n)
        return [(*stack, m, k), (*stack, k, n)]

    def compute(self, a: Array, *, complete: bool) -> Sequence[Data]:
        return np.linalg.qr(a, "complete" if complete else "reduced")

    def pullback(
        self, gs: Sequence[Operand], results: Sequence[Operand], a: Operand, *, complete: bool
    ) -> list[Operand]:
        # A wide matrix is [X Y] with X = Q R square, and the rest of its R is Q^H Y.
        m, n = shape_of(a)[-2:]
        k = sizes.smaller(m, n)
        rows, first, rest = Span(0, m), Span(0, k), Span(k, sizes.minus(n, k))
        if complete:
            refuse_spare_columns(gs[0], k, 'Use mode="reduced".')
        q, gq = block(results[0], rows, first), block(gs[0], rows, first)
        r, gr = block(results[1], first, first), triangle(block(gs[1], first, first), lower=False)
        g_rest = block(gs[1], first, rest)
        gq = ew.add(gq, scaled_product(block(a, rows, rest), adjoint(g_rest)))
        along_r = scaled_product(r, adjoint(gr))
        inner = mirrored(ew.subtract(along_r, scaled_product(adjoint(gq), q)), lower=True)
        turning = ew.add(gq, scaled_product(q, ew.subtract(inner, adjoint(along_r))))
        lengths = max_(ew.absolute(r), axes=all_axes(r)[-2:-1])
        gx = ew.add(scaled_product(q, gr), _over_pivots(turning, r, lengths))
        return [from_blocks(type_of(a), (0, 0, gx), (0, k, scaled_product(q, g_rest)))]


class LU(Routine):
    """Of one square matrix: both factors in one, LAPACK's row swaps, and the order of rows that they give."""

    real_results = (1, 2)

    def shapes(self, a: Operand) -> list[Shape]:
        return [shape_of(a), shape_of(a)[:1], shape_of(a)[:1]]

    def compute(self, a: Array) -> Sequence[Data]:
        # Not `lu_factor`, which would warn each time that a derivative runs it again.
        getrf = scipy_linalg().get_lapack_funcs("getrf", (a,))
        factors, swaps, _ = getrf(a) if a.size else (a, np.zeros(0, int), 0)
        return factors, swaps, order_after(swaps)

    def pullback(self, gs: Sequence[Operand], results: Sequence[Operand], a: Operand) -> list[Operand]:
        factors, _, order = results
        lower, upper = split_factors(factors)
        g_lower, g_upper = triangle(gs[0], lower=True, strict=True), triangle(gs[0], lower=False)
        inner = ew.subtract(scaled_product(adjoint(lower), g_lower), scaled_product(g_upper, adjoint(upper)))
        terms = sum_(ew.absolute(ew.multiply(transposed(lower), upper)), axes=(0,))
        inner = ew.add(g_upper, _over_pivots(triangle(inner, lower=True, strict=True), upper, terms))
        index = astype(order, np.int64), Span(0, shape_of(a)[1])
        permuted = divide_left(adjoint(lower), inner)
        return [index_put(zeros(type_of(a)), index, permuted, accumulate=False)]


cholesky = Cholesky("cholesky")
qr = QR("qr")
lu = LU("lu")


def _over_pivots(g: Operand, upper: Operand, magnitudes: Operand) -> Operand:
    """`g @ inv(adjoint(upper))`. Each pivot was computed from terms of these magnitudes.

    One that is only their rounding noise gives its column of the other factor no derivative. Its place is
    taken by any number, which is harmless where it divides zeros.
    """
    noise = ew.multiply(magnitudes, _ROUNDINGS * float(np.finfo(type_of(upper).dtype).eps))
    is_noise = as_row(ew.less_equal(ew.absolute(diagonal(upper)), noise))
    is_replaced = each(ew.logical_and, is_noise, ew.equal(offsets(shape_of(upper)), 0))
    quotient = divide_right(g, adjoint(ew.where(is_replaced, 1, upper)))
    refuse_where(
        each(ew.logical_and, is_noise, ew.not_equal(quotient, 0)),
        "the columns of this matrix are dependent, and the result needs a part of its factors that then has "
        "no derivative. Use lstsq or pinv, or perturb the matrix.",
    )
    return quotient


def order_after(swaps: Array) -> Array:
    """Where each row comes from, once row i has been swapped with row `swaps[i]` for each i in turn."""
    order = list(range(len(swaps)))
    for row, other in enumerate(swaps.tolist()):
        order[row], order[other] = order[other], order[row]
    return np.array(order, np.int64)


def split_factors(factors: Operand) -> tuple[Operand, Operand]:
    lower = ew.add(triangle(factors, lower=True, strict=True), identity(type_of(factors)))
    return lower, triangle(factors, lower=False)


def refuse_spare_columns(g: Operand, k: Operand, way_out: str) -> None:
    """Columns past the first `k` only complete a basis, in a way that the input does not determine."""
    rows, columns = shape_of(g)[-2:]
    if not sizes.at_most(columns, k):
        spare = block(g, Span(0, rows), Span(k, sizes.minus(columns, k)))
        refuse_where(
            ew.not_equal(spare, 0), f"vectors that only complete a basis have no derivative. {way_out}"
        )
