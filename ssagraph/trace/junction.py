"""Carries variables across a point where paths meet: takes them apart into operands, and rebuilds them."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, TypeAlias

from ssagraph.ir import INT, Operand, Scope, Size, Type, Value, current_builder, type_of
from ssagraph.ops.elementwise import logical_or
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import zeros

from .cells import Cell, Link
from .context import current_trace
from .forms import (
    Absent,
    ArrayForm,
    Container,
    Fixed,
    Form,
    Mismatch,
    ScalarForm,
    contents_of,
    items_of,
    join,
    rebuild,
)
from .handles import SCALAR_TYPES, Array, Handle, Scalar, wrap

State: TypeAlias = Mapping[Any, Any]
Path: TypeAlias = tuple[Hashable, ...]


class Junction:
    """Each array that differs between the paths gets a new cell, linked to every cell that it may be."""

    def __init__(self, forms: Mapping[Any, Form]) -> None:
        self.forms = dict(forms)
        self._outside: Scope = current_builder().scope
        # An array, another array or an outside cell, and a field of `Link` that may hold between them.
        self._aliases: dict[tuple[Path, Path | Cell, str], None] = {}

    def widen(self, state: State) -> bool:
        """Make room for one more path. Returns whether anything had to change."""
        before = dict(self.forms)
        for name, form in before.items():
            try:
                self.forms[name] = join(form, Fixed(state[name]))
            except Mismatch as mismatch:
                raise Mismatch(f"{name if ' ' in str(name) else f'`{name}`'} is {mismatch}") from None
        return not all(_equal(before[name], form) for name, form in self.forms.items())

    def relate(self, state: State) -> bool:
        """Note what the arrays on one path may share. Returns whether any of it is news."""
        arrays, before = self._arrays(state), len(self._aliases)
        pairs: list[tuple[Path, Path | Cell]] = list(combinations(arrays, 2))
        for path, array in arrays.items():
            cells = [array.cell, *array.cell.links]
            with current_builder().inside(self._outside):
                pairs += [(path, cell) for cell in cells if cell.is_in_scope]
        for path, other in pairs:
            for kind, holds in _link(arrays, path, other)._asdict().items():
                if holds is not False:
                    self._aliases[path, other, kind] = None
        return len(self._aliases) > before

    def flatten(self, state: State) -> list[Operand]:
        """The operands that stand for `state`: alike in number and type on every path."""
        operands = []
        for _, form, thing in self._leaves(state):
            if form.maybe_unbound:
                operands.append(thing.bound if isinstance(thing, Handle) else thing is not Absent.UNBOUND)
            operands += _flatten(form, _assuming_bound(thing))
        arrays = self._arrays(state)
        return operands + [getattr(_link(arrays, path, other), kind) for path, other, kind in self._aliases]

    def shapes(self) -> list[Sequence[Size | None]]:
        """The shape of each of those operands, with None for a size that varies."""
        shapes: list[Sequence[Size | None]] = []
        for _, form, _ in self._leaves(dict.fromkeys(self.forms, Absent.UNSET)):
            own = [form.shape] if isinstance(form, ArrayForm) else [()] * min(len(form.types), 2)
            shapes += [()] * form.maybe_unbound + own
        return shapes + [()] * len(self._aliases)

    def rebuild(self, operands: Sequence[Operand]) -> dict[Any, Any]:
        remaining = iter(operands)
        cells: dict[Path | Cell, Cell] = {}

        def make(form: Form, path: Path) -> Any:
            if isinstance(form, Fixed):
                return form.thing
            if isinstance(form, Container):
                container = rebuild(form.kind, {key: make(item, (*path, key)) for key, item in form.items})
                current_trace().freeze(contents_of(container))
                return container
            bound = next(remaining) if form.maybe_unbound else True
            thing = _rebuild(form, remaining)
            if isinstance(thing, Array):
                cells[path] = thing.cell
            if bound is not True:
                thing = thing if isinstance(thing, Handle) else Scalar(thing)
                thing.bound = bound
            return thing

        state = {name: make(form, (name,)) for name, form in self.forms.items()}
        for path, other, kind in self._aliases:
            partner = other if isinstance(other, Cell) else cells[other]
            known = cells[path].links.get(partner, Link())
            cells[path].link(partner, known._replace(**{kind: next(remaining)}))
        return state

    def _leaves(self, state: State) -> Iterator[tuple[Path, ScalarForm | ArrayForm, Any]]:
        for name, form in self.forms.items():
            yield from _leaves((name,), form, state[name])

    def _arrays(self, state: State) -> dict[Path, Array]:
        return {path: _assuming_bound(x) for path, _, x in self._leaves(state) if isinstance(x, Array)}


def _leaves(path: Path, form: Form, thing: Any) -> Iterator[tuple[Path, ScalarForm | ArrayForm, Any]]:
    if isinstance(form, Container):
        items = items_of(thing)
        if items is not None:
            # The container that stands for this one would miss a later change to it.
            current_trace().freeze(contents_of(thing))
        for key, item in form.items:
            yield from _leaves((*path, key), item, thing if items is None else items[key])
    elif not isinstance(form, Fixed):
        yield path, form, thing


def _assuming_bound(thing: Any) -> Any:
    """Passing a variable on is no read of it."""
    if isinstance(thing, Handle) and thing.bound is not True:
        thing = copy.copy(thing)
        thing.bound = True
    return thing


def _flatten(form: ScalarForm | ArrayForm, thing: Any) -> list[Operand]:
    if isinstance(form, ArrayForm):
        filler = Type(form.dtype, tuple(size or 0 for size in form.shape))
        return [thing.read() if isinstance(thing, Array) else zeros(filler)]
    if isinstance(thing, Absent):
        thing = min(form.types, key=SCALAR_TYPES.index).scalar(0)
    scalar = thing if isinstance(thing, Scalar) else Scalar(thing)
    if type(scalar.stored) is int and form.storage.dtype.kind == "i":
        INT.dtype.type(scalar.stored)  # Raises OverflowError past 64 bits.
    return [cast(scalar.stored, to=form.storage), scalar.tag][: len(form.types)]


def _rebuild(form: ScalarForm | ArrayForm, operands: Iterator[Operand]) -> Any:
    operand = next(operands)
    if isinstance(form, ArrayForm):
        array = Array.new(operand, "C" if form.is_contiguous else None)
        array.writable = form.writable
        return array
    tag = next(operands) if len(form.types) > 1 else SCALAR_TYPES.index(type_of(operand))
    if isinstance(tag, Value):
        return Scalar(operand, form.types, tag)
    return wrap(cast(operand, to=SCALAR_TYPES[tag]))


def _link(arrays: Mapping[Path, Array], path: Path, other: Path | Cell) -> Link:
    a, b = arrays.get(path), Array(other) if isinstance(other, Cell) else arrays.get(other)
    if a is None or b is None:
        return Link()
    link = Link(same=True) if a.cell is b.cell else a.cell.links.get(b.cell, Link())
    if (a.is_whole and b.is_whole) or (a.cell is b.cell and a.view == b.view):
        return link
    return Link(overlaps=logical_or(*link))


def _equal(a: Form, b: Form) -> bool:
    if isinstance(a, Fixed) and isinstance(b, Fixed):
        return a.thing is b.thing
    if isinstance(a, Container) and isinstance(b, Container):
        return all(_equal(x, y) for (_, x), (_, y) in zip(a.items, b.items, strict=True))
    return a == b
