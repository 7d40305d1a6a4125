"""Emits a region again, follows the legs of its decompositions, and puts in a twin wherever they close."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ssagraph.analysis.dataflow import dependents
from ssagraph.ir import INT, Operand, Operation, Region, Scope, Span, Value, current_builder
from ssagraph.ops.definition import made_by
from ssagraph.ops.elementwise import real
from ssagraph.ops.markers import Marker
from ssagraph.ops.matrices import adjoint, block, shape_of
from ssagraph.ops.routines import RoutineOperation
from ssagraph.ops.shapes import reshape
from ssagraph.ops.spectra import eig, eigh, svd
from ssagraph.ops.surrogates import differentiated_as

from ...regions import region_of
from ...rewrite import Rewriter
from ...simplify import remove_dead_code
from ..activity import active_values, smooth_dependencies
from .bases import Basis, Leg, moving_values, of_eigenvectors, of_singular_vectors
from .placement import Untracked, own_places
from .rules import Form, Rules
from .twins import Product, Vectors


@dataclass(eq=False)
class Tracked(Region):
    """A region, with what this pass has made of it."""

    rewritten: Region | None = None
    # The values whose derivative goes through single vectors of a decomposition even then.
    loose: set[Value] = field(default_factory=set)


def with_matrix_functions(region: Region) -> Region:
    """`region`, ready to be differentiated once by its parameters. It computes the same values."""
    return (isinstance(region, Tracked) and region.rewritten) or _rewritten(region)[0]


def tracked(region: Region) -> Tracked:
    same = Tracked(region.params, region.operations, region.results)
    if any(_has_vectors(operation) for operation in region.walk()):
        rewritten, replacements = _rewritten(region)
        sources = [operation.result for operation in rewritten.walk() if _has_vectors(operation)]
        active = active_values(rewritten, rewritten.results)
        loose = dependents(sources, smooth_dependencies(rewritten)) & active
        same.rewritten = rewritten
        same.loose = {x for home in region.tree() for x in home.defined() if replacements.get(x, x) in loose}
    return same


def _has_vectors(operation: Operation) -> bool:
    return operation.kind in (eigh, eig, svd) and operation.attrs["vectors"]


def _rewritten(region: Region) -> tuple[Region, dict[Value, Operand]]:
    """The new region, and what has become of the old one's values."""
    decompositions = {operation for operation in region.walk() if operation.kind in (eigh, svd)}
    if not decompositions:
        return region, {}
    varying = dependents(region.params, smooth_dependencies(region))
    tracker = _Tracker({operation for operation in decompositions if operation.result in varying})
    rewritten = region_of(region.params, lambda: tracker.inline(region))
    remove_dead_code(rewritten)
    return rewritten, tracker.replacements


class _Tracker(Rewriter):
    def __init__(self, decompositions: set[Operation]) -> None:
        super().__init__()
        self._decompositions = decompositions
        self._first = Value(INT).serial
        self._rules = Rules(self._form_of, self._first)
        # A form holds values of the scope that it was found in.
        self._forms: dict[Scope, dict[Value, Form | None]] = {}
        # A decomposition gives flat parts, which a program may reshape straight to any shape.
        self._shaped: dict[Value, Operand] = {}
        self._substitutes: dict[Value, Operand] = {}

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if isinstance(operation.kind, Marker):
            # Some would fold away before they have served.
            return current_builder().apply(operation.kind, args, operation.attrs)
        return super().apply(operation, args)

    def emit(self, operation: Operation) -> list[Operand]:
        results = super().emit(operation)
        if operation in self._decompositions:
            self._start(results[0].operation)
        return [self._with_best_derivative(x) if isinstance(x, Value) else x for x in results]

    def _with_best_derivative(self, x: Value) -> Operand:
        form = self._form_of(x)
        if isinstance(form, Product) and not form.vectors.axes:
            return differentiated_as(x, form.resolved().twin)
        return self._substitutes.get(x, x)

    def _form_of(self, x: Operand) -> Form | None:
        if not isinstance(x, Value) or x.serial < self._first or x.operation is None:
            return None
        for scope in current_builder().scope.outward():
            if x in self._forms.get(scope, ()):
                return self._forms[scope][x]
        try:
            if (view := made_by(x, reshape)) and view.array in self._shaped:
                return self._note(x, self._rules.reshaped(self._shaped[view.array], x))
            return self._note(x, self._rules.follow(x, x.operation))
        except Untracked:
            return self._note(x, None)

    def _note(self, x: Value, form: Form | None) -> Form | None:
        self._forms.setdefault(current_builder().scope, {})[x] = form
        return form

    def _start(self, operation: RoutineOperation) -> None:
        kind, (a,), attrs = operation.kind, operation.arrays, operation.attrs
        values = kind.unchecked(a, **attrs)[0]
        if shape_of(values)[-1] in (0, 1):
            return
        spectrum, *vectors = kind.unchecked(a, **attrs | {"vectors": True})
        if kind is eigh:
            basis, twin = of_eigenvectors(a, spectrum, *vectors)
            self._start_vectors(vectors[0], twin, basis)
            self._start_values(values, moving_values(a, vectors[0], vectors[0]), basis)
        else:
            (m, n), count = shape_of(a)[-2:], shape_of(values)[-1]
            u, vh = (
                block(vectors[0], Span(0, m), Span(0, count)),
                block(vectors[1], Span(0, count), Span(0, n)),
            )
            basis, left, right = of_singular_vectors(a, spectrum, u, adjoint(vh))
            self._start_vectors(u, left, basis)
            self._start_vectors(vh, adjoint(right), basis, are_rows=True)
            self._start_values(values, moving_values(a, u, adjoint(vh)), basis)

    def _start_vectors(self, x: Operand, twin: Operand, basis: Basis, *, are_rows: bool = False) -> None:
        *stack, rows, columns = own_places(shape_of(x))
        leg = Leg(basis, (*stack, rows)).conjugated() if are_rows else Leg(basis, (*stack, columns))
        self._note(x, Product(Vectors(x, twin, frozenset([leg]))))
        if shape_of(x)[-1] == shape_of(x)[-2]:
            self._rules.unitary.add(x)
        if view := made_by(x, reshape):
            self._shaped[view.array] = x

    def _start_values(self, values: Value, proxy: Operand, basis: Basis) -> None:
        """Their derivative becomes a matrix function too, which the next derivative can follow."""
        flat = values
        while (step := made_by(flat, reshape, real)) is not None:
            flat, *_ = step.args
        substitute = self._substitutes[flat] = differentiated_as(flat, proxy)
        shaped = self._shaped[substitute] = reshape(substitute, shape_of(values))
        self._note(shaped, Leg(basis, own_places(shape_of(values))))
