"""Making dicts, and the methods, operators and views of one whose keys only a run knows."""

from __future__ import annotations

import functools
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

from ssagraph.ir import Operand
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import TracedSequence, wrap
from ssagraph.trace.containers.growing import iterate
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.containers.promotion import as_growing, before_resize, varies
from ssagraph.trace.containers.tables import Table
from ssagraph.trace.flow.branches import choose, logical_and, logical_not
from ssagraph.trace.flow.iteration import Indexed, can_push
from ssagraph.trace.language import operators
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.comprehensions import Reducible, fold
from ssagraph.trace.language.mutation import fresh, prepare_change
from ssagraph.trace.language.patterns import is_in
from ssagraph.trace.objects.typing import BoolLike
from ssagraph.trace.rules import OBJECTS, implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import integer

from ..containers import Method, attach_operators, for_each, is_traced, length_of, send
from .ordering import are_equal

_NO_DEFAULT: object = object()


class View(Indexed, TracedSequence):
    """What `keys`, `values` or `items` gives."""

    def __init__(self, part: str, table: Table) -> None:
        self.part, self.table = part, table
        self.kind = type(getattr(table.kind(), part)())

    @property
    def length(self) -> Operand:
        return self.table.length

    def take(self) -> Indexed:
        table = self.table
        reads = {"keys": table.key_at, "values": table.value_at}
        return table.entries(reads.get(self.part, lambda entry: (table.key_at(entry), table.value_at(entry))))

    def __iter__(self) -> Iterator[object]:
        return iterate(self)

    def contains(self, item: object) -> object:
        return self.table.contains(item) if self.part == "keys" else is_in(item, self.take())

    def give_up(self, operation: str = "this use of its keys, values or items") -> NoReturn:
        self.table.give_up(operation)

    def export(self, _: object) -> NoReturn:
        self.give_up()

    def as_array(self, *, has_dtype: bool = False) -> NoReturn:
        self.give_up()

    as_index = as_array


class _ListOrNothing(Indexed, TracedSequence):
    """What `table.get(key, ())` gives if the values are lists or sets. It can be measured and looped over."""

    def __init__(self, table: Table, is_found: Operand, entry: Operand) -> None:
        self.give_up, self._is_found = table.give_up, wrap(is_found)
        # Any container of the pool will do where there is none, since it is not read.
        some = choose(self._is_found, lambda: table.value_at(entry).number, lambda: 0)
        self._items: GrowingList = table.stores["values"].arena.follow(table.value_template, some)

    @property
    def kind(self) -> NoReturn:  # type: ignore[override]
        self.give_up("this use of what `.get(key, ())` gives")

    @property
    def length(self) -> Operand:
        return integer(choose(self._is_found, lambda: wrap(self._items.length), lambda: 0))

    def take(self) -> Indexed:
        return self._items.watched(self.length, self._items.item, lambda: self.length)

    def as_array(self, *_: object, **__: object) -> NoReturn:
        self.give_up("this use of what `.get(key, ())` gives")

    as_index = export = as_array


def is_mapping(x: object) -> bool:
    return issubclass(x.kind if isinstance(x, Table) else type(x), Mapping)


def for_each_item(mapping: object, action: Callable[[Any, Any], object]) -> None:
    for_each(send(mapping, "items"), lambda pair: action(*pair))


def has_run_time_keys(source: Any, key_of: Callable[[Any], object] = lambda item: item) -> bool:
    """Whether Python's own code could not go through it, and hash the key of each item."""
    if type(source) in (list, tuple):
        return any(varies(key_of(item)) for item in source)
    return isinstance(source, Reducible) or is_traced(source) or can_push(source)


@implements(dict.update, OrderedDict.update, takes_mixed=True)
def update(table: Any, source: Any = (), /, **named: object) -> None:
    def put(pair: Any) -> None:
        if len(pair := tuple(pair)) != 2:
            raise ValueError(f"dictionary update sequence element has length {len(pair)}; 2 is required")
        operators.setitem(table, *pair)

    if isinstance(source, Table) and is_mapping(source):
        source = View("items", source)
    if has_run_time_keys(source, lambda pair: pair[:1] if type(pair) in (list, tuple) else None):
        for_each(source, put)
        source = ()
    items = dict(source, **named)
    if isinstance(table, Table):
        for pair in items.items():
            table.put(*pair)
        return
    if not items.keys() <= table.keys():
        before_resize(table)
    prepare_change(table)
    (OrderedDict if isinstance(table, OrderedDict) else dict).update(table, items)


def _made(empty: Any, /, *args: object, **named: object) -> object:
    if len(args) > 1:
        raise TypeError(f"dict expected at most 1 argument, got {len(args)}")
    made = as_growing(empty) if args and isinstance(args[0], Table) else fresh(empty)
    update(made, *args, **named)
    if isinstance(made, Table) and args and isinstance(args[0], Table) and not named:
        made.note_copy_of(args[0])
    return made


for _kind in (dict, OrderedDict):
    implements(_kind, takes_mixed=True)(
        functools.partial(lambda kind, /, *a, **k: _made(kind(), *a, **k), _kind)
    )
implements(defaultdict, takes_mixed=True)(
    lambda factory=None, /, *a, **k: _made(defaultdict(factory), *a, **k)
)


def _register_from_keys(kind: Any) -> None:
    @implements(kind.fromkeys, takes_mixed=True)
    def from_keys(iterable: Any, value: object = None) -> object:
        made = fresh(kind())
        if isinstance(made, Table) or has_run_time_keys(iterable):
            for_each(iterable, lambda key: operators.setitem(made, key, value))
        else:
            made.update(dict.fromkeys(iterable, value))
        return made


_register_from_keys(dict)
_register_from_keys(OrderedDict)


def copy(table: Table) -> Any:
    return _made(defaultdict(_factory(table)) if table.kind is defaultdict else table.kind(), table)


def _factory(table: Table) -> Any:
    if not table.storage.factories:
        table.give_up("reading a defaultdict inside another container, ahead of the line that makes it,")
    return table.storage.factories[0]


def _getitem(table: Table, key: object) -> object:
    if table.kind is Counter:
        return _get(table, key, 0)
    if table.kind is defaultdict and (factory := _factory(table)) is not None:
        return table.value_at(table.entry_or_new(key, lambda: call(factory)))
    return table.value_at(table.entry_of(key))


def _get(table: Table, key: object, default: object = None, /) -> object:
    is_found, entry = table.find(key)
    if type(default) is tuple and not default and getattr(table.value_template, "kind", None) is list:
        return _ListOrNothing(table, is_found, entry)
    return choose(wrap(is_found), lambda: table.value_at(entry), lambda: default)


def _take_out(table: Table, entry: Operand) -> object:
    value = table.value_at(entry, is_leaving=True)
    table.remove(entry)
    return value


def _pop(table: Table, key: object, default: object = _NO_DEFAULT, /) -> object:
    if default is _NO_DEFAULT:
        return _take_out(table, table.entry_of(key))
    is_found, entry = table.find(key)
    return choose(wrap(is_found), lambda: _take_out(table, entry), lambda: default)


def _delete(table: Table, key: object, /) -> None:
    is_found, entry = table.find(key) if table.kind is Counter else (True, table.entry_of(key))
    choose(wrap(is_found), lambda: table.remove(entry), lambda: None)


def _pop_item(table: Table, last: BoolLike = True) -> object:
    ensure(sizes.is_at_most(1, table.length), KeyError, "popitem(): dictionary is empty")
    position = sizes.minus(table.length, 1) if known(last, "`last`") else 0
    entry = table.entries(lambda entry: entry).item(position)
    return table.key_at(entry), _take_out(table, entry)


def _move_to_end(table: Table, key: object, last: BoolLike = True) -> None:
    if not known(last, "`last`"):
        table.give_up("moving a key to the front")
    entry = table.entry_of(key)
    table.put(table.key_at(entry), _take_out(table, entry))


def _equal(table: Table, other: object) -> object:
    if not is_mapping(other) or Counter in (table.kind, getattr(other, "kind", type(other))):
        table.give_up("this comparison")
    if table.kind is OrderedDict and getattr(other, "kind", type(other)) is OrderedDict:
        table.give_up("comparing the order of two")

    def step(_: object, pair: tuple[object, object]) -> object:
        is_found, entry = table.find(pair[0])
        return logical_and(wrap(is_found), lambda: are_equal(table.value_at(entry), pair[1]))

    has_length = wrap(sizes.is_equal(table.length, length_of(other)))
    return logical_and(has_length, lambda: fold(step, send(other, "items"), True, until=logical_not))


def _merged(first: Any, second: object) -> object:
    table = first if isinstance(first, Table) else second
    assert isinstance(table, Table)
    if not (is_mapping(first) and is_mapping(second)) or (table is second and table.kind is not type(first)):
        table.give_up("`|` with an object of another kind")
    return _merged_into(copy(table) if table is first else _made(type(first)(), first), second)


def _merged_into(table: object, other: object) -> object:
    update(table, other)
    return table


METHODS: dict[str, Method] = {
    **{part: functools.partial(View, part) for part in ("keys", "values", "items")},
    "clear": Table.clear,
    "copy": copy,
    "get": _get,
    "move_to_end": _move_to_end,
    "pop": _pop,
    "popitem": _pop_item,
    "setdefault": lambda table, key, default=None: table.value_at(table.put(key, default, replaces=False)),
    "update": update,
    "__delitem__": _delete,
    "__getitem__": _getitem,
}
OPERATORS: dict[str, Method] = {
    "eq": _equal,
    "ne": lambda table, other: logical_not(_equal(table, other)),
    "getitem": _getitem,
    "setitem": Table.put,
    "or": _merged,
    "ror": lambda table, other: _merged(other, table),
    "ior": _merged_into,
}

_UNSUPPORTED = "getitem setitem eq ne lt le gt ge add radd mul rmul"
attach_operators(_ListOrNothing, dict.fromkeys(_UNSUPPORTED.split(), _ListOrNothing.as_array))
OBJECTS[_ListOrNothing] = _ListOrNothing.as_array
OBJECTS[View] = lambda view, _: view.give_up()
