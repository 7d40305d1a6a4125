"""Values with legs, and the twins that give their derivatives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce

from ssagraph.analysis.costs import bound, volume
from ssagraph.ir import BOOL, Operand, Operation, Span, Type, current_builder, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import Branch
from ssagraph.ops.matrices import any_of, as_column, as_row, diagonal, each, off_diagonal, shape_of
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.products import matmul
from ssagraph.ops.reductions import max_
from ssagraph.ops.shapes import broadcast, inverse, iota, reshape, transpose
from ssagraph.ops.spectra import are_close, reciprocal_unless
from ssagraph.ops.surrogates import differentiated_as, held, refused_at

from . import weights
from .bases import Leg
from .placement import Moves, Table, Untracked, own_places, take
from .weights import Weight

# So many divided differences cost less than a branch that avoids them.
_FEW = 1 << 15


@dataclass(frozen=True)
class Vectors:
    """A value that is linear in the vectors along each of its legs."""

    value: Operand
    twin: Operand
    legs: frozenset[Leg]
    # Axes along which two legs have met, so that only a sum is missing.
    pairs: frozenset[Leg] = frozenset()

    @property
    def axes(self) -> set[int]:
        return {leg.axis for leg in self.legs | self.pairs}

    def mapped(self, linear_map: Callable[[Operand], Operand], moves: Moves) -> Vectors:
        """After a linear map that acts on the other axes."""
        legs, pairs = (frozenset(leg.moved(moves) for leg in group) for group in (self.legs, self.pairs))
        return Vectors(linear_map(self.value), linear_map(self.twin), legs, pairs)

    def conjugated(self) -> Vectors:
        legs = frozenset(leg.conjugated() for leg in self.legs)
        return Vectors(ew.conjugate(self.value), ew.conjugate(self.twin), legs, self.pairs)

    def taken(self, axis: int, entry: Span | Operand) -> Vectors:
        """After `take`. The vectors that are kept still turn into those that are dropped."""
        if any(axis in leg.places[:-1] for leg in self.legs) or any(axis in x.places for x in self.pairs):
            raise Untracked
        twin, legs = self.twin, self.legs
        for leg in [leg for leg in legs if leg.axis == axis]:
            turn = leg.matrix(_turning_out(leg, entry), type_of(twin).rank)
            twin = differentiated_as(self.value, each(ew.add, twin, _mixed(self._compact(), turn, axis)))
            legs = legs - {leg} | {leg.taken(entry)}
        return Vectors(take(self.value, axis, entry), take(twin, axis, entry), legs, self.pairs)

    def weighted(self, weight: Weight) -> Vectors:
        """After a product with a function of the eigenvalues."""
        factor = weights.evaluate(weight, type_of(self.value).rank)
        twin = each(ew.scale, factor, self.twin)
        for leg in sorted(self.legs, key=lambda leg: leg.axis):
            if leg.axis in weights.varies_along(weight):
                twin = each(ew.add, twin, _change_of_weight(self._compact(), type_of(twin), weight, leg))
        value = each(ew.scale, factor, self.value)
        return replace(self, value=value, twin=differentiated_as(value, twin))

    def _compact(self) -> Operand:
        return held(Table.of(self.value).laid_out(type_of(self.value).rank))


@dataclass(frozen=True)
class Product:
    """`vectors * weight * partner`, not yet multiplied out.

    Successive weights so become one function. Taken apart, a huge or infinite weight that a later mask
    discards would have to cancel between two terms of the twin.
    """

    vectors: Vectors
    weight: Weight | None = None
    partner: Vectors | None = None
    # If the value is the sum of a product with a partner along other axes: that sum, which weights can enter.
    total: Operation | None = None

    def resolved(self) -> Vectors:
        first = self.vectors if self.weight is None else self.vectors.weighted(self.weight)
        return first if self.partner is None else multiplied(first, self.partner)

    def changed(self, vectors: Callable[[Vectors], Vectors], weight: Callable[[Weight], Weight]) -> Product:
        """After an operation that distributes over the factors."""
        return Product(
            vectors(self.vectors), self.weight and weight(self.weight), self.partner and vectors(self.partner)
        )


def multiplied(a: Vectors, b: Vectors) -> Vectors:
    return Vectors(ew.multiply(a.value, b.value), ew.multiply(a.twin, b.twin), *joined(a, b))


def joined(a: Vectors, b: Vectors) -> tuple[frozenset[Leg], frozenset[Leg]]:
    """The legs and the pairs of a product, whose factors do not vary along each other's other legs."""
    met = {leg for leg in a.legs if leg.conjugated() in b.legs}
    legs = (a.legs - met) | (b.legs - {leg.conjugated() for leg in met})
    return legs, a.pairs | b.pairs | {leg.plain for leg in met}


def _turning_out(leg: Leg, entry: Span | Operand) -> Operand:
    """The rate at which each vector that `entry` selects turns into each that it does not."""
    basis, positions = leg.basis, iota(shape_of(leg.basis.values)[-1])
    matches = each(ew.equal, as_column(take(positions, 0, entry)), positions)
    is_kept = max_(matches, axes=(0,))
    crosses = each(ew.logical_and, as_row(is_kept), ew.logical_not(as_column(is_kept)))
    return basis.over(basis.change, basis.gaps, needed_at=crosses)


def _change_of_weight(x: Operand, type_: Type, weight: Weight, leg: Leg) -> Operand:
    """What the twin of `x * weight` gains as the eigenvalues change and the vectors turn."""
    axes = weights.varies_along(weight)
    if axes <= set(leg.places) or volume(type_.shape[axis] for axis in (*axes, leg.axis)) <= _FEW:
        return _by_divided_differences(x, weight, leg)
    # For a weight that varies along other axes too they are many, and needed only if some values are close.
    branch = Branch(cast(any_of(off_diagonal(are_close(leg.basis.gaps, leg.basis.noise))), to=BOOL))
    terms = []
    for arm, way in zip(branch.arms, (_by_divided_differences, _by_gaps), strict=True):
        with current_builder().inside(arm):
            terms.append(astype(broadcast(way(x, weight, leg), type_.shape), type_.dtype))
    return branch.finish([terms])[0]


def _by_divided_differences(x: Operand, weight: Weight, leg: Leg) -> Operand:
    rank = type_of(x).rank
    differences, jumps = weights.divided_differences(weight, leg.plain, rank)
    change = each(ew.scale, held(differences), leg.matrix(leg.basis.change, rank))
    return _mixed(x, refused_at(change, jumps, is_needed=True), leg.axis)


def _by_gaps(x: Operand, weight: Weight, leg: Leg) -> Operand:
    rank, basis = type_of(x).rank, leg.basis
    factor = held(weights.evaluate(weight, rank))
    slope = held(weights.slope(weight, leg.plain, leg.vector(basis.values, rank), rank))
    turn = leg.matrix(ew.multiply(basis.change, reciprocal_unless(ew.equal(basis.gaps, 0), basis.gaps)), rank)
    terms = (
        each(ew.scale, each(ew.multiply, x, leg.vector(diagonal(basis.change), rank)), slope),
        each(ew.multiply, _mixed(x, turn, leg.axis), factor),
        ew.negative(_mixed(each(ew.multiply, x, factor), turn, leg.axis)),
    )
    return reduce(partial(each, ew.add), terms)


def _mixed(x: Operand, matrix: Operand, axis: int) -> Operand:
    """`sum(x[..., k, ...] * matrix[..., i, ..., k] for k)`, with `i` along `axis`, as a matrix product."""
    rank = type_of(x).rank
    shape = tuple(n if m == 1 else m for n, m in zip(shape_of(x), shape_of(matrix), strict=False))
    others = [other for other in range(rank) if other != axis]
    # The rows of the product run along the longest axis that the matrix does not vary along, if any.
    free = [other for other in others if shape_of(matrix)[other] == 1]
    rows = sorted(free, key=lambda other: bound(shape[other]))[-1:]
    stack = [other for other in others if other not in rows]
    order, sizes, count = (*stack, *rows, axis), tuple(shape[other] for other in stack), shape[axis]
    left = reshape(transpose(broadcast(x, shape), axes=order), (*sizes, shape[rows[0]] if rows else 1, count))
    moves = {other: position for position, other in enumerate((*stack, rank, axis))}
    right = Table(matrix, own_places(shape_of(matrix))).moved(moves).laid_out(len(stack) + 2)
    dtype = ew.multiply.dtypes(left, right)[-1]
    mixed = matmul(astype(left, dtype), broadcast(astype(right, dtype), (*sizes, count, count)))
    return transpose(reshape(mixed, tuple(shape[other] for other in order)), axes=inverse(order))
