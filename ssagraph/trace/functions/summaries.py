"""Traces a call into a function of the IR, which then serves for all the calls that have its signature."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeAlias

from ssagraph.ir import Operand, Region, Scope, Value, is_literal, type_of, values_in
from ssagraph.ops.calls import kinds_in
from ssagraph.ops.shapes import reshape
from ssagraph.ops.warning import warn
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell, Contents
from ssagraph.trace.arrays.handles import Array, Scalar, wrap
from ssagraph.trace.containers.promotion import as_planned
from ssagraph.trace.flow.failures import attempt
from ssagraph.trace.state.context import Construct, current_trace
from ssagraph.trace.values.forms import LARGE_INTEGER
from ssagraph.trace.values.parts import contents_of, kind_of, rebuild
from ssagraph.transforms.outlining import outline
from ssagraph.transforms.unused_calls import keep_unused_calls

from .arguments import stand_for_any
from .lifting import relies_on
from .signatures import SMALL_INT, Signature, Unsuitable, plain_items

# Makes a part of the result, from the leaves of the arguments and the results of the call.
Maker: TypeAlias = Callable[[Sequence[object], Iterator[Operand]], object]


class Summary:
    def __init__(
        self, name: str, signature: Signature, lifted: Collection[int], trace_body: Callable[..., object]
    ) -> None:
        """The constants at the positions `lifted` among the leaves become parameters. May be `Unsuitable`."""
        trace = current_trace()
        leaves = signature.leaves
        self._open = [k for k, leaf in enumerate(leaves) if k in lifted or not is_literal(leaf)]
        self._scope = scope = Scope(trace.builder.scope, is_function=True)
        self._made: set[object] = set()
        construct = Construct(scope)
        try:
            with trace.inside(construct), trace.builder.cleaning(False):
                self._given = [_stand_in(x, scope) if k in self._open else x for k, x in enumerate(leaves)]
                self._make = self._maker(attempt(lambda: trace_body(*signature.with_leaves(self._given))))
                copies = {k: x.cell for k, x in enumerate(self._given) if isinstance(x, Array)}
                # The arguments that it writes.
                self._written = [k for k, cell in copies.items() if cell.is_written]
                computed = list(scope.region.results)
                scope.region.results += [copies[k].read() for k in self._written]
        finally:
            changed = construct.undo()
        # The other arrays that it uses, each with whether it writes it.
        self._used = {_cell_of(x): scope.variables[x] is not param for x, param in scope.entered.items()}
        scope.region.results += [scope.variables[x.variable] for x, writes in self._used.items() if writes]
        keep_unused_calls(scope.region, set(scope.region.walk()))
        constants = [param for k in lifted for param in _operands(self._given[k])]
        if changed or not _is_repeatable(scope.region) or relies_on(scope.region, constants, computed):
            raise Unsuitable
        self._may_fail = any(kind.may_fail for kind in kinds_in(scope.region))
        self._closure = outline(name, scope.region)

    def serves(self, leaves: Sequence[object]) -> bool:
        """The function works on copies, so nothing that it writes may be seen in another way meanwhile."""
        if not all(cell.is_in_scope for cell in self._used):
            return False
        arrays = [(x.cell, k in self._written) for k, x in enumerate(leaves) if isinstance(x, Array)]
        touched = [({cell, *cell.links}, is_written) for cell, is_written in (*arrays, *self._used.items())]
        for cells in (cells for cells, is_written in touched if is_written):
            if any(others is not cells and not others.isdisjoint(cells) for others, _ in touched):
                return False
            if self._may_fail and _is_seen_after_failure(cells):
                return False
        return True

    def call(self, leaves: Sequence[Any]) -> object:
        args = [operand for k in self._open for operand in _operands(leaves[k])]
        results = iter(self._closure([*args, *[cell.read() for cell in self._used]]))
        result = self._make(leaves, results)
        for k in self._written:
            leaves[k].write(next(results))
        for cell in (cell for cell, is_written in self._used.items() if is_written):
            _replace(cell, next(results))
        return result

    def _maker(self, thing: object) -> Maker:
        """Adds the operands in a part of the result to the results of the function."""
        position = next((k for k in self._open if self._given[k] is thing), None)
        if position is not None:
            return lambda leaves, _: leaves[position]
        if isinstance(thing, Scalar) and thing.bound is True:
            self._scope.region.results += _operands(thing)
            types = thing.types
            if thing.is_mixed:
                return lambda _, results: Scalar(next(results), types, next(results))
            return lambda _, results: wrap(next(results))
        if type(thing) is Array and thing.bound is True:
            return self._array_maker(thing)
        if thing is None or is_literal(thing) or isinstance(thing, (str, type)):
            return lambda *_: thing
        if (items := plain_items(thing)) is None:
            raise Unsuitable
        if not isinstance(thing, tuple):
            contents, trace = contents_of(thing), current_trace()
            self._require_new({id(contents)}, trace.is_alive(contents) and not trace.is_carried(contents))
        kind, makers = kind_of(thing), {key: self._maker(item) for key, item in items.items()}
        return lambda *given: _new(kind, {key: make(*given) for key, make in makers.items()})

    def _array_maker(self, array: Array) -> Maker:
        cells, strides, writable = {array.cell, *array.cell.links}, array.layout, array.writable
        given = {x.cell for x in self._given if isinstance(x, Array)}
        self._require_new(cells, all(cell.is_local for cell in cells) and cells.isdisjoint(given))
        # A view with more stages may have an element twice. Sizes that are made inside would be forgotten.
        is_simple = len(array.view.stages) == 1 or layout.is_contiguous(array.sizes, strides)
        inside = set(self._scope.region.defined())
        if not is_simple or not inside.isdisjoint(values_in(array.sizes)):
            raise Unsuitable
        self._scope.region.results.append(array.read())
        return lambda _, results: Array(Array.new(next(results), strides).cell, writable=writable)

    def _require_new(self, parts: set[Any], is_made_inside: bool) -> None:
        """Only something that nothing else refers to can be made again by each call."""
        if not is_made_inside or not self._made.isdisjoint(parts):
            raise Unsuitable
        self._made |= parts


def _is_repeatable(body: Region) -> bool:
    """Whether nothing in it belongs to one call. A trap does, and so does an effect other than an error."""
    cases = (getattr(operation.attrs.get("error"), "case", None) for operation in body.walk())
    effects = (kind for kind in kinds_in(body) if kind.has_effect)
    # A large integer is so rare that the trace which foresees it can do without shared functions.
    has_traps = any(case not in (None, LARGE_INTEGER) for case in cases)
    return not has_traps and all(kind.is_idempotent or kind is warn for kind in effects)


def _stand_in(leaf: object, scope: Scope) -> Array | Scalar:
    """With new parameters for its operands."""
    if isinstance(leaf, Array):
        scope.region.params.append(param := Value(leaf.type))
        cell = Cell(param, leaf.layout)
        stand_for_any(cell)
        return Array(cell, writable=leaf.writable)
    params = [Value(type_of(operand)) for operand in _operands(leaf)]
    scope.region.params += params
    if type(leaf) is int:
        params[0].limit = SMALL_INT
    return Scalar(params[0], leaf.types if isinstance(leaf, Scalar) else None, *params[1:])


def _operands(leaf: object) -> list[Operand]:
    if isinstance(leaf, Scalar):
        return [leaf.stored, leaf.tag] if leaf.is_mixed else [leaf.stored]
    return [leaf.read() if isinstance(leaf, Array) else leaf]


def _cell_of(variable: object) -> Cell:
    cell = variable.cell() if isinstance(variable, Contents) else None
    if cell is None:
        raise Unsuitable
    return cell


def _replace(cell: Cell, contents: Operand) -> None:
    cell.change(lambda old: reshape(contents, type_of(old).shape))


def _new(kind: type, items: dict[object, object]) -> object:
    trace, made = current_trace(), rebuild(kind, items)
    if not isinstance(made, tuple):
        trace.note_birth(contents_of(made))
    return as_planned(made, trace.site()) if kind in (list, dict) else made


def _is_seen_after_failure(cells: set[Cell]) -> bool:
    """Whether the caller of the program could see a write to them that comes before an error."""
    trace = current_trace()
    if any(construct.is_call for construct in trace.open[1:]):
        return False
    return bool(trace.open[0].journal) or any(cell.is_shared for cell in cells)
