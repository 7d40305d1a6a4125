"""Writes out `solve`, `cholesky` and determinants for matrices of a few elements, with no branch.

They also say whether every pivot was sound. If one is not, rounding may decide whether the matrix is
singular, and so LAPACK must.
"""

from __future__ import annotations

import itertools

import numpy as np

from ssagraph.ir.nests import BOOL, ONE, ZERO, Buffer, Index, Scalar
from ssagraph.loops.building.arithmetic import constant
from ssagraph.loops.building.builder import Builder

LARGEST = 4
# A pivot is sound if it is at least this part of the numbers that it came from.
_CANCELLATION = np.float64(1e-8)
# Within this range no product of pivots overflows or underflows.
_TINY, _HUGE = np.float64(1e-70), np.float64(1e70)


class SmallMatrix:
    """One of a stack, with its elements in variables. Results go to the same place in their own stacks."""

    def __init__(self, builder: Builder, stack: Buffer, place: Index) -> None:
        self._builder, self._place = builder, place
        self.is_sound: Scalar = np.True_
        self._steps = range(stack.shape[-1].offset)
        self._rows = [[builder.load(stack, self._at(i, j)) for j in self._steps] for i in self._steps]

    def solve(self, right_sides: Buffer, result: Buffer) -> None:
        builder, rows, exchanges = self._builder, self._rows, self._eliminate()
        with builder.nest(result.shape[-1:]) as (column,):
            x = [builder.load(right_sides, self._at(i, column)) for i in self._steps]
            for (k, i), condition in exchanges.items():
                x[k], x[i] = self._exchanged(condition, x[k], x[i])
            for i in self._steps:
                x[i] = self._less_products(x[i], rows[i][:i], x[:i])
            for i in reversed(self._steps):
                rest = self._less_products(x[i], rows[i][i + 1 :], x[i + 1 :])
                x[i] = builder.compute("divide", rest, rows[i][i])
                builder.store(result, self._at(i, column), x[i])

    def det(self, result: Buffer) -> None:
        self._builder.store(result, (self._place,), self._determinant())

    def slogdet(self, signs: Buffer) -> None:
        """The logarithms follow the signs in their storage."""
        builder, (count,) = self._builder, signs.shape
        results = signs._replace(shape=(Index.of(2), count))
        builder.store(results, (ZERO, self._place), builder.compute("sign", self._determinant()))
        pivots = (builder.compute("absolute", self._rows[k][k]) for k in self._steps)
        first, *others = (builder.compute("log", pivot) for pivot in pivots)
        builder.store(results, (ONE, self._place), builder.reduce("add", first, others))

    def cofactors(self, result: Buffer) -> None:
        """Of up to three rows. It divides by nothing, so it is always sound."""
        builder = self._builder
        for i, j in itertools.product(self._steps, repeat=2):
            match [row[:j] + row[j + 1 :] for row in self._rows[:i] + self._rows[i + 1 :]]:
                case [[a, b], [c, d]]:
                    minor = self._less_products(builder.compute("multiply", a, d), [b], [c])
                case [[a]]:
                    minor = a
                case _:
                    minor = constant(1, result.dtype)
            builder.store(
                result, self._at(i, j), builder.compute("negative", minor) if (i + j) % 2 else minor
            )

    def cholesky(self, result: Buffer) -> None:
        builder, rows = self._builder, self._rows
        for i, j in itertools.product(self._steps, repeat=2):
            if j > i:
                rows[i][j] = np.float64(0)
            elif j < i:
                rest = self._less_products(rows[i][j], rows[i][:j], rows[j][:j])
                rows[i][j] = builder.compute("divide", rest, rows[j][j])
            else:
                pivot = self._less_products(rows[i][i], rows[i][:i], rows[i][:i])
                self._judge(pivot, builder.compute("absolute", rows[i][i]))
                rows[i][i] = builder.compute("sqrt", pivot)
            builder.store(result, self._at(i, j), rows[i][j])

    def _determinant(self) -> Scalar:
        builder, exchanges = self._builder, self._eliminate()
        first, *others = (self._rows[k][k] for k in self._steps)
        product = builder.reduce("multiply", first, others)
        for condition in exchanges.values():
            product = builder.compute("where", condition, builder.compute("negative", product), product)
        return product

    def _eliminate(self) -> dict[tuple[int, int], Scalar]:
        """LU with partial pivoting, in place. Gives for pairs of rows whether they traded places."""
        builder, rows, exchanges = self._builder, self._rows, {}
        sizes = [[builder.compute("absolute", row[k]) for row in rows] for k in self._steps]
        for k in self._steps:
            for i in self._steps[k + 1 :]:
                pair = [builder.compute("absolute", rows[row][k]) for row in (k, i)]
                exchanges[k, i] = condition = builder.compute("less", *pair, dtype=BOOL)
                for j in self._steps:
                    rows[k][j], rows[i][j] = self._exchanged(condition, rows[k][j], rows[i][j])
            self._judge(
                builder.compute("absolute", rows[k][k]), builder.reduce("add", sizes[k][0], sizes[k][1:])
            )
            for row in rows[k + 1 :]:
                row[k] = builder.compute("divide", row[k], rows[k][k])
                for j in self._steps[k + 1 :]:
                    row[j] = self._less_products(row[j], [row[k]], [rows[k][j]])
        return exchanges

    def _judge(self, pivot: Scalar, size: Scalar) -> None:
        builder = self._builder
        least = builder.compute("add", builder.compute("multiply", size, _CANCELLATION), _TINY)
        tests = (builder.compute("less", *pair, dtype=BOOL) for pair in ((least, pivot), (size, _HUGE)))
        self.is_sound = builder.reduce("logical_and", self.is_sound, tests)

    def _exchanged(self, condition: Scalar, a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
        return self._builder.compute("where", condition, b, a), self._builder.compute(
            "where", condition, a, b
        )

    def _less_products(self, total: Scalar, xs: list[Scalar], ys: list[Scalar]) -> Scalar:
        products = (self._builder.compute("multiply", x, y) for x, y in zip(xs, ys, strict=True))
        return self._builder.reduce("subtract", total, products)

    def _at(self, row: int, column: Index | int) -> tuple[Index, ...]:
        return self._place, Index.of(row), Index.of(column)
