"""Carries variables across a point where paths meet: takes them apart into operands, and rebuilds them."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import TypeAlias, TypeVar

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Size, Type, Value, type_of
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import zeros
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import NO_LABEL, SCALAR_TYPES, Array, Choice, Handle, Scalar, Variant, wrap
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import (
    Absent,
    ArrayForm,
    ChoiceForm,
    Container,
    Fixed,
    Form,
    Mismatch,
    ScalarForm,
    TextForm,
    VariantForm,
    as_choice,
    as_variant,
    join,
)
from ssagraph.trace.values.parts import carried_parts, contents_of, is_mutable, rebuild
from ssagraph.trace.values.text import as_bytes, from_bytes

from .aliases import Aliases
from .borrowing import Lenders, Path, borrow
from .ownership import Ownership
from .serials import is_numbered, note_copy, serial_of

State: TypeAlias = Mapping[Hashable, object]
Leaf: TypeAlias = ScalarForm | ArrayForm | TextForm
Part: TypeAlias = tuple[Path, Leaf | Container, object]
T = TypeVar("T")
# Forbids changes to a container that a junction has taken apart or put together.
Freeze: TypeAlias = Callable[[object], None]
_INTEGER = ScalarForm(frozenset([INT]), maybe_unbound=False)


class Junction:
    """Each array that differs between the paths gets a new cell, linked to every cell that it may be."""

    def __init__(
        self,
        forms: Mapping[Hashable, Form],
        freeze: Freeze | None = None,
        owners: set[Path] | None = None,
        otherwise: Callable[[CompileError], object] = lambda _: None,
    ) -> None:
        """A loop gives `owners`: the arrays that are known not to borrow, to which more are added.

        With `freeze`, no container that crosses it may change. Without, `relate` finds those that may, and
        `otherwise` is called if another does.
        """
        self._freeze = freeze
        # With `freeze`, for each container: a link in the lineage from all that go in to all that come out.
        self._passages: defaultdict[Path, object] = defaultdict(object)
        self.ownership = Ownership(otherwise)
        self.forms = dict(forms)
        self.aliases = Aliases()
        self._is_loop = owners is not None
        self._lenders = Lenders(set() if owners is None else owners)

    def widen(self, state: State, *, may_mix_signs: bool = True) -> bool:
        """Make room for one more path. Returns whether anything had to change."""
        before = dict(self.forms)
        keeps_identity = (lambda _: False) if self._freeze else self.ownership.keeps_identity
        for name, form in before.items():
            try:
                self.forms[name] = join(
                    form, Fixed(state[name]), may_mix_signs=may_mix_signs, keeps_identity=keeps_identity
                )
            except Mismatch as mismatch:
                # Copies of picked items are better met by peeling the iteration that still has the items.
                if mismatch.is_of_objects and not self._freeze and not current_trace().has_copies:
                    current_trace().keep_identities()
                mismatch.holder = name
                raise
        return not all(_equal(before[name], form) for name, form in self.forms.items())

    def relate(self, state: State) -> bool:
        """Note what the arrays on one path may share. Returns whether any of it is news."""
        containers = {
            path: contents_of(x) for path, form, x in self._parts(state) if _is_taken_apart(form, x)
        }
        arrays = self.arrays(state)
        return self.ownership.note(containers) | self.aliases.note(arrays) | self._lenders.note(arrays)

    def find_owners(self, first: State, last: State) -> None:
        """From the states at the start of a loop and after its body."""
        self._lenders.note_iteration(self.arrays(first), self.arrays(last))

    def flatten(self, state: State) -> list[Operand]:
        """The operands that stand for `state`: alike in number and type on every path."""
        operands = []
        for _, form, thing in self._leaves(state):
            if form.maybe_unbound:
                operands.append(thing.bound if isinstance(thing, Handle) else thing is not Absent.UNBOUND)
            operands += _flatten(form, _assuming_bound(thing))
        return operands + self.aliases.flatten(self.arrays(state))

    def shapes(self) -> list[Sequence[Size | None]]:
        """The shape of each of those operands, with None for a size that varies."""
        shapes: list[Sequence[Size | None]] = []
        for _, form, _ in self._leaves(dict.fromkeys(self.forms, Absent.UNSET)):
            own = [()] * min(len(form.types), 2) if isinstance(form, ScalarForm) else [form.shape]
            shapes += [()] * form.maybe_unbound + own
        return shapes + [()] * self.aliases.count

    def rebuild(self, operands: Sequence[Operand]) -> dict[Hashable, object]:
        remaining = iter(operands)
        cells: dict[Path, Cell] = {}

        def make(form: Form, path: Path) -> object:
            if isinstance(form, Fixed):
                return form.thing
            if isinstance(form, ChoiceForm):
                tag, value = next(remaining), make(form.value, (*path, 0))
                if not isinstance(tag, Value) and form.labels.get(tag) is NO_LABEL:
                    return Absent.UNBOUND
                choice = Choice(tag, form.labels, *[value] * form.has_value)
                return choice if isinstance(tag, Value) else choice.cases().get(tag, Absent.UNSET)
            if isinstance(form, VariantForm):
                tag, cases = next(remaining), {k: make(case, (*path, k)) for k, case in form.cases.items()}
                return Variant(tag, cases) if isinstance(tag, Value) else cases.get(tag, Absent.UNSET)
            if isinstance(form, Container):
                serial = next(remaining) if is_numbered(form.kind) else None
                container = rebuild(form.kind, {key: make(item, (*path, key)) for key, item in form.items})
                if is_mutable(container):
                    self._adopt(path, contents_of(container), serial)
                return container
            if isinstance(form, TextForm):
                return from_bytes(next(remaining), form.sites)
            bound = next(remaining) if form.maybe_unbound else True
            thing = _rebuild(form, remaining)
            if isinstance(thing, Array):
                cells[path] = thing.cell
            if bound is not True:
                thing = thing if isinstance(thing, Handle) else Scalar(thing)
                thing.bound = bound
            return thing

        state = {name: make(form, (name,)) for name, form in self.forms.items()}
        for path, anchors in self.aliases.rebuild(cells, remaining).items():
            if self.aliases.are_followed(path, lenders := self._lenders.of(path)):
                sources = [anchor for anchor in anchors if anchor.base in lenders]
                borrow(cells[path], sources, is_carried=self._is_loop)
        return state

    def alias_candidates(self) -> dict[Cell, list[int]]:
        """For each older cell: the places among the operands of the conditions that a new cell is it."""
        return self.aliases.alias_candidates(len(self.shapes()) - self.aliases.count)

    def _adopt(self, path: Path, holder: object, serial: Operand) -> None:
        if self._freeze:
            self._freeze(holder)
            note_copy(holder, [id(self._passages[path])], serial)
        else:
            self.ownership.adopt(path, holder, serial)

    def _leaves(self, state: State) -> Iterator[tuple[Path, Leaf, object]]:
        for path, form, thing in self._parts(state):
            if not isinstance(form, Container):
                yield path, form, thing
            elif self._freeze and is_mutable(thing):
                self._freeze(contents_of(thing))
                note_copy(self._passages[path], [id(contents_of(thing))])

    def _parts(self, state: State) -> Iterator[Part]:
        for name, form in self.forms.items():
            yield from _parts((name,), form, state[name])

    def arrays(self, state: State) -> dict[Path, Array]:
        """Those that cross it in cells of their own."""
        return {path: _assuming_bound(x) for path, _, x in self._leaves(state) if isinstance(x, Array)}


def _is_taken_apart(form: Form, thing: object) -> bool:
    return isinstance(form, Container) and is_mutable(thing)


def _parts(path: Path, form: Form, thing: object) -> Iterator[Part]:
    if isinstance(form, Container):
        items = carried_parts(thing)
        yield path, form, thing
        if is_numbered(form.kind):
            yield (*path, serial_of), _INTEGER, wrap(serial_of(id(contents_of(thing))))
        for key, item in form.items:
            yield from _parts((*path, key), item, thing if items is None else items[key])
    elif isinstance(form, ChoiceForm):
        tag, value = as_choice(thing, form.labels.values())
        yield (*path, "tag"), _INTEGER, wrap(tag)
        yield from _parts((*path, 0), form.value, value)
    elif isinstance(form, VariantForm):
        tag, cases = as_variant(thing)
        yield (*path, "tag"), _INTEGER, wrap(tag)
        for key, case in form.cases.items():
            absent = thing if isinstance(thing, Absent) else Absent.UNSET
            yield from _parts((*path, key), case, cases.get(key, absent))
    elif not isinstance(form, Fixed):
        yield path, form, thing


def _assuming_bound(thing: T) -> T:
    """Passing a variable on is no read of it."""
    if isinstance(thing, Handle) and thing.bound is not True:
        thing = copy.copy(thing)
        thing.bound = True
    return thing


def _flatten(form: Leaf, thing: object) -> list[Operand]:
    if isinstance(form, TextForm):
        return [as_bytes(thing)]
    if isinstance(form, ArrayForm):
        filler = Type(form.dtype, tuple(size or 0 for size in form.shape))
        return [thing.read() if isinstance(thing, Array) else zeros(filler)]
    if isinstance(thing, Absent):
        thing = min(form.types, key=SCALAR_TYPES.index).scalar(0)
    scalar = thing if isinstance(thing, Scalar) else Scalar(thing)
    return [form.stored(scalar), scalar.tag][: len(form.types)]


def _rebuild(form: ScalarForm | ArrayForm, operands: Iterator[Operand]) -> Numeric:
    operand = next(operands)
    if isinstance(form, ArrayForm):
        array = Array.new(operand, "C" if form.is_contiguous else None)
        array.writable = form.writable
        return array
    tag = next(operands) if len(form.types) > 1 else SCALAR_TYPES.index(type_of(operand))
    if isinstance(tag, Value):
        return Scalar(operand, form.types, tag)
    return wrap(cast(operand, to=SCALAR_TYPES[tag]))


def _equal(a: Form, b: Form) -> bool:
    if isinstance(a, Fixed) and isinstance(b, Fixed):
        return a.thing is b.thing
    if isinstance(a, Container) and isinstance(b, Container):
        return all(_equal(x, y) for (_, x), (_, y) in zip(a.items, b.items, strict=True))
    if isinstance(a, ChoiceForm) and isinstance(b, ChoiceForm):
        return a.labels.keys() == b.labels.keys() and _equal(a.value, b.value)
    if isinstance(a, VariantForm) and isinstance(b, VariantForm):
        return a.cases.keys() == b.cases.keys() and all(_equal(x, b.cases[k]) for k, x in a.cases.items())
    return a == b
