"""What the items of a growing container have in common, and how each is taken apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, TypeAlias

from ssagraph.ir import INT, Type, Value, is_literal, type_of
from ssagraph.trace.arrays.handles import SCALAR_TYPES, Array, Boxed, Choice, Scalar, box_of, unboxed, wrap
from ssagraph.trace.flow.serials import is_numbered, note_copy, serial_of
from ssagraph.trace.objects.containers import TracedContainer
from ssagraph.trace.objects.typing import DType
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import MOST_LABELS, Absent, Mismatch, ScalarForm, TextForm, as_choice
from ssagraph.trace.values.operands import integer, mixes_signs
from ssagraph.trace.values.parts import DICTS, contents_of, items_of, kind_of, rebuild
from ssagraph.trace.values.text import RunTimeText, as_bytes, from_bytes

from .plans import share_pool, site_of

# A list of at most this many items is better off as that many variables.
SHORT = 8


@dataclass(frozen=True)
class Numbers:
    types: frozenset[Type]

    @property
    def form(self) -> ScalarForm:
        return ScalarForm(self.types, maybe_unbound=False)

    @property
    def dtype(self) -> DType:
        return self.form.storage.dtype


@dataclass(frozen=True)
class Arrays:
    dtype: DType
    # None for a size that only a run knows. Unless they are ragged, it is the same for all of them.
    shape: tuple[int | None, ...]
    # Their class, if they are Tensors.
    box: type[Boxed] | None = None
    is_ragged: bool = False


@dataclass(frozen=True)
class Record:
    """Tuples; or short lists, dicts with these names as keys, or objects, none of which changes any more."""

    kind: type
    keys: tuple[Hashable, ...]
    fields: tuple[Template, ...]
    # Where they were made, unless they are tuples.
    sites: frozenset[Hashable] = frozenset()
    # Whether its first part is a serial. See `flow.serials`.
    is_numbered: bool = False


@dataclass(frozen=True)
class Text:
    """Strings that a run formats at these sites. Their one part is an array of bytes."""

    sites: frozenset[Hashable]


@dataclass(frozen=True)
class Options:
    """Constants such as None and strings, or else a value."""

    labels: tuple[object, ...]
    value: Template | None


@dataclass(frozen=True)
class Reference:
    """Containers or objects in the pool of a site. An item is the number of one."""

    kind: type
    site: Hashable


Leaf: TypeAlias = Numbers | Arrays
Template: TypeAlias = Numbers | Arrays | Text | Record | Options | Reference

INTS = Numbers(frozenset([INT]))
_BYTES = Arrays(TextForm.dtype, TextForm.shape, is_ragged=True)


def template_of(item: object) -> Template:
    """Raises `Mismatch` for what no container can hold."""
    if is_literal(item) or isinstance(item, Scalar):
        return _numbers(item.types if isinstance(item, Scalar) else frozenset([type_of(item)]))
    if isinstance(item, (Array, Boxed)):
        dtype, shape, _ = unboxed(item).type
        return Arrays(dtype, tuple(None if isinstance(n, Value) else n for n in shape), box_of(item))
    if isinstance(item, RunTimeText):
        return Text(item.sites)
    if _is_label(item):
        return Options((item,), None)
    if isinstance(item, Choice) and all(map(_is_label, item.labels.values())):
        return Options(tuple(item.labels.values()), template_of(*item.value) if item.value else None)
    if isinstance(item, TracedContainer):
        return _reference(item.storage.kind, [item.storage.site])
    if type(item) in (list, set, defaultdict, *DICTS) and not _is_record(item):
        return _reference(type(item), [site_of(item)])
    items = items_of(item)
    if items is None:
        raise Mismatch
    sites = frozenset([] if isinstance(item, tuple) else [site_of(item)])
    kind = kind_of(item)
    return Record(kind, tuple(items), tuple(map(template_of, items.values())), sites, is_numbered(kind))


def join(a: Template | None, b: Template | None) -> Any:
    """The narrowest template that covers both. Raises `Mismatch` if there is none."""
    match a, b:
        case (None, one) | (one, None):
            return one
        case Options(), Options() if len(labels := tuple(dict.fromkeys(a.labels + b.labels))) <= MOST_LABELS:
            return Options(labels, join(a.value, b.value))
        case Options(), other if not isinstance(other, Options):
            return replace(a, value=join(a.value, other))
        case other, Options() if not isinstance(other, Options):
            return replace(b, value=join(other, b.value))
        case Numbers(), Numbers():
            return _numbers(a.types | b.types)
        case Text(), Text():
            return Text(a.sites | b.sites)
        case Arrays(), Arrays() if (a.dtype, len(a.shape), a.box) == (b.dtype, len(b.shape), b.box):
            shape = tuple(m if m == n else None for m, n in zip(a.shape, b.shape, strict=True))
            return replace(a, shape=shape, is_ragged=a.is_ragged or b.is_ragged or a.shape != b.shape)
        case Record(), Record() if (a.kind, a.keys) == (b.kind, b.keys):
            fields = tuple(map(join, a.fields, b.fields))
            return Record(a.kind, a.keys, fields, a.sites | b.sites, a.is_numbered or b.is_numbered)
        case Record() | Reference(), Record() | Reference() if a.kind is b.kind and _sites(a) and _sites(b):
            return _reference(a.kind, [*_sites(a), *_sites(b)])
    raise Mismatch


def nodes(template: Template | None) -> Iterator[Template]:
    """A template, and all those inside it."""
    if template is not None:
        yield template
        if isinstance(template, (Record, Options)):
            for inner in template.fields if isinstance(template, Record) else [template.value]:
                yield from nodes(inner)


def leaves(template: Template | None) -> list[Leaf]:
    """One for each part of an item. Which option it is, or which container, is an int."""
    return [
        x if isinstance(x, (Numbers, Arrays)) else _BYTES if isinstance(x, Text) else INTS
        for x in nodes(template)
        if not isinstance(x, Record) or x.is_numbered
    ]


def with_arrays(template: Template | None, change: Callable[[Arrays], Arrays]) -> Any:
    match template:
        case Record():
            return replace(template, fields=tuple(with_arrays(inner, change) for inner in template.fields))
        case Options():
            return replace(template, value=with_arrays(template.value, change))
    return change(template) if isinstance(template, Arrays) else template


def parts_of(item: Any, template: Template | None) -> list[Any]:
    """The numbers and arrays of an item that a template covers. None stands for an array that it lacks."""
    if item is Absent.UNSET:
        return [_filler(leaf) for leaf in leaves(template)]
    match template:
        case Record():
            pairs = zip((items_of(item) or {}).values(), template.fields, strict=True)
            serial = [wrap(serial_of(id(contents_of(item))))] if template.is_numbered else []
            return serial + [part for pair in pairs for part in parts_of(*pair)]
        case Text():
            return [Array.new(as_bytes(item))]
        case Options():
            tag, value = as_choice(item)
            return [wrap(tag), *parts_of(value, template.value)]
        case Reference():
            if not isinstance(item, TracedContainer) or item.number is None:
                raise Mismatch
            return [item.number]
    return [unboxed(item)]


def assembled(
    template: Template | None,
    parts: Iterator[Any],
    finish: Callable[[Record | Reference, Any], object] = lambda _, made: made,
) -> object:
    """The inverse of `parts_of`. `finish` gives the item for a number in a pool, or for a new record."""
    match template:
        case Record():
            serial = integer(next(parts)) if template.is_numbered else None
            fields = [assembled(inner, parts, finish) for inner in template.fields]
            record = rebuild(template.kind, dict(zip(template.keys, fields, strict=True)))
            note_copy(contents_of(record), (), serial)
            return finish(template, record)
        case Text():
            return from_bytes(next(parts).read(), template.sites)
        case Options(labels=(label,), value=None):
            next(parts)
            return label
        case Options():
            tag, labels = integer(next(parts)), {current_trace().tag_of(x): x for x in template.labels}
            value = [] if template.value is None else [assembled(template.value, parts, finish)]
            choice = Choice(tag, labels, *value)
            return choice if isinstance(tag, Value) else choice.cases()[tag]
        case Reference():
            return finish(template, next(parts))
    return next(parts)


def inside(item: object) -> Iterator[object]:
    """An item, and all that its records and choices hold."""
    yield item
    for part in item.value if isinstance(item, Choice) else (items_of(item) or {}).values():
        yield from inside(part)


def _numbers(types: frozenset[Type]) -> Numbers:
    if mixes_signs(types):
        raise Mismatch
    return Numbers(types)


def _reference(kind: type, sites: list[Hashable]) -> Reference:
    share_pool(kind, sites)
    return Reference(kind, sites[0])


def _sites(template: Record | Reference) -> list[Hashable]:
    return [template.site] if isinstance(template, Reference) else list(template.sites)


def _is_label(x: object) -> bool:
    return x is None or type(x) is str or (isinstance(x, Enum) and not isinstance(x, (Absent, int, float)))


def _is_record(plain: Any) -> bool:
    """Whether a copy of its items had better stand for it, as long as it does not change."""
    # A serial would count when lists are sorted or stacked.
    is_short = type(plain) is list and len(plain) <= SHORT and not is_numbered(list)
    is_named = type(plain) is dict and all(type(key) is str for key in plain)
    return (is_short or is_named) and bool(plain)


def _filler(leaf: Leaf) -> object:
    return min(leaf.types, key=SCALAR_TYPES.index).scalar(0) if isinstance(leaf, Numbers) else None
