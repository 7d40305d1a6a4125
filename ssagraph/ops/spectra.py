"""Eigenvalues and singular values, and their vectors.

Where values coincide their vectors have no derivative, and a gradient that needs one is refused. A matrix
function needs none: `transforms/autodiff/spectral` takes it past these rules.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssagraph.errors import CompileError, duplicate
from ssagraph.ir import Array, Data, Operand, Shape, Span, Type, type_of

from . import elementwise as ew
from . import sizes
from .definition import Op, Pullback, UnaryOperation, made_by
from .factorisations import refuse_spare_columns
from .gathering import index_get
from .matrices import (
    adjoint,
    as_column,
    as_row,
    block,
    diagonal,
    diagonal_matrix,
    each,
    largest_magnitude,
    off_diagonal,
    per_matrix,
    scaled_product,
    shape_of,
    transposed,
)
from .pointwise import Pointwise, astype
from .reductions import all_axes, max_, spread, sum_
from .routines import Routine, refuse_where, scipy_linalg
from .shapes import reshape, transpose
from .slicing import slice_
from .solvers import divide_left

# Values that differ by no more than this many roundings of the largest one count as repeated.
_ROUNDINGS = 100

REPEATED = (
    "the result depends on the vectors of a repeated eigenvalue or singular value, which have no derivative. "
    "Write a matrix function in whole arrays, as (v * f(w)) @ v.T or u @ vh of a reduced svd; or use the "
    "values alone, or perturb the matrix."
)


def rounding_noise(values: Operand) -> Operand:
    """For each matrix of a stack, the gap between two of its values that rounding alone may make."""
    largest = max_(ew.absolute(values), axes=all_axes(values)[-1:])
    return ew.multiply(largest, _ROUNDINGS * float(np.finfo(type_of(values).dtype).eps))


def are_close(gaps: Operand, noise: Operand) -> Operand:
    """Where dividing a rounding error by the gap leaves less than half of the digits."""
    limit = ew.divide(noise, _ROUNDINGS * _root_epsilon(noise))
    return each(ew.less_equal, ew.absolute(gaps), per_matrix(limit))


def is_repeated(values: Operand) -> Operand:
    """For each value, whether another one of its matrix differs from it by no more than rounding."""
    is_noise = each(ew.less_equal, ew.absolute(_gaps(values)), per_matrix(rounding_noise(values)))
    return ew.not_equal(max_(off_diagonal(is_noise), axes=all_axes(is_noise)[-1:]), 0)


def reciprocal_unless(is_zero: Operand, x: Operand) -> Operand:
    return ew.where(is_zero, 0, ew.divide(1, ew.where(is_zero, 1, x)))


def _over_gaps(x: Operand, values: Operand) -> Operand:
    """`x[i, j] / (values[j] - values[i])`, and 0 on the diagonal."""
    return _over(off_diagonal(x), _gaps(values), values)


def _gaps(values: Operand) -> Operand:
    return each(ew.subtract, as_row(values), as_column(values))


def _over(x: Operand, gaps: Operand, values: Operand) -> Operand:
    """`x / gaps`. Where a gap between these values is only rounding noise, `x` has to be 0."""
    is_noise = each(ew.less_equal, ew.absolute(gaps), per_matrix(rounding_noise(values)))
    refuse_where(each(ew.logical_and, is_noise, ew.not_equal(x, 0)), REPEATED)
    return each(ew.scale, x, reciprocal_unless(is_noise, gaps))


def _refuse_cancellation(overlaps: Operand, values: Operand) -> None:
    """What counts is `overlaps - adjoint(overlaps)`, over the gaps. Both are tiny for a smooth function."""
    left_over = ew.absolute(ew.subtract(overlaps, adjoint(overlaps)))
    cancels = ew.less(left_over, ew.multiply(ew.absolute(off_diagonal(overlaps)), _root_epsilon(overlaps)))
    refuse_where(ew.logical_and(cancels, are_close(_gaps(values), rounding_noise(values))), REPEATED)


def _root_epsilon(x: Operand) -> float:
    return float(np.sqrt(np.finfo(type_of(x).dtype).eps))


def _refuse_phase(overlaps: Operand, *gs: Operand) -> None:
    """The imaginary diagonal of `overlaps` is how the result changes as each vector turns in phase."""
    turning = ew.absolute(ew.imag(diagonal(overlaps)))
    noise = _root_epsilon(overlaps)
    for g in gs:
        noise = ew.add(noise, largest_magnitude(g))
    refuse_where(
        ew.less(ew.multiply(noise, _root_epsilon(overlaps)), turning),
        "the result depends on the phase of a complex eigenvector or singular vector, which is arbitrary",
    )


class Eigh(Routine):
    """Of a Hermitian matrix. The library, and the triangle that it reads, decide the signs of the vectors."""

    failure = "Eigenvalues did not converge"
    real_results = (0,)

    def shapes(self, a: Operand, *, vectors: bool, **_: object) -> list[Shape]:
        return [shape_of(a)[:-1], shape_of(a)][: 1 + vectors]

    def compute(self, a: Array, *, vectors: bool, lower: bool, scipy: bool = False) -> Any:
        if not vectors:
            return [np.linalg.eigvalsh(a)]
        if scipy:
            return scipy_linalg().eigh(a, lower=lower, check_finite=False)
        return np.linalg.eigh(a, "L" if lower else "U")

    def gufunc(self, **attrs: Any) -> str | None:
        if not attrs["vectors"]:
            return "eigvalsh_lo"
        return None if attrs.get("scipy") else "eigh_lo" if attrs["lower"] else "eigh_up"

    def pullback(
        self, gs: Sequence[Operand], results: Sequence[Operand], a: Operand, *, vectors: bool, **_: object
    ) -> list[Operand]:
        w, v = results if vectors else self.unchecked(a, vectors=True, lower=True)
        inner = astype(diagonal_matrix(gs[0]), type_of(a).dtype)
        if vectors:
            overlaps = scaled_product(adjoint(v), gs[1])
            _refuse_cancellation(overlaps, w)
            inner = ew.add(inner, _over_gaps(overlaps, w))
            if ew.is_complex(a):
                _refuse_phase(overlaps, gs[1])
        return [scaled_product(v, inner, adjoint(v))]


class Eig(Routine):
    """Of a complex matrix, or with `real` of one whose imaginary parts are zero."""

    failure = "Eigenvalues did not converge"

    def shapes(self, a: Operand, *, vectors: bool, real: bool) -> list[Shape]:
        return [shape_of(a)[:-1], shape_of(a)][: 1 + vectors]

    def compute(self, a: Array, *, vectors: bool, real: bool) -> Sequence[Data]:
        a = a.real if real else a
        return np.linalg.eig(a) if vectors else [np.linalg.eigvals(a)]

    def pullback(
        self, gs: Sequence[Operand], results: Sequence[Operand], a: Operand, *, vectors: bool, real: bool
    ) -> list[Operand]:
        w, v = results if vectors else self.unchecked(a, vectors=True, real=real)
        inner = diagonal_matrix(gs[0])
        if vectors:
            overlaps = off_diagonal(scaled_product(adjoint(v), _normalising(v, gs[1])))
            # For a smooth function these have cancelled already, and nothing shows by how much.
            refuse_where(
                ew.logical_and(ew.not_equal(overlaps, 0), are_close(_gaps(w), rounding_noise(w))), REPEATED
            )
            inner = ew.add(inner, _over_gaps(overlaps, ew.conjugate(w)))
        else:
            # Two runs of LAPACK need not find the values in one order.
            distance = ew.absolute(ew.subtract(w, results[0]))
            limit = ew.multiply(largest_magnitude(a), _root_epsilon(a))
            refuse_where(ew.less(limit, distance), "the eigenvalues cannot be told apart. Use np.linalg.eig.")
        return [divide_left(adjoint(v), scaled_product(inner, adjoint(v)))]


def _normalising(v: Operand, g: Operand) -> Operand:
    """The pullback of LAPACK's scaling of each vector: to length 1, with its largest element real."""
    shape, down = shape_of(v), all_axes(v)[-2:-1]
    overlap = spread(sum_(ew.multiply(ew.conjugate(v), g), axes=down), shape, down)
    anchors = ew.where(ew.equal(ew.imag(v), 0), ew.real(v), 0)
    heights = ew.absolute(anchors)
    anchors = ew.where(ew.equal(heights, spread(max_(heights, axes=down), shape, down)), anchors, 0)
    weights = ew.divide(anchors, spread(sum_(ew.multiply(anchors, anchors), axes=down), shape, down))
    turn = ew.make_complex(0.0, ew.multiply(ew.imag(overlap), weights))
    return ew.subtract(g, ew.add(ew.multiply(v, ew.real(overlap)), turn))


class ComplexUnless(Op):
    """A result that NumPy gives as real if the condition holds, which a program with fixed types cannot.

    Its real part, imaginary part and magnitude are the same either way, and bypass this op.
    """

    operation_class = UnaryOperation

    def infer(self, z: Operand, is_real: Operand, *, error: CompileError) -> Type:
        return type_of(z)

    def run(self, z: Array, is_real: Data, *, error: CompileError) -> Array:
        if is_real:
            raise duplicate(error)
        return z.copy()

    def vjp(self, back: Pullback, g: Operand, z: Operand, is_real: Operand, *, error: CompileError) -> None:
        back.add(z, g)

    def let_through(self, op: Pointwise) -> None:
        others = op.rewrite
        op.rewrite = lambda z: others(z) if (source := self._bypassed(z)) is None else op(source)

    def _bypassed(self, z: Operand) -> Operand | None:
        """The same elements as `z`, if it only selects them from a result of this op."""
        if source := made_by(z, self):
            return source.x
        selection = made_by(z, slice_, index_get, reshape, transpose)
        if selection is None or (base := self._bypassed(selection.array)) is None:
            return None
        _, *selector = selection.args
        return selection.kind(base, *selector, **selection.attrs)


class Svd(Routine):
    """The singular values; with `vectors` also U and V^H, which with `full` are square.

    With `gesvd` the vectors come from that routine of LAPACK, which may give them other signs.
    """

    failure = "SVD did not converge"
    real_results = (0,)

    def shapes(self, a: Operand, *, vectors: bool, full: bool = False, **_: object) -> list[Shape]:
        *stack, m, n = shape_of(a)
        k = sizes.smaller(m, n)
        return [(*stack, k), (*stack, m, m if full else k), (*stack, n if full else k, n)][: 1 + 2 * vectors]

    def compute(self, a: Array, *, vectors: bool, full: bool = False, gesvd: bool = False) -> Sequence[Data]:
        if not vectors:
            return [np.linalg.svd(a, compute_uv=False)]
        if gesvd:
            u, s, vh = scipy_linalg().svd(a, full, check_finite=False, lapack_driver="gesvd")
        else:
            u, s, vh = np.linalg.svd(a, full)
        return s, u, vh

    def pullback(
        self,
        gs: Sequence[Operand],
        results: Sequence[Operand],
        a: Operand,
        *,
        vectors: bool,
        **_: object,
    ) -> list[Operand]:
        if not vectors:
            s, u, vh = self.unchecked(a, vectors=True)
            return [scaled_product(each(ew.scale, as_row(reshape(gs[0], shape_of(s))), u), vh)]
        (m, n), s, k = shape_of(a)[-2:], results[0], shape_of(results[0])[-1]
        sides = results[1], gs[1], adjoint(results[2]), adjoint(gs[2])
        for g in sides[1::2]:
            refuse_spare_columns(g, k, "Pass full_matrices=False.")
        u, gu, v, gv = (block(x, Span(0, shape_of(x)[-2]), Span(0, k)) for x in sides)
        left, right = scaled_product(adjoint(u), gu), scaled_product(adjoint(v), gv)
        _refuse_cancellation(ew.add(left, right), s)
        # The gaps between the squares, in two factors: small values are distinct though their squares vanish.
        sums = each(ew.add, as_row(s), as_column(s))
        by_u, by_v = (ew.add(x, adjoint(x)) for x in (_over_gaps(left, s), _over_gaps(right, s)))
        share = each(ew.divide, as_row(s), ew.where(ew.equal(sums, 0), 1, sums))
        inner = ew.add(ew.scale(by_u, share), ew.scale(by_v, transposed(share)))
        along = gs[0]
        if ew.is_complex(a):
            _refuse_phase(ew.add(left, right), gu, gv)
            along = ew.make_complex(along, ew.scale(ew.imag(diagonal(left)), ew.divide(1, s)))
        ga = scaled_product(u, ew.add(inner, diagonal_matrix(along)), adjoint(v))

        def outside(basis: Operand, g: Operand, overlaps: Operand, size: Operand) -> Operand:
            """The part of `g` that leaves the span of the basis, over the singular values."""
            part = ew.where(ew.less(k, size), ew.subtract(g, scaled_product(basis, overlaps)), 0)
            return _over(part, as_row(s), s)

        ga = ew.add(ga, scaled_product(outside(u, gu, left, m), adjoint(v)))
        return [ew.add(ga, scaled_product(u, adjoint(outside(v, gv, right, n))))]


eigh = Eigh("eigh")
eig = Eig("eig")
svd = Svd("svd")
complex_unless = ComplexUnless("complex_unless")
for _part in (ew.real, ew.imag, ew.absolute):
    complex_unless.let_through(_part)
