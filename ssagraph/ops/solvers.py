"""Linear systems, determinants and the matrix exponential. The operands of an op share their stack."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import Operand, Shape, Span, type_of

from . import elementwise as ew
from . import sizes
from .gathering import index_get
from .matrices import (
    adjoint,
    as_column,
    as_row,
    block,
    each,
    from_blocks,
    identity,
    is_complex,
    per_matrix,
    product,
    shape_of,
    transposed,
    triangle,
)
from .reductions import all_axes, sum_
from .routines import Routine, scipy_linalg
from .shapes import broadcast, iota


class Solve(Routine):
    failure = "Singular matrix"

    def shapes(self, a: Operand, b: Operand, **_: Any) -> list[Shape]:
        return [shape_of(b)]

    def compute(self, a: Any, b: Any) -> Any:
        return [np.linalg.solve(a, b)]

    def pullback(self, gs: Any, results: Any, a: Operand, b: Operand) -> list[Operand]:
        (gb,) = self.unchecked(adjoint(a), gs[0])
        return [ew.negative(product(gb, adjoint(results[0]))), gb]


class SolveTriangular(Routine):
    """Reads one triangle of one matrix."""

    failure = "singular matrix"

    def shapes(self, a: Operand, b: Operand, **_: Any) -> list[Shape]:
        return [shape_of(b)]

    def compute(self, a: Any, b: Any, *, lower: bool, unit: bool) -> Any:
        return [scipy_linalg().solve_triangular(a, b, lower=lower, unit_diagonal=unit, check_finite=False)]

    def pullback(
        self, gs: Any, results: Any, a: Operand, b: Operand, *, lower: bool, unit: bool
    ) -> list[Operand]:
        (gb,) = self.unchecked(adjoint(a), gs[0], lower=not lower, unit=unit)
        return [triangle(ew.negative(product(gb, adjoint(results[0]))), lower=lower, strict=unit), gb]


class SolveBanded(Routine):
    """Element (i, j) of the matrix is at `bands[above + i - j, j]`."""

    failure = "singular matrix"

    def shapes(self, bands: Operand, b: Operand, **_: Any) -> list[Shape]:
        return [shape_of(b)]

    def compute(self, bands: Any, b: Any, *, below: int, above: int) -> Any:
        return [scipy_linalg().solve_banded((below, above), bands, b, check_finite=False)]

    def pullback(
        self, gs: Any, results: Any, bands: Operand, b: Operand, *, below: int, above: int
    ) -> list[Operand]:
        shape, width = shape_of(bands), shape_of(b)[1]
        band, column = broadcast(as_column(iota(shape[0])), shape), broadcast(as_row(iota(shape[1])), shape)

        def rows(main: int) -> tuple[Operand, Operand]:
            """Which places hold an element if the diagonal is in band `main`, and that element's row."""
            row = ew.add(column, ew.subtract(band, main))
            is_used = ew.logical_and(ew.less_equal(0, row), ew.less(row, shape[1]))
            return is_used, ew.where(is_used, row, 0)

        is_used, row = rows(below)
        flipped = ew.where(is_used, index_get(bands, (ew.subtract(below + above, band), row)), 0)
        (gb,) = self.unchecked(ew.conjugate(flipped), gs[0], below=above, above=below)
        is_used, row = rows(above)
        terms = each(ew.multiply, index_get(gb, (row, Span(0, width))), ew.conjugate(results[0]))
        return [ew.where(is_used, ew.negative(sum_(terms, axes=(2,))), 0), gb]


class Det(Routine):
    def shapes(self, a: Operand) -> list[Shape]:
        return [shape_of(a)[:-2]]

    def compute(self, a: Any) -> Any:
        return [np.linalg.det(a)]

    def pullback(self, gs: Any, results: Any, a: Operand) -> list[Operand]:
        return [each(ew.scale, per_matrix(gs[0]), ew.conjugate(cofactors.unchecked(a)[0]))]


class Cofactors(Routine):
    """The derivative of the determinant, which a singular matrix has too."""

    def shapes(self, a: Operand) -> list[Shape]:
        return [shape_of(a)]

    def compute(self, a: Any) -> Any:
        determinant = np.linalg.det(a)
        if np.all(determinant != 0):
            return [determinant[..., None, None] * np.linalg.inv(a).mT]
        u, s, vh = np.linalg.svd(a)
        others = np.where(np.eye(s.shape[-1], dtype=bool), 1, s[..., None, :]).prod(-1)
        return [np.linalg.det(u @ vh)[..., None, None] * ((u * others[..., None, :]) @ vh).conj()]

    def pullback(self, gs: Any, results: Any, a: Operand) -> list[Operand]:
        c, inverted = ew.conjugate(results[0]), inverse_adjoint(a)
        weight = sum_(ew.multiply(gs[0], c), axes=all_axes(c)[-2:])
        return [
            ew.subtract(
                each(ew.multiply, per_matrix(weight), inverted), product(inverted, transposed(gs[0]), c)
            )
        ]


class Slogdet(Routine):
    real_results = (1,)

    def shapes(self, a: Operand) -> list[Shape]:
        return [shape_of(a)[:-2]] * 2

    def compute(self, a: Any) -> Any:
        return np.linalg.slogdet(a)

    def pullback(self, gs: Any, results: Any, a: Operand) -> list[Operand]:
        g = gs[1]
        if is_complex(a):
            g = ew.make_complex(g, ew.imag(ew.multiply(gs[0], ew.conjugate(results[0]))))
        return [each(ew.scale, per_matrix(g), inverse_adjoint(a))]


class Expm(Routine):
    def shapes(self, a: Operand) -> list[Shape]:
        return [shape_of(a)]

    def compute(self, a: Any) -> Any:
        return [scipy_linalg().expm(a)]

    def pullback(self, gs: Any, results: Any, a: Operand) -> list[Operand]:
        # The corner of exp([[A, E], [0, A]]) is the derivative of exp at A in the direction E.
        *stack, n, _ = shape_of(a)
        doubled = type_of(a).with_shape((*stack, sizes.times(n, 2), sizes.times(n, 2)))
        (whole,) = self.unchecked(from_blocks(doubled, (0, 0, adjoint(a)), (n, n, adjoint(a)), (0, n, gs[0])))
        return [block(whole, Span(0, n), Span(n, n))]


solve = Solve("solve")
solve_triangular = SolveTriangular("solve_triangular")
solve_banded = SolveBanded("solve_banded")
det = Det("det")
cofactors = Cofactors("cofactors")
slogdet = Slogdet("slogdet")
expm = Expm("expm")


def inverse_adjoint(a: Operand) -> Operand:
    return solve.unchecked(adjoint(a), identity(type_of(a)))[0]


def divide_left(a: Operand, b: Operand) -> Operand:
    """`inv(a) @ b`"""
    return solve.unchecked(a, b)[0]


def divide_right(b: Operand, a: Operand) -> Operand:
    """`b @ inv(a)`"""
    return transposed(divide_left(transposed(a), transposed(b)))
