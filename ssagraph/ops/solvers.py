"""Linear systems. The operands of an op share their stack."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssagraph.ir import Array, Data, Operand, Shape, Span, type_of

from . import elementwise as ew
from .gathering import index_get
from .matrices import adjoint, as_column, as_row, identity, scaled_product, shape_of, transposed, triangle
from .products import strong_product
from .reductions import sum_
from .routines import Routine, scipy_linalg
from .shapes import broadcast, iota


class Solver(Routine):
    """Solves for each column of its second operand.

    If it `is_scaled`, a column of zeros gives zeros whatever the matrix, as a zero does in `scale`.
    """

    failure = "singular matrix"

    def __init__(self, name: str, *, is_scaled: bool = False) -> None:
        super().__init__(name)
        self.is_scaled = is_scaled

    def shapes(self, a: Operand, b: Operand, **_: object) -> list[Shape]:
        return [shape_of(b)]

    def run(
        self, operands: tuple[Array, ...], shapes: Sequence[tuple[int, ...]], length: int, **attrs: object
    ) -> Any:
        packed, b = super().run(operands, shapes, length, **attrs), operands[1]
        if self.is_scaled:
            np.copyto(packed[:-1].reshape(b.shape), 0, where=~b.any(-2, keepdims=True))
        return packed


class Solve(Solver):
    failure = "Singular matrix"

    def compute(self, a: Array, b: Array) -> Sequence[Data]:
        return [np.linalg.solve(a, b)]

    def gufunc(self, **_: object) -> str:
        return "solve"

    def pullback(
        self, gs: Sequence[Operand], results: Sequence[Operand], a: Operand, b: Operand
    ) -> list[Operand]:
        gb = divide_left(adjoint(a), gs[0])
        return [ew.negative(scaled_product(gb, adjoint(results[0]))), gb]


class SolveTriangular(Solver):
    """Reads one triangle of one matrix. After a failure the result is what dividing by zero gives."""

    def compute(self, a: Array, b: Array, *, lower: bool, unit: bool) -> Sequence[Data]:
        trsm = scipy_linalg().get_blas_funcs("trsm", (a,))
        return [trsm(1, a, b, lower=lower, diag=unit) if b.size else b]

    def run(
        self, operands: tuple[Array, ...], shapes: Sequence[tuple[int, ...]], length: int, **attrs: object
    ) -> Any:
        packed, (a, b) = super().run(operands, shapes, length, **attrs), operands
        packed[-1] = b.size > 0 and not (attrs["unit"] or a.diagonal().all())
        return packed

    def pullback(
        self,
        gs: Sequence[Operand],
        results: Sequence[Operand],
        a: Operand,
        b: Operand,
        *,
        lower: bool,
        unit: bool,
    ) -> list[Operand]:
        (gb,) = scaled_solve_triangular.unchecked(adjoint(a), gs[0], lower=not lower, unit=unit)
        return [triangle(ew.negative(scaled_product(gb, adjoint(results[0]))), lower=lower, strict=unit), gb]


class SolveBanded(Solver):
    """Element (i, j) of the matrix is at `bands[above + i - j, j]`."""

    def compute(self, bands: Array, b: Array, *, below: int, above: int) -> Sequence[Data]:
        return [scipy_linalg().solve_banded((below, above), bands, b, check_finite=False)]

    def pullback(
        self,
        gs: Sequence[Operand],
        results: Sequence[Operand],
        bands: Operand,
        b: Operand,
        *,
        below: int,
        above: int,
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
        (gb,) = scaled_solve_banded.unchecked(ew.conjugate(flipped), gs[0], below=above, above=below)
        is_used, row = rows(above)
        x = broadcast(ew.conjugate(results[0]), (*shape, width))
        terms = strong_product(index_get(gb, (row, Span(0, width))), x, left=True, right=True)
        return [ew.where(is_used, ew.negative(sum_(terms, axes=(2,))), 0), gb]


solve = Solve("solve")
solve_triangular = SolveTriangular("solve_triangular")
solve_banded = SolveBanded("solve_banded")
scaled_solve = Solve("scaled_solve", is_scaled=True)
scaled_solve_triangular = SolveTriangular("scaled_solve_triangular", is_scaled=True)
scaled_solve_banded = SolveBanded("scaled_solve_banded", is_scaled=True)


def inverse_adjoint(a: Operand) -> Operand:
    return solve.unchecked(adjoint(a), identity(type_of(a)))[0]


def divide_left(a: Operand, g: Operand) -> Operand:
    """`inv(a) @ g`, for a cotangent."""
    return scaled_solve.unchecked(a, g)[0]


def divide_right(g: Operand, a: Operand) -> Operand:
    """`g @ inv(a)`, for a cotangent."""
    return transposed(divide_left(transposed(a), transposed(g)))
