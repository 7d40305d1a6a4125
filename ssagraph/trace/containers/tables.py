"""Dicts and sets whose keys only a run knows.

Entries are numbered in the order in which they came, which is the order of a dict. `hashing.py` finds the
number for a key. A removed entry stays in its place, marked, until the slots are next rebuilt.

The order of a set depends on how CPython lays out its own table. Where that order can be seen, a run gets it
from a real set, to which it repeats the additions and removals.
"""

from __future__ import annotations

import functools
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from types import FunctionType
from typing import Any, NamedTuple, NoReturn, Self, TypeGuard

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Scope, Type, current_builder, same, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.foreign import call_foreign
from ssagraph.ops.gathering import POSITION
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import broadcast
from ssagraph.ops.slicing import slice_
from ssagraph.trace.arrays.handles import Choice, wrap
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.flow.failures import Unreachable
from ssagraph.trace.flow.iteration import Indexed
from ssagraph.trace.state.context import Retry
from ssagraph.trace.values.indexing import true_positions
from ssagraph.trace.values.operands import integer

from . import hashing
from .decoding import POPPED, decoder, replayed
from .growing import CLASSES, Growing, Storage
from .plans import Plan, Trait
from .stores import Store
from .templates import INTS, Numbers, Options, Record, join, leaves, nodes, parts_of, template_of

KINDS = (dict, OrderedDict, Counter, defaultdict, set)
_FIRST_SIZE = 8
# In the store of removals, an entry that is still there. Any other has how many had come when it left.
PRESENT = -1
# The positions in the tally: how many entries are there, and how many have ever come.
_COUNT, _ADDED = 0, 1


class _Lookup(NamedTuple):
    """What a search found. It holds within `scope`, for as long as the table has these versions."""

    words: hashing.Words
    slot: Operand
    entry: Operand
    is_found: Operand
    scope: Scope
    versions: list[object]


class Table(Growing):
    STORES = ("keys", "values", "slots", "removals", "tally")

    def __init__(self, storage: Storage, number: object = None) -> None:
        super().__init__(storage, number)
        self._keys, self._values, self._slots, self._removals, self._tally = self.stores.values()
        self._shrinks = Trait.SHRINKS in self.plan.traits
        # `table[key] += x` searches once.
        self._lookups: list[_Lookup] = []

    @classmethod
    def create(cls, site: Hashable, plan: Plan) -> Self:
        plan.templates.update(slots=INTS)
        table = super().create(site, plan)
        table._slots.fill(0, hashing.empty_slots(_FIRST_SIZE))
        table._tally.append_all([0, 0] * table._shrinks)
        return table

    @property
    def length(self) -> Operand:
        if not self._shrinks or self._keys.arena.template is None:
            return self._keys.length
        return sizes.larger(integer(self._tally.item(_COUNT)), 0)

    @property
    def value_template(self) -> Any:
        return self._values.arena.template

    def load(self, plain: Any) -> None:
        if plain:
            self.lose_order()
            self._admit_keys(plain)
            self._keys.append_all(list(plain))
            self._values.append_all([] if self.kind is set else list(plain.values()))
            self._removals.append_all([PRESENT] * len(plain) * self._shrinks)
            self._count(len(plain), len(plain))
            self._index(max(1 << (2 * len(plain)).bit_length(), _FIRST_SIZE))

    def note_factory(self, factory: object) -> None:
        """The defaultdicts in a pool must all have the same."""
        self.storage.factories[1:] = [factory]
        if _identity(self.storage.factories[0]) != _identity(factory):
            self.give_up("choosing among defaultdicts with different factories")

    def note_copy_of(self, other: Table) -> None:
        """It holds each of the other's values once, and nothing else."""
        if self.number is None:
            self._values.arena.are_distinct = other._values.arena.are_distinct

    def find(self, key: object) -> tuple[Operand, Operand]:
        """Whether it has a key, and if so the number of its entry."""
        lookup = self._look_up(key)
        return lookup.is_found, lookup.entry

    def contains(self, key: object) -> object:
        return wrap(self._look_up(key).is_found)

    def entry_of(self, key: object) -> Operand:
        """Raises KeyError if there is none."""
        lookup = self._look_up(key)
        shown = [cast(word, to=INT) for word in lookup.words if type_of(word).dtype.kind == "i"]
        is_plain = len(shown) == len(lookup.words) and not self._has_labels()
        pattern = "{}" if len(shown) == 1 else f"({', '.join(['{}'] * len(shown))})"
        ensure(lookup.is_found, KeyError, pattern if shown and is_plain else "no such key", *shown * is_plain)
        self._remember(lookup.words, lookup.entry)
        return lookup.entry

    def key_at(self, entry: Operand) -> Any:
        return self._keys.item(entry)

    def value_at(self, entry: Operand, *, is_leaving: bool = False) -> Any:
        return self._values.item(entry, is_leaving=is_leaving)

    def put(self, key: object, *value: object, replaces: bool = True) -> Operand:
        """Give a key its value, which that of a set lacks. Returns the number of the entry."""
        self._admit_keys([key])
        key_parts, lookup = self._keys.arena.take_in(key), self._look_up(key)
        if lookup.is_found is True and value and self._values.holds_at(lookup.entry, *value):
            return lookup.entry
        parts = self._values.arena.take_in(*value) if value else None

        def assign() -> object:
            if parts is not None and replaces:
                self._values.assign(lookup.entry, parts)
            return wrap(lookup.entry)

        entry = integer(
            choose(wrap(lookup.is_found), assign, lambda: self._add(lookup.slot, key_parts, parts))
        )
        return self._remember(lookup.words, entry)

    def entry_or_new(self, key: object, make: Callable[[], object]) -> Operand:
        """The entry for a key, which gets what `make` gives if it has none."""
        lookup = self._look_up(key)
        entry = choose(
            wrap(lookup.is_found), lambda: wrap(lookup.entry), lambda: wrap(self._put_new(key, make))
        )
        return self._remember(lookup.words, integer(entry))

    def remove(self, entry: Operand, *, is_popped: bool = False) -> None:
        self.plan.templates.update(removals=INTS, tally=INTS)
        self.plan.require(Trait.SHRINKS)
        self._removals.assign(entry, [wrap(sizes.plus(self._keys.length, POPPED * is_popped))])
        self._count(-1, 0)

    def pop_member(self) -> object:
        """The member that CPython's `set.pop` takes. There is one."""
        if self.storage.is_outside or self._keys.arena.is_sealed:
            self.give_up("`.pop` of the caller's set")
        self.plan.traits.add(Trait.POPPED)
        if self._keys.arena.template is None:
            raise Unreachable
        entry = cast(slice_(self._ask_python(lambda members: [members.pop()], 1), (0,)), to=INT)
        self.remove(entry, is_popped=True)
        return self.key_at(entry)

    def clear(self) -> None:
        if self.kind is set and self.storage.is_outside:
            self.give_up("clearing the caller's set")
        self.plan.traits.add(Trait.CLEARED)
        self._check_order()
        if self._shrinks:
            self._count(ew.negative(self.length), 0)
        for store in (self._keys, self._values, self._removals):
            store.narrow(0, 0)
        self._slots.fill(0, hashing.empty_slots(_FIRST_SIZE))

    def lose_order(self) -> None:
        """Call before a change to a set that CPython does not make one member at a time."""
        if self.kind is set:
            self.plan.traits.add(Trait.UNORDERED)
            self._check_order()

    def require_order(self) -> None:
        """Call before the order of a set is seen."""
        is_new = Trait.ORDERED not in self.plan.traits
        self.plan.traits.add(Trait.ORDERED)
        self._check_order()
        if is_new and self._shrinks:
            raise Retry  # The removed entries must be kept.

    def entries(self, item: Callable[[Operand], object], *, in_order: bool = True) -> Indexed:
        """What `item` gives for the number of each entry."""
        length, added, order = self.length, self._added(), self._order(in_order=in_order)

        def now() -> Operand:
            name = "Set" if self.kind is set else "dictionary"
            ensure(sizes.is_equal(self.length, length), RuntimeError, f"{name} changed size during iteration")
            cause = f"the keys of a {self.kind.__name__} change in a loop over it. Loop over a list of them."
            ensure(sizes.is_equal(self._added(), added), CompileError, cause)
            return length

        return self.watched(
            length, lambda k: item(k if order is None else cast(slice_(order, (k,)), to=INT)), now
        )

    def take(self) -> Indexed:
        return self.entries(self.key_at)

    def as_array(self, *, has_dtype: bool = False) -> NoReturn:
        self.give_up("making an array of it")

    as_index = as_array

    def _look_up(self, key: object) -> _Lookup:
        keys, scopes, versions = self._keys, list(current_builder().scope.outward()), self._versions()
        if keys.arena.template is None:
            return _Lookup([], 0, hashing.EMPTY, False, scopes[0], versions)
        if _is_value_or_none(key) and not isinstance(keys.arena.template, Options):
            # None is no key, and room for it would keep the keys from being sorted.
            lookup, is_value = self._look_up(key.cases()[0]), ew.equal(key.tag, 0)
            entry = ew.where(is_value, lookup.entry, hashing.EMPTY)
            # With the flag among its words, what is remembered of it is not taken for the value's.
            flagged, is_found = [*lookup.words, is_value], ew.logical_and(is_value, lookup.is_found)
            return lookup._replace(words=flagged, entry=entry, is_found=is_found)
        # A key of another type of number is found as it is, and need not widen those that are stored.
        template = keys.arena.covering(lambda: template_of(key))
        if len(leaves(template)) != len(keys.arena.leaves) or not _is_hashable(template):
            self._admit_keys([key])
        words = hashing.words_of(parts_of(key, template))
        for lookup in reversed(self._lookups):
            is_current = all(a is b for a, b in zip(lookup.versions, versions, strict=True))
            if is_current and lookup.scope in scopes and same(tuple(lookup.words), tuple(words)):
                return lookup
        hashing.refuse_nans(words)

        def matches(entry: Operand) -> Operand:
            is_there = not self._shrinks or sizes.is_equal(integer(self._removals.item(entry)), PRESENT)
            return ew.logical_and(hashing.are_equal(words, self._words_at(entry)), is_there)

        slot, entry = hashing.probe(
            words, self._slots.length, lambda k: integer(self._slots.item(k)), matches
        )
        self._lookups.append(_Lookup(words, slot, entry, sizes.is_at_most(0, entry), scopes[0], versions))
        return self._lookups[-1]

    def _remember(self, words: hashing.Words, entry: Operand) -> Operand:
        self._lookups.append(_Lookup(words, None, entry, True, current_builder().scope, self._versions()))
        return entry

    def _put_new(self, key: object, make: Callable[[], object]) -> Operand:
        absent = self._look_up(key)._replace(is_found=False, scope=current_builder().scope)
        self._lookups.append(absent)
        return self.put(key, make())

    def _add(self, slot: Operand, key: Sequence[object], value: Sequence[object] | None) -> object:
        self._slots.assign(slot, [wrap(self._keys.length)])
        self._keys.append(key)
        if value is not None:
            self._values.append(value)
        if self._shrinks:
            self._removals.append([PRESENT])
            self._count(1, 1)
        is_roomy = sizes.is_at_most(sizes.times(self._keys.length, 2), self._slots.length)
        choose(wrap(is_roomy), lambda: None, self._make_room)
        return wrap(sizes.minus(self._keys.length, 1))

    def _make_room(self) -> None:
        size = self._slots.length
        if self._shrinks and Trait.ORDERED not in self.plan.traits:
            kept = self._order(in_order=False)
            (count,) = type_of(kept).shape
            for store in (self._keys, *[self._values] * (self.kind is not set)):
                store.replace(count, store.contents().gathered(kept))
            self._removals.fill(0, broadcast(np.int64(PRESENT), (count,)))
        is_sparse = sizes.is_at_most(sizes.times(self._keys.length, 4), size)
        self._index(ew.where(is_sparse, size, sizes.times(size, 2)))

    def _index(self, size: Operand) -> None:
        self._slots.fill(0, hashing.slots_for(self._keys.length, size, self._words_at))

    def _words_at(self, entry: Operand) -> hashing.Words:
        return hashing.words_of(self._keys.parts(entry))

    def _count(self, *changes: Operand) -> None:
        for position, change in enumerate(changes if self._shrinks else ()):
            self._tally.assign(position, [wrap(sizes.plus(integer(self._tally.item(position)), change))])

    def _added(self) -> Operand:
        return integer(self._tally.item(_ADDED)) if self._shrinks else 0

    def _versions(self) -> list[object]:
        """A removal changes no length."""
        return [self._keys.version, self._removals.arena.columns.vectors]

    def _admit_keys(self, keys: Iterable[object]) -> None:
        arena = self._keys.arena
        template = arena.covering(lambda: functools.reduce(join, map(template_of, keys)))
        if not _is_hashable(template):
            self.give_up("a key other than real numbers, a few strings, or tuples of those")
        arena.widen(template)

    def _has_labels(self) -> bool:
        return any(isinstance(node, Options) for node in nodes(self._keys.arena.template))

    def _order(self, *, in_order: bool) -> Operand | None:
        """The numbers of the entries, or None if they are simply those from 0 on."""
        if self._keys.arena.template is None:
            return None
        if self.kind is set and in_order and self.storage.is_outside:
            # Its members were read in their order, which holds until it changes.
            self.plan.require(Trait.SEALED)
        elif self.kind is set and in_order and not self._keys.arena.is_sealed:
            return self._ask_python(list, self.length)
        return true_positions(ew.less(self._vector(self._removals), 0))[0] if self._shrinks else None

    def _ask_python(self, select: Callable[[set[Hashable]], list[Hashable]], length: Operand) -> Operand:
        """The entries of the members that `select` takes from a real set with the same history."""
        self.require_order()
        decode, count = decoder(self._keys.arena.template), self._keys.length
        parts = map(stop_gradient, self._keys.contents().values(len(self._keys.arena.leaves), count))

        def order_of_set(removals: Any, *parts: Any) -> object:
            keys = [decode(None, iter(row)) for row in zip(*(part.tolist() for part in parts), strict=True)]
            entries = {key: entry for entry, key in enumerate(keys)}
            members = replayed(set(), keys, [] if removals is None else removals.tolist())
            return np.array([entries[key] for key in select(members)], POSITION)

        removals = self._vector(self._removals) if self._shrinks else None
        return call_foreign(order_of_set, [removals, *parts], [Type(POSITION, (length,))])[0]

    def _check_order(self) -> None:
        if {Trait.ORDERED, Trait.UNORDERED} <= self.plan.traits:
            self.give_up("using, without `sorted`, the order that copying or combining sets leaves")
        if {Trait.POPPED, Trait.CLEARED} <= self.plan.traits:
            self.give_up("using both `.pop` and `.clear`")

    @staticmethod
    def _vector(store: Store) -> Operand:
        return store.contents().values(1, store.length)[0]


CLASSES.update(dict.fromkeys(KINDS, Table))


def _identity(factory: Any) -> object:
    """A lambda is made anew each time, but does the same."""
    if not isinstance(factory, FunctionType):
        return id(factory)
    return factory.__code__, id(factory.__defaults__), list(map(id, factory.__closure__ or ()))


def _is_value_or_none(key: object) -> TypeGuard[Choice]:
    return isinstance(key, Choice) and bool(key.value) and all(x is None for x in key.labels.values())


def _is_hashable(template: Any) -> bool:
    return all(
        isinstance(node, Options)
        or (isinstance(node, Numbers) and node.dtype.kind != "c")
        or (isinstance(node, Record) and issubclass(node.kind, tuple) and bool(node.fields))
        for node in nodes(template)
    )
