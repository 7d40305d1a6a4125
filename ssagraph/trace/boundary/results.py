"""From what a traced function returns to the program's outputs, and on each call back again."""

from __future__ import annotations

import copy
import functools
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Region, Value, is_literal
from ssagraph.ops.checks import check
from ssagraph.ops.elementwise import logical_not, logical_or
from ssagraph.ops.pointwise import cast
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.cells import Cell, Link
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, Boxed, Choice, Scalar
from ssagraph.trace.arrays.views import View
from ssagraph.trace.flow.serials import is_numbered, lineage, require_serials, serial_of
from ssagraph.trace.objects.addresses import Address
from ssagraph.trace.objects.containers import TracedContainer
from ssagraph.trace.objects.signatures import BY_VALUE, is_constant
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import ITEMS, LOCAL_CLASSES, blank, store
from ssagraph.trace.rules import EXPORTS, Rule, for_class
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import holds_handles
from ssagraph.trace.values.forms import Absent
from ssagraph.trace.values.parts import contents_of, is_mutable, items_of, kind_of

from .makers import Container, Fixed, InCycle, Maker, Once, Picked, Run

_CONSTANTS = {int, float, bool, str, type(None)}
# A container of so few items is built item by item, which a hot call can do in line.
_FEW = 8


class Exporter:
    def __init__(
        self,
        body: Region,
        input_cells: Mapping[Cell, Value],
        origins: Mapping[int, int],
        read: Callable[[Cell], Operand] = Cell.read,
    ) -> None:
        self._read = read
        self._body = body
        self._origins = origins
        self._positions: dict[Value, int] = {}
        positions = {param: position for position, param in enumerate(body.params)}
        self._bases: dict[Cell, Maker] = {
            cell: Picked("inputs", positions[param]) for cell, param in input_cells.items()
        }
        self._makers: dict[int, tuple[object, Maker]] = {}
        # The ids of the things whose makers are being made, outermost first; and of all that lead to a cycle.
        self._open: dict[int, None] = {}
        self._cyclic: set[int] = set()
        # The cells whose elements leave as part of a copy.
        self._copied: set[Cell] = set()
        # The lineage of the objects that leave; and by serial, the reads of the caller's own in it.
        self._leaving: set[int] = set()
        self._originals: dict[int, int] = {}
        # The positions of the outputs that become Tensors.
        self.boxed: list[int] = []
        # What to do if a cell may overlap another that leaves too. By default a run that finds so refuses.
        self.on_overlap: dict[Cell, Callable[[], None]] = {}

    def output(self, operand: Operand) -> int:
        """Make `operand` a new result of the program. Returns its position."""
        self._body.results.append(operand)
        return len(self._body.results) - 1

    def maker(self, thing: object) -> Maker:
        """A function that builds, from a run, what `thing` stands for."""
        key, makers = id(thing), self._makers
        if key in self._open:
            self._cyclic.update(self._open)
            return lambda run: makers[key][1](run)
        if key not in makers:
            self._open[key] = None
            try:
                make = self._new_maker(thing)
                if key in self._cyclic and not isinstance(thing, tuple):
                    make = self._in_cycle(thing)
            finally:
                del self._open[key]
            makers[key] = thing, Once(self._shared(thing, make) if is_mutable(thing) else make)
        return makers[key][1]

    def _in_cycle(self, thing: object) -> Maker:
        kind, parts = kind_of(thing), thing.attributes if type(thing) is Instance else items_of(thing) or {}
        is_object = type(thing) is Instance and thing.read is None and ITEMS not in parts
        is_ordinary = type(thing) in (list, dict) or (is_object and not for_class(EXPORTS, kind))
        if not is_ordinary or is_numbered(kind) or any(map(_is_stand_in, parts)):
            cause = f"a {kind.__name__} that leads to a cycle of references cannot leave a compiled function"
            raise CompileError(cause, "Link the objects outside.")
        return InCycle(kind, {key: self.maker(part) for key, part in parts.items()})

    def note_leaving(self, holder: object, kinds: set[type]) -> None:
        """Take in an object, or the arena of some, with these classes. It may be one that the caller has."""
        sources = lineage(holder)
        originals = sources & self._origins.keys() - {id(holder)}
        if originals or not sources.isdisjoint(self._leaving):
            require_serials(kinds)
        self._leaving |= sources
        self._originals.update({serial_of(key): self._origins[key] for key in originals})

    def with_originals(self, make: Maker) -> Maker:
        """`make`, after the caller's own objects have taken their serials."""
        originals = self._originals

        def made(run: Run) -> object:
            for serial, read in originals.items():
                run.first_with(serial, run.reads[read])
            return make(run)

        return made if current_trace().hints.numbered else make

    def _shared(self, thing: object, make: Maker) -> Maker:
        holder, kind = contents_of(thing), kind_of(thing)
        self.note_leaving(holder, {kind})
        if not is_numbered(kind):
            return make
        serial = self._scalar(serial_of(id(holder)))
        return self.with_originals(lambda run: run.first_with(serial(run), make(run)))

    def copier(self, array: Array) -> Maker:
        """For an array that its maker will copy, so that no other result or input may share its memory."""
        if any(cell in self._bases or cell in self._copied for cell in (array.cell, *array.cell.links)):
            raise _lost_sharing()
        self._copied.add(array.cell)
        return self._scalar(array.view.read(self._read(array.cell)))

    def _new_maker(self, thing: Any) -> Maker:
        if isinstance(thing, Array):
            return self._array(thing if thing.may_be_input is None else _out_of_container(thing))
        if isinstance(thing, Boxed):
            return self._boxed(thing)
        if isinstance(thing, Choice):
            chosen, cases = (
                self._scalar(thing.tag),
                {tag: self.maker(case) for tag, case in thing.cases().items()},
            )
            return lambda run: cases[chosen(run)](run)
        if isinstance(thing, Scalar):
            value, tag = self._scalar(thing.read()), self._scalar(thing.tag)
            return (lambda run: cast.run(value(run), to=SCALAR_TYPES[tag(run)])) if thing.is_mixed else value
        read = self._origins.get(id(thing.attributes if isinstance(thing, Instance) else thing))
        if (read := thing.read if isinstance(thing, Function) else read) is not None:
            return Picked("reads", read)
        if (kind := thing if isinstance(thing, type) else kind_of(thing)) in LOCAL_CLASSES:
            cause = f"the class {kind.__name__} is defined in a compiled function, so it cannot leave one"
            raise CompileError(cause, "Define it outside.")
        is_instance = isinstance(thing, Instance) and not isinstance(thing, TracedContainer)
        if not (is_instance or hasattr(type(thing), "export")) and (
            export := for_class(EXPORTS, type(thing))
        ):
            return export(thing, self)
        if is_instance:
            export = for_class(EXPORTS, thing.kind)
            return export(thing, self) if export else self._instance(thing)
        if type(thing) in (dict, list) and len(thing) > _FEW and _holds_only_constants(thing):
            table = thing.copy()
            return lambda run: table.copy()
        if type(thing) in (dict, set, frozenset) and any(map(_is_stand_in, thing)):
            members = self.maker(tuple(thing.items() if type(thing) is dict else thing))
            return lambda run: type(thing)(members(run))
        if (items := items_of(thing)) is not None:
            return Container(type(thing), {key: self.maker(item) for key, item in items.items()})
        if type(thing) is defaultdict:
            parts = self.maker((thing.default_factory, dict(thing)))
            return lambda run: defaultdict(*parts(run))
        if isinstance(thing, slice):
            bounds = self.maker((thing.start, thing.stop, thing.step))
            return lambda run: slice(*bounds(run))
        if hasattr(type(thing), "export"):
            exported: Maker = thing.export(self)
            return exported
        if isinstance(thing, (Function, Rule)) or not (
            is_literal(thing) or type(thing) in BY_VALUE or is_constant(thing)
        ):
            raise CompileError(
                f"a {type(thing).__name__.lower()} cannot leave a compiled function",
                "Return arrays and numbers, or containers and objects that hold them.",
            )
        if type(thing) is set:
            return lambda run: copy.copy(thing)
        return Fixed(None if thing is Absent.UNSET else thing)

    def _scalar(self, operand: Operand) -> Maker:
        if not isinstance(operand, Value):
            return Fixed(operand)
        if operand not in self._positions:
            self._positions[operand] = self.output(operand)
        return Picked("outputs", self._positions[operand])

    def _instance(self, instance: Instance) -> Maker:
        kind: Any = instance.kind
        read, makers = instance.read, {name: self.maker(value) for name, value in instance.attributes.items()}

        def make(run: Run) -> object:
            items = [makers[ITEMS](run)] if ITEMS in makers else []
            result = blank(kind, *items) if read is None else copy.copy(run.reads[read])
            for name, make_attribute in makers.items():
                store(result, name, make_attribute(run))
            return result

        return make

    def _view(self, view: View) -> Callable[[Run], View]:
        numbers = {value: self._scalar(value) for value in view.values()}
        return lambda run: view.mapped(lambda value: numbers[value](run)) if numbers else view

    def _array(self, array: Array) -> Maker:
        if array.writable is None and current_trace().has_copies:
            raise CompileError("an item that data has picked cannot be returned", "Return a copy of it.")
        base = self._base(array.cell, is_boxed=False)
        is_input = isinstance(base, Picked) and base.source == "inputs"
        if array.is_whole and (is_input or array.writable is not False):
            return base
        view, part, writable = self._view(array.view), array.view.part, array.writable

        def make(run: Run) -> object:
            result = base(run)
            for window in view(run).stages:
                result = window.view_of(result)
            result = getattr(result, part) if part else result
            result.flags.writeable &= writable is not False
            return result

        return make

    def _boxed(self, boxed: Boxed) -> Maker:
        if boxed.detached_from is not None and not boxed.handle.cell.is_written:
            original = self._boxed(boxed.detached_from)
            return lambda run: original(run).detach()
        array, box = boxed.handle, type(boxed).box
        base, writable = self._base(array.cell, is_boxed=True), array.writable
        view = None if array.is_whole else self._view(array.view)
        return lambda run: box(Array(base(run), view and view(run), writable=writable is not False))

    def _base(self, cell: Cell, *, is_boxed: bool) -> Maker:
        """The memory of a cell. Results that share a cell share it, as do results and inputs."""
        if cell in self._copied:
            raise _lost_sharing()
        if cell not in self._bases:
            candidates = self._candidates(cell, is_boxed=is_boxed)
            neighbours = self._neighbours(cell) if is_boxed else []
            position, order = self.output(self._read(cell)), _unusual_order(cell)
            self.boxed += [position] * is_boxed
            strides = functools.lru_cache(maxsize=1)(functools.partial(layout.dense, order=order))

            def make(run: Run) -> object:
                for is_same, other in candidates:
                    if is_same(run):
                        return other(run)
                array = np.asarray(run.outputs[position])
                if run.output_cell and is_boxed:
                    made: Any = run.output_cell(position, strides(array.shape))
                    for overlaps, other in neighbours:
                        if overlaps(run):
                            made.may_overlap(other(run))
                    return made
                return (
                    np.ascontiguousarray(array.transpose(order)).transpose(np.argsort(order))
                    if order
                    else array
                )

            is_plain = cell.type.shape and not (candidates or is_boxed or order)
            self._bases[cell] = Picked("outputs", position) if is_plain else Once(make)
        return self._bases[cell]

    def _candidates(self, cell: Cell, *, is_boxed: bool) -> list[tuple[Maker, Maker]]:
        """The other memory that a cell may turn out to be, each after the condition for it."""
        related = cell.links if is_boxed else cell.peers
        links = {other: link for other, link in related.items() if other in self._bases}
        # Tensors that may overlap are told so after the run instead.
        for other, link in [] if is_boxed else links.items():
            for one in (cell, other):
                if link.overlaps is not False and one in self.on_overlap:
                    self.on_overlap[one]()
            refuse_overlap(link)
        candidates = [(self._scalar(link.same), self._bases[other]) for other, link in links.items()]
        for base, view, holds in [] if is_boxed else cell.anchors:
            candidates.append((self._scalar(holds), self._array(Array(base, view))))
        return candidates

    def _neighbours(self, cell: Cell) -> list[tuple[Maker, Maker]]:
        """The Tensors that it may share part of its memory with, each after the condition for it."""
        links = [(other, link) for other, link in cell.links.items() if other in self._bases]
        return [(self._scalar(link.overlaps), self._bases[other]) for other, link in links]


def _holds_only_constants(table: Any) -> bool:
    """Quickly, since a table is taken apart again for each operation that may fail."""
    items = [*table, *table.values()] if type(table) is dict else table
    inner = chain.from_iterable(x for x in items if type(x) is tuple)
    return {*map(type, items)} - {tuple} <= _CONSTANTS and {*map(type, inner)} <= _CONSTANTS


def _is_stand_in(key: object) -> bool:
    if isinstance(key, (tuple, frozenset)):
        return any(map(_is_stand_in, key))
    return isinstance(key, (Address, Instance, Function)) or holds_handles(key)


def _lost_sharing() -> CompileError:
    cause = "a structured array that shares memory with an input or another result cannot be returned"
    return CompileError(cause, "Return a copy.")


def _out_of_container(item: Array) -> Array:
    """A copy, which need not be taken for the inputs that the other items are."""
    copied = Array.new(item.read())
    for cell, link in {**item.cell.links, item.cell: Link(overlaps=True)}.items():
        copied.cell.link(cell, Link(overlaps=item.may_be_input if cell.is_input else logical_or(*link)))
    return copied


def refuse_overlap(link: Link) -> None:
    cause = "a result may share part of its memory with an input or another result. Return a copy."
    check(logical_not(link.overlaps), error=CompileError(cause))


def _unusual_order(cell: Cell) -> list[int] | None:
    """The order in which NumPy would hold the axes in memory, unless it is C's."""
    shape = cell.type.shape
    if cell.strides is None or layout.is_contiguous(shape, cell.strides):
        return None
    order = layout.memory_order(shape, cell.strides)
    return [axis for axis in range(len(shape)) if axis not in order] + order
