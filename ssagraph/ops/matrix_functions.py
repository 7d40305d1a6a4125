"""The determinant and the matrix exponential, and their derivatives of every order."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, permutations
from typing import Any

import numpy as np

from ssagraph.ir import BOOL, Array, Data, Operand, Shape, Size, Span, Type, current_builder, type_of

from . import elementwise as ew
from . import sizes
from .control import Branch
from .markers import straight_through
from .matrices import (
    adjoint,
    any_of,
    as_row,
    diagonal,
    diagonal_matrix,
    each,
    identity,
    per_matrix,
    scaled_product,
    shape_of,
    transposed,
)
from .pointwise import astype, cast
from .reductions import all_axes, sum_
from .routines import Routine, scipy_linalg
from .shapes import broadcast, reshape, zeros
from .slicing import set_slice
from .solvers import inverse_adjoint, solve


class Det(Routine):
    def shapes(self, a: Operand) -> list[Shape]:
        return [shape_of(a)[:-2]]

    def compute(self, a: Array) -> Sequence[Data]:
        return [np.linalg.det(a)]

    def gufunc(self, **_: object) -> str:
        return "det"

    def pullback(self, gs: Sequence[Operand], results: Sequence[Operand], a: Operand) -> list[Operand]:
        return [each(ew.scale, per_matrix(gs[0]), ew.conjugate(cofactors.unchecked(a)[0]))]


class Slogdet(Routine):
    real_results = (1,)

    def shapes(self, a: Operand) -> list[Shape]:
        return [shape_of(a)[:-2]] * 2

    def compute(self, a: Array) -> Sequence[Data]:
        return np.linalg.slogdet(a)

    def gufunc(self, **_: object) -> str:
        return "slogdet"

    def pullback(self, gs: Sequence[Operand], results: Sequence[Operand], a: Operand) -> list[Operand]:
        g = gs[1]
        if ew.is_complex(a):
            g = ew.make_complex(g, ew.imag(ew.scale(gs[0], ew.conjugate(results[0]))))
        return [each(ew.scale, per_matrix(g), inverse_adjoint(a))]


class Gradient(Routine):
    """The gradient of a holomorphic function of a matrix, differentiated along each of the further operands.

    Derivatives commute, so a cotangent is only one more direction, and each order is computed as stably as
    the first. A direction of zeros gives zeros, whatever the matrix.
    """

    def shapes(self, a: Operand, *directions: Operand) -> list[Shape]:
        return [shape_of(a)]

    def derivative_along(self, a: Array, directions: list[Array]) -> Array:
        """Of a stack with one axis, in double precision."""
        raise NotImplementedError

    def dual(self, x: Operand) -> Operand:
        """Turns a cotangent into a direction, and a result into a cotangent."""
        raise NotImplementedError

    def compute(self, a: Array, *directions: Array) -> Sequence[Data]:
        result, is_wanted = np.zeros_like(a), np.full(a.shape[:-2], a.size > 0)
        for direction in directions:
            is_wanted &= direction.any((-2, -1))
        if is_wanted.any():
            a, *others = (x[is_wanted].astype(np.result_type(x, float)) for x in (a, *directions))
            result[is_wanted] = self.derivative_along(a, others)
        return [result]

    def pullback(
        self, gs: Sequence[Operand], results: Sequence[Operand], a: Operand, *directions: Operand
    ) -> list[Operand]:
        kept = [directions, *(directions[:k] + directions[k + 1 :] for k in range(len(directions)))]
        return [self.dual(self.along(a, *others, self.dual(gs[0]))) for others in kept]

    def along(self, a: Operand, *directions: Operand) -> Operand:
        return self.unchecked(a, *directions)[0]


class Cofactors(Gradient):
    """The gradient of the determinant, which a singular matrix has too."""

    def has_short_minors(self, a: Operand, *directions: Operand) -> bool:
        """Whether each result is at most a difference of two products, and so accurate as it is written."""
        return not directions and shape_of(a)[-2:] in ((1, 1), (2, 2), (3, 3))

    def by_inverse(self, operands: tuple[Operand], shapes: Sequence[Shape], length: Size) -> Operand:
        """The packed result by `det` and `solve`, which are native. The op is left for where they fail."""
        dtype = type_of(operands[0]).dtype
        a = astype(operands[0], np.result_type(dtype, float))
        determinant, inverse = det.unchecked(a)[0], solve.unchecked(a, identity(type_of(a)))[0]
        product = each(ew.multiply, per_matrix(determinant), transposed(inverse))
        is_tiny = any_of(ew.less(ew.absolute(determinant), float(np.finfo(float).tiny)))
        is_lost = any_of(ew.logical_not(ew.UFUNCS[np.isfinite](product)))
        branch = Branch(cast(ew.logical_or(is_tiny, is_lost), to=BOOL))
        with current_builder().inside(branch.arms[0]):
            general = self(operands, shapes, length)
        with current_builder().inside(branch.arms[1]):
            size = sizes.product(shape_of(a))
            flat = reshape(astype(product, dtype), (size,))
            usual = set_slice(zeros(Type(dtype, (length,))), (Span(0, size),), flat)
        return branch.finish([(general, usual)])[0]

    def dual(self, x: Operand) -> Operand:
        return ew.conjugate(x)

    def along(self, a: Operand, *directions: Operand) -> Operand:
        general = super().along(a, *directions)
        if len(directions) > 1:
            return general
        # The same sum of minors with ops, so that all the columns of a Hessian share one elimination.
        left, weights, right = elimination.unchecked(a)
        turned = scaled_product(left, *directions, right)
        terms = ew.scale(broadcast(as_row(diagonal(turned)), shape_of(a)), weights)
        total = diagonal_matrix(sum_(terms, axes=all_axes(terms)[-1:]))
        total = ew.subtract(total, ew.scale(transposed(turned), weights))
        return straight_through(scaled_product(transposed(left), total, transposed(right)), general)

    def derivative_along(self, a: Array, directions: list[Array]) -> Any:
        if directions:
            return _cofactors_by_elimination(a, directions)
        # However ill-conditioned, the two come from one factorisation, so their errors cancel.
        determinant, inverse = np.linalg.det(a), np.full_like(a, np.nan)
        is_normal = np.isfinite(determinant) & (abs(determinant) >= np.finfo(float).tiny)
        inverse[is_normal] = np.linalg.inv(a[is_normal])
        result = determinant[:, None, None] * inverse.mT
        if (is_lost := ~np.isfinite(inverse).all((1, 2))).any():
            result[is_lost] = _cofactors_by_elimination(a[is_lost], [])
        return result


class Elimination(Routine):
    """What `_diagonalised` multiplies by, and between them the signed products of all but two pivots."""

    def shapes(self, a: Operand) -> list[Shape]:
        return [shape_of(a)] * 3

    def compute(self, a: Array) -> Sequence[Data]:
        if not a.size:
            return [a] * 3
        stack = a.reshape(-1, *a.shape[-2:]).astype(np.result_type(a, float))
        sign, left, pivots, right = _diagonalised(stack)
        weights = sign[:, None, None] * _products_of_others(pivots, 2)
        return [x.reshape(a.shape) for x in (left, weights, right)]


def _cofactors_by_elimination(a: Array, directions: list[Array]) -> Any:
    """At a diagonal matrix, a derivative of order k is a sum of k by k minors of the directions.

    Each minor is weighted by the product of the diagonal's other elements, so nothing is divided by one.
    """
    sign, left, pivots, right = _diagonalised(a)
    order, n = len(directions) + 1, a.shape[-1]
    weights, turned = _products_of_others(pivots, order), [left @ x @ right for x in directions]
    total = np.zeros_like(a)
    for columns in permutations(range(order)):
        terms: list[Any] = [weights, [..., *range(order)]]
        for row, direction in enumerate(turned, 1):
            terms += [direction, [..., row, columns[row]]]
        parity = (-1) ** sum(first > second for first, second in combinations(columns, 2))
        if columns[0] == 0:
            total[:, range(n), range(n)] += parity * np.einsum(*terms, [..., 0])
        else:
            total += parity * np.einsum(*terms, [..., 0, columns[0]])
    return sign[:, None, None] * (left.mT @ total @ right.mT)


def _diagonalised(a: Array) -> tuple[Array, Array, Array, Array]:
    """Gaussian elimination with complete pivoting, after which `left @ a @ right` has only the pivots.

    Returns the determinant of `left @ right`, which is 1 or -1, and then `left`, the pivots and `right`.
    """
    count, n, _ = a.shape
    # Operations on the rows of `a` make `left` beside it, and those on its columns make `right` below it.
    work, items, sign = np.zeros((count, 2 * n, 2 * n), a.dtype), np.arange(count), np.ones(count)
    work[:, :n, :n], work[:, :n, n:], work[:, n:, :n] = a, np.eye(n), np.eye(n)
    for k in range(n - 1):
        largest = abs(work[:, k:n, k:n]).reshape(count, -1).argmax(1)
        for lines, offset in zip((work, work.mT), divmod(largest, n - k), strict=True):
            lines[items, k], lines[items, k + offset] = lines[items, k + offset], lines[items, k]
            sign[offset > 0] *= -1
        pivot, rest = work[:, k, k, None, None], slice(k + 1, n)
        pivot = np.where(pivot == 0, 1, pivot)
        work[:, rest, k + 1 :] -= work[:, rest, k, None] / pivot * work[:, None, k, k + 1 :]
        work[:, n:, rest] -= work[:, None, k, rest] / pivot * work[:, n:, k, None]
    return sign, work[:, :n, n:], work.diagonal(0, 1, 2)[:, :n], work[:, n:, :n]


def _products_of_others(x: Array, count: int) -> Array:
    """For each row, and each choice of `count` different places in it: the product of the other elements."""
    is_zero, n = x == 0, x.shape[1]
    factors = np.where(is_zero, 1, x)
    # Powers of two are kept apart, such that no partial product of what remains is far from 1.
    logarithms = np.nan_to_num(np.log2(abs(factors)), posinf=0)
    exponents = np.diff(np.rint(logarithms.cumsum(1)).astype(int), prepend=0)
    factors = _ldexp(factors, -exponents)
    places = np.ix_(*[range(n)] * count)
    product, exponent, zeros = (
        total.reshape(-1, *[1] * count) for total in (factors.prod(1), exponents.sum(1), is_zero.sum(1))
    )
    for place in places:
        product = product / factors[:, place]
        exponent, zeros = exponent - exponents[:, place], zeros - is_zero[:, place]
    vanishes = zeros > 0
    for first, second in combinations(places, 2):
        vanishes |= first == second
    return np.where(vanishes, 0, _ldexp(product, exponent))


class Expm(Gradient):
    """The transposed gradient of `trace(expm(a))`. So along directions it is a Fréchet derivative."""

    def dual(self, x: Operand) -> Operand:
        return adjoint(x)

    def compute(self, a: Array, *directions: Array) -> Sequence[Data]:
        return super().compute(a, *directions) if directions else [scipy_linalg().expm(a)]

    def derivative_along(self, a: Array, directions: list[Array]) -> Any:
        """The corner of exp([[A, E], [0, A]]) is the derivative of exp at A along E, and so on from there."""
        # SciPy recomputes the superdiagonal of a triangular matrix by a difference that may cancel. A border
        # of zeros keeps the directions off it.
        (count, n, _), blocks = a.shape, 2 ** len(directions)
        whole, total = np.zeros((count, blocks, n + 1, blocks, n + 1), a.dtype), 0
        whole[:, range(blocks), :n, range(blocks), :n] = a
        for k, direction in enumerate(directions):
            # Scaled to a norm below 1, it adds no squarings, which would cost A its accuracy.
            exponent = np.frexp(abs(direction).max((1, 2), keepdims=True))[1] + n.bit_length()
            rows = np.array([row for row in range(blocks) if not row & 2**k])
            whole[:, rows, :n, rows + 2**k, :n] = _ldexp(direction, -exponent)
            total += exponent
        exponential = scipy_linalg().expm(whole.reshape(count, blocks * (n + 1), -1))
        return _ldexp(exponential[:, :n, -n - 1 : -1], total)


def _ldexp(x: Array, exponent: Array | int) -> Any:
    """`np.ldexp`, for complex numbers too."""
    parts = np.ascontiguousarray(x)[..., None].view(float)
    return np.ldexp(parts, np.expand_dims(exponent, -1).astype(np.intc), order="C").view(x.dtype)[..., 0]


det = Det("det")
slogdet = Slogdet("slogdet")
cofactors = Cofactors("cofactors")
elimination = Elimination("elimination")
expm = Expm("expm")
