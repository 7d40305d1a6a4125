"""How a decomposition changes with its matrix, seen from its own vectors."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ssagraph.ir import Operand, Span, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.matrices import adjoint, as_column, as_row, each, per_matrix, product, shape_of
from ssagraph.ops.reductions import all_axes, sum_
from ssagraph.ops.spectra import reciprocal_unless, rounding_noise
from ssagraph.ops.surrogates import differentiated_as, held, refused_at

from .placement import Moves, Places, Table, moved_places, take


@dataclass(frozen=True)
class Basis:
    """Some of the vectors of a decomposition. Each field may have the axes of a stack in front."""

    values: Operand
    # The Hermitian matrix `E`. Only its derivative counts, and only it has one.
    change: Operand
    # The gap between two values that rounding alone may make.
    noise: Operand

    def taken(self, entry: Span | Operand) -> Basis:
        last = type_of(self.values).rank - 1
        change = take(take(self.change, last, entry), last + 1, entry)
        return Basis(take(self.values, last, entry), change, self.noise)

    @property
    def gaps(self) -> Operand:
        return each(ew.subtract, as_row(self.values), as_column(self.values))

    def over(self, x: Operand, divisors: Operand, needed_at: Operand | None = None) -> Operand:
        """`x / divisors`. Where a divisor is only noise, a derivative that needs the quotient is refused.

        If it is known where the quotient is `needed_at`, it is 0 elsewhere.
        """
        is_noise = each(ew.less_equal, ew.absolute(divisors), per_matrix(self.noise))
        quotient = each(ew.scale, x, held(reciprocal_unless(is_noise, divisors)))
        if needed_at is None:
            return refused_at(quotient, is_noise, is_needed=False)
        refused = each(ew.logical_and, is_noise, needed_at)
        return refused_at(each(ew.where, needed_at, quotient, 0), refused, is_needed=True)


@dataclass(frozen=True)
class Leg:
    """The axis of a value that runs over the vectors of a basis, and the axes that run over its stack."""

    basis: Basis
    places: Places
    is_conjugate: bool = False

    @property
    def axis(self) -> int:
        return self.places[-1] or 0

    @property
    def plain(self) -> Leg:
        return replace(self, is_conjugate=False)

    def conjugated(self) -> Leg:
        return replace(self, is_conjugate=ew.is_complex(self.basis.change) and not self.is_conjugate)

    def moved(self, moves: Moves) -> Leg:
        return replace(self, places=moved_places(self.places, moves))

    def taken(self, entry: Span | Operand) -> Leg:
        return replace(self, basis=self.basis.taken(entry))

    def vector(self, x: Operand, rank: int) -> Operand:
        """Something of the shape of the basis's values, laid out for a value of this rank."""
        return Table(x, self.places).laid_out(rank)

    def matrix(self, x: Operand, rank: int) -> Operand:
        """Something shaped like `E`, with its columns along the leg and its rows along a new last axis."""
        laid_out = Table(x, (*self.places[:-1], rank, self.axis)).laid_out(rank + 1)
        return ew.conjugate(laid_out) if self.is_conjugate else laid_out


def moving_values(a: Operand, left: Operand, right: Operand) -> Operand:
    """The diagonal of `left^H a right`, whose derivative is that of the eigenvalues or singular values."""
    return sum_(ew.multiply(ew.conjugate(held(left)), product(a, held(right))), axes=all_axes(a)[-2:-1])


def of_eigenvectors(a: Operand, w: Operand, v: Operand) -> tuple[Basis, Operand]:
    """The basis, and the twin of `v`."""
    w, v = held(w), held(v)
    return Basis(w, product(adjoint(v), a, v), rounding_noise(w)), v


def of_singular_vectors(a: Operand, s: Operand, u: Operand, v: Operand) -> tuple[Basis, Operand, Operand]:
    """The basis, and the twins of `u` and `v`.

    The two sides turn together by the Hermitian part of the change, and apart by the rest. Only the first is
    divided by gaps, so the twins keep the second, and also whatever leaves the span of the vectors.
    """
    s, u, v = held(s), held(u), held(v)
    change = product(adjoint(u), a, v)
    basis = Basis(s, ew.multiply(ew.add(change, adjoint(change)), 0.5), rounding_noise(s))
    turn = basis.over(change, each(ew.add, as_row(s), as_column(s)))
    apart = ew.multiply(ew.subtract(turn, adjoint(turn)), 0.5)

    def twin(vectors: Operand, turn: Operand, image: Operand, inside: Operand) -> Operand:
        turned = product(vectors, turn)
        size, count = shape_of(vectors)[-2:]
        if not sizes.at_most(size, count):
            outside = basis.over(ew.subtract(image, product(vectors, inside)), as_row(s))
            turned = ew.add(turned, ew.where(ew.less(count, size), outside, 0))
        return differentiated_as(vectors, turned)

    left = twin(u, apart, product(a, v), change)
    return basis, left, twin(v, ew.negative(apart), product(adjoint(a), u), adjoint(change))
