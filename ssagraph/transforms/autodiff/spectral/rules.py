"""What each kind of operation makes of legs and weights. A rule raises `Untracked` where it cannot tell."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from ssagraph.ir import Operand, Operation, Span, Value, is_literal, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.composite import Composite
from ssagraph.ops.control import if_
from ssagraph.ops.definition import IndexedOperation, Op, applies, made_by
from ssagraph.ops.formulas import scale_by_ratio
from ssagraph.ops.gathering import index_get
from ssagraph.ops.markers import label
from ssagraph.ops.matrices import adjoint, as_column, as_row, each, shape_of, transposed
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.products import MatmulOperation, matmul
from ssagraph.ops.reductions import ReductionOperation, spread, sum_
from ssagraph.ops.routines import RoutineOperation
from ssagraph.ops.shapes import broadcast, is_zero, reshape, transpose
from ssagraph.ops.slicing import set_slice, slice_
from ssagraph.ops.solvers import solve

from ..activity import is_inexact
from ..squares import base_of_square
from . import weights
from .bases import Leg
from .diagonals import diagonal_of
from .placement import Moves, Table, Untracked, moves_of, one_moved, reshaping
from .spellings import as_choice, as_scaling, has_distinct_positions, may_follow_eigenvalues, solver_of
from .twins import Product, Vectors, joined, multiplied
from .weights import Step, Weight

Form: TypeAlias = Product | Weight

# The operands that each op is proportional to.
_FACTORS: dict[Op, tuple[int, ...]] = {
    ew.multiply: (0, 1),
    ew.scale: (0, 1),
    ew.divide: (0,),
    ew.negative: (0,),
    scale_by_ratio: (0, 1),
}
_ADDITIVE = ew.add, ew.subtract, ew.where
_OVER_THE_REALS = ew.real, ew.imag, ew.make_complex, cast


class Rules:
    """`form_of` gives the form of any operand, or None for one without legs. `first` is the oldest value."""

    def __init__(self, form_of: Callable[[Operand], Form | None], first: int) -> None:
        self._form_of = form_of
        self._first = first
        # The square matrices of vectors that the decompositions give.
        self.unitary: set[Operand] = set()

    def follow(self, x: Value, operation: Operation) -> Form:
        """The form of `x`, which is a result of `operation`."""
        kind, args = operation.kind, operation.args
        if applies(operation, set_slice) and is_literal(operation.value) and self._form_of(operation.array):
            return self._same_as(as_choice(operation))
        if kind is if_ or kind is set_slice:
            return self._same_as(as_scaling(x, lambda base: self._form_of(base) is not None))
        if (magnitude := made_by(base_of_square(operation), ew.absolute)) and self._has_legs(magnitude.x):
            return self._times(magnitude.x, ew.conjugate(magnitude.x))
        if kind is reshape and (solver := solver_of(x)):
            a, b = solver.arrays
            if solver.kind is solve and self._is_unitary(a):
                return self._same_as(matmul(adjoint(a), b))
            return _solved(self._product(b), solver)
        # A mask is a table like any other, whatever it was computed from.
        if not (is_inexact(x) and any(map(self._form_of, operation.operands))):
            raise Untracked
        if applies(operation, label):
            return self._same_as(operation.x)
        if applies(operation, transpose, broadcast):
            return _viewed(self._same_as(operation.array), _again(operation), moves_of(operation))
        if applies(operation, reshape):
            return self.reshaped(operation.array, x)
        if applies(operation, slice_, index_get):
            return self._selection(operation)
        if applies(operation, sum_):
            return _summed(self._product(operation.array), operation)
        if isinstance(operation, MatmulOperation):
            return self._matmul(operation)
        if kind.is_elementwise or kind.derivative is not None:
            return self._elementwise(operation)
        if isinstance(kind, Composite):
            return self._same_as(kind.expand(*args, **operation.attrs))
        raise Untracked

    def reshaped(self, source: Operand, result: Operand) -> Form:
        form, shape = self._same_as(source), shape_of(result)
        viewed = _viewed(form, lambda x: reshape(x, shape), reshaping(shape_of(source), shape))
        return _with_total(viewed, form.total) if isinstance(form, Product) else viewed

    def _same_as(self, x: Operand) -> Form:
        if (form := self._form_of(x)) is None:
            raise Untracked
        return form

    def _product(self, x: Operand) -> Product:
        if not isinstance(form := self._form_of(x), Product):
            raise Untracked
        return form

    def _has_legs(self, x: Operand) -> bool:
        return isinstance(self._form_of(x), Product)

    def _is_unitary(self, x: Operand) -> bool:
        while step := made_by(x, transpose, ew.conjugate):
            (source,) = step.args
            if step.kind is transpose and transposed(source) is not x:
                return False
            x = source
        return x in self.unitary

    def _weight(self, x: Operand) -> Weight:
        form = self._form_of(x)
        return Table.of(x) if form is None or isinstance(form, Product) else form

    def _selection(self, operation: IndexedOperation) -> Form:
        x, index = operation.array, operation.index
        form, moves, shape = self._same_as(x), moves_of(operation), operation.result.type.shape
        for axis, entry in enumerate(index):
            if entry == Span(0, shape_of(x)[axis]):
                continue
            if axis in _spectral_axes(form) and not has_distinct_positions(entry):
                raise Untracked
            form = _taken(form, axis, entry)
        order = tuple(sorted(range(len(index)), key=lambda axis: moves.get(axis, -1)))
        return _viewed(form, lambda x: reshape(transpose(x, axes=order), shape), moves)

    def _elementwise(self, operation: Operation) -> Form:
        kind, args = operation.kind, operation.args
        moving = [k for k, x in enumerate(args) if self._has_legs(x)]
        if not moving:
            return Step(kind, operation.attrs, tuple(map(self._weight, args)))
        if base_of_square(operation) is not None or (kind in (ew.multiply, ew.scale) and len(moving) == 2):
            return self._times(args[moving[0]], args[moving[-1]])
        if kind is ew.conjugate:
            return self._product(*args).changed(Vectors.conjugated, lambda f: Step(kind, {}, (f,)))
        if len(moving) == 1 and moving[0] in _factors(operation):
            return self._scaled(operation, moving[0])
        if kind in _ADDITIVE or kind in _OVER_THE_REALS:
            return self._combination(operation, moving)
        raise Untracked

    def _scaled(self, operation: Operation, position: int) -> Product:
        """An op that is proportional to its one operand with legs. The others join that one's weight."""
        args = operation.args
        product = self._product(args[position])
        if product.total is not None:
            return self._product(_under_sum(operation, position, product.total))
        operands = [self._weight(x) for k, x in enumerate(args) if k != position]
        if _spectral_axes(product).isdisjoint(set().union(*map(weights.varies_along, operands))):
            same_axes = one_moved(operation.result.type.rank, 0, 0)
            return replace(product, vectors=product.vectors.mapped(_again(operation, position), same_axes))
        if not all(self._can_weigh(product, operand) for operand in operands):
            raise Untracked
        operands.insert(position, product.weight or Table(type_of(args[position]).scalar(1), ()))
        return replace(product, weight=Step(operation.kind, operation.attrs, tuple(operands)))

    def _can_weigh(self, product: Product, weight: Weight) -> bool:
        """Whether it varies along open legs only, and shows all that it takes from their eigenvalues."""
        legs = {leg.plain for leg in product.vectors.legs}
        along = {leg.axis for leg in legs}

        def is_known(leaf: Table | Leg) -> bool:
            if isinstance(leaf, Leg):
                return leaf in legs
            return along.isdisjoint(leaf.places) or not may_follow_eigenvalues(leaf.array, self._first)

        paired = _spectral_axes(product) - along
        return paired.isdisjoint(weights.varies_along(weight)) and all(map(is_known, weights.leaves(weight)))

    def _times(self, x: Operand, y: Operand) -> Product:
        left, right = self._product(x), self._product(y).resolved()
        if left.partner is not None:
            left = Product(left.resolved())
        if _meet(left.vectors, _varying(x), right, _varying(y)):
            return replace(left, partner=right)
        return Product(multiplied(left.resolved(), right))

    def _combination(self, operation: Operation, moving: list[int]) -> Product:
        """A sum or a choice. Under the sum that closes a pair, a term without legs may join in."""
        kind, args = operation.kind, operation.args
        terms = {k: self._product(args[k]).resolved() for k in moving}
        first = terms[moving[0]]
        if any((term.legs, term.pairs) != (first.legs, first.pairs) for term in terms.values()):
            raise Untracked
        if applies(operation, ew.where) and first.axes & weights.varies_along(
            self._weight(operation.condition)
        ):
            raise Untracked
        others = [x for k, x in enumerate(args) if k not in terms and (k or kind is not ew.where)]
        if first.legs and not all(map(is_zero, others)):
            raise Untracked
        takes_apart = kind in _OVER_THE_REALS and not (kind is cast and ew.is_complex(operation.result))
        if takes_apart and any(ew.is_complex(leg.basis.change) for leg in first.legs):
            raise Untracked
        twin = kind(*[terms[k].twin if k in terms else x for k, x in enumerate(args)], **operation.attrs)
        return Product(replace(first, value=operation.result, twin=twin))

    def _matmul(self, operation: MatmulOperation) -> Form:
        a, b = operation.lhs, operation.rhs
        for x, other, lay_out in ((a, b, as_row), (b, a, as_column)):
            if self._has_legs(x) and (factors := diagonal_of(other)) is not None:
                return self._same_as(each(ew.multiply, x, lay_out(factors)))
        last = type_of(a).rank - 1
        if self._has_pair_along(a, last) or self._has_pair_along(b, last - 1):
            rows, columns = as_column(a), reshape(b, (*shape_of(b)[:-2], 1, *shape_of(b)[-2:]))
            return self._same_as(sum_(each(ew.multiply, rows, columns), axes=(last,)))
        if self._has_legs(a) and self._has_legs(b):
            return self._contraction(operation)
        return self._mapped_by_matrix(operation, side=0 if self._has_legs(a) else 1)

    def _has_pair_along(self, x: Operand, axis: int) -> bool:
        form = self._form_of(x)
        return isinstance(form, Product) and form.partner is not None and axis in _spectral_axes(form)

    def _contraction(self, operation: MatmulOperation) -> Product:
        """A matrix product of two values with legs, which closes those that meet along its inner axis."""
        a, b = operation.lhs, operation.rhs
        rank, times = type_of(a).rank, partial(_promoted, operation)
        moves, varying = _as_sum_of_products(a, b)
        x, y = (
            self._product(z).resolved().mapped(lambda x: x, move)
            for z, move in zip((a, b), moves, strict=True)
        )
        _meet(x, varying[0], y, varying[1])
        whole = Vectors(times(x.value, y.value), times(x.twin, y.twin), *joined(x, y))
        return Product(_closed(whole, {rank}).mapped(lambda x: x, {axis: axis for axis in range(rank)}))

    def _mapped_by_matrix(self, operation: MatmulOperation, side: int) -> Form:
        """A matrix product in which only one side has legs."""
        a, b = operation.lhs, operation.rhs
        product, rank = self._product(b if side else a), type_of(a).rank
        moves, varying = _as_sum_of_products(a, b)
        if varying[1 - side] & {moves[side][axis] for axis in _spectral_axes(product)}:
            raise Untracked
        surviving = {axis: to for axis, to in moves[side].items() if to < rank}
        return _linear(product, lambda x: _promoted(operation, *((a, x) if side else (x, b))), surviving)


def _as_sum_of_products(a: Operand, b: Operand) -> tuple[list[Moves], list[set[int]]]:
    """`a @ b` is a sum along a new last axis. For each side: where its axes go, and along which it varies."""
    rank = type_of(a).rank
    moves = [one_moved(rank, rank - 1, rank), one_moved(rank, rank - 2, rank)]
    return moves, [{move[axis] for axis in _varying(x)} for x, move in zip((a, b), moves, strict=True)]


def _under_sum(operation: Operation, position: int, total: Operation) -> Operand:
    """The result of an op that is proportional to `total`, with the op applied to each of the terms."""
    (terms,), axes, args = total.args, total.attrs["axes"], operation.args
    operands = [spread(x, shape_of(terms), axes) if shape_of(x) else x for x in args]
    operands[position] = terms
    return reshape(sum_(operation.kind(*operands, **operation.attrs), axes=axes), shape_of(args[position]))


def _varying(x: Operand) -> set[int]:
    return weights.varies_along(Table.of(x))


def _spectral_axes(form: Form) -> set[int]:
    if isinstance(form, Product):
        return form.vectors.axes | (form.partner.axes if form.partner else set())
    return {leaf.axis for leaf in weights.leaves(form) if isinstance(leaf, Leg)}


def _changed(form: Form, vectors: Callable[[Vectors], Vectors], weight: Callable[[Weight], Weight]) -> Form:
    return form.changed(vectors, weight) if isinstance(form, Product) else weight(form)


def _taken(form: Form, axis: int, entry: Span | Operand) -> Form:
    return _changed(form, lambda x: x.taken(axis, entry), lambda f: weights.taken(f, axis, entry))


def _viewed(form: Form, view: Callable[[Operand], Operand], moves: Moves) -> Form:
    try:
        return _changed(form, lambda x: x.mapped(view, moves), lambda f: weights.moved(f, moves))
    except Untracked:
        if not isinstance(form, Product):
            raise
        return Product(form.resolved().mapped(view, moves))


def _linear(product: Product, linear_map: Callable[[Operand], Operand], moves: Moves) -> Form:
    """After a map that adds up along the axes that are not in `moves`."""
    return _viewed(Product(product.resolved()) if product.partner else product, linear_map, moves)


def _solved(product: Product, solver: RoutineOperation) -> Form:
    """Of the solution of a linear system, whose right-hand sides have this form."""
    a, b = solver.arrays
    moves = {axis: axis for axis in range(type_of(b).rank) if axis != type_of(b).rank - 2}

    def solve(x: Operand) -> Operand:
        return solver.kind.unchecked(a, astype(x, type_of(a).dtype), **solver.attrs)[0]

    if _spectral_axes(product) - {type_of(b).rank - 1}:
        raise Untracked
    return _linear(product, solve, moves)


def _summed(product: Product, operation: ReductionOperation) -> Form:
    axes = set(operation.axes)
    if axes & _spectral_axes(product):
        product = Product(_closed(product.resolved(), axes))
    summed = _linear(product, _again(operation), moves_of(operation))
    return _with_total(summed, operation if product.partner else None)


def _with_total(form: Form, total: Operation | None) -> Form:
    return replace(form, total=total) if isinstance(form, Product) else form


def _closed(vectors: Vectors, summed: set[int]) -> Vectors:
    """Without the pairs that a sum along these axes does away with."""
    return replace(vectors, pairs=frozenset(pair for pair in vectors.pairs if pair.axis not in summed))


def _meet(a: Vectors, a_varies: set[int], b: Vectors, b_varies: set[int]) -> bool:
    """Whether two factors have legs that pair up. Each has to be constant along the other's other legs."""
    met = {leg.axis for leg in a.legs if leg.conjugated() in b.legs}
    if (a.axes - met) & (b_varies | b.axes) or (b.axes - met) & a_varies:
        raise Untracked
    return bool(met)


def _again(operation: Operation, position: int = 0) -> Callable[[Operand], Operand]:
    """The operation as a function of one operand."""
    before, after = operation.args[:position], operation.args[position + 1 :]
    return lambda x: operation.kind(*before, x, *after, **operation.attrs)


def _promoted(operation: Operation, a: Operand, b: Operand) -> Operand:
    """The same kind of matrix product, of other operands."""
    to = type_of(a).element._replace(dtype=ew.multiply.dtypes(a, b)[-1])
    return operation.kind(cast(a, to=to), cast(b, to=to), **operation.attrs)


def _factors(operation: Operation) -> Sequence[int]:
    """The positions of the operands that it is proportional to."""
    if applies(operation, ew.where):
        return [k for k, other in ((1, operation.if_false), (2, operation.if_true)) if is_zero(other)]
    if applies(operation, cast):
        return [0] if ew.is_complex(operation.result) and not ew.is_complex(operation.x) else []
    return _FACTORS.get(operation.kind, ())
