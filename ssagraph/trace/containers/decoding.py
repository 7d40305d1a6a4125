"""Makes Python's own items and sets again from what the vectors hold. The results are for use by a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeAlias

from ssagraph.trace.objects.storage import ITEMS, blank, store
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.parts import rebuild
from ssagraph.trace.values.text import decoded

from .templates import Options, Record, Reference, Template, Text, leaves

# What is added to the moment at which a member left a set, if `pop` took it.
POPPED = 1 << 48
# Makes an item from a run and the next of its parts.
Decoder: TypeAlias = Callable[[Any, Iterator[Any]], Any]


def decoder(
    template: Template | None, pool: Callable[[Reference], Callable[[Any], Any]] | None = None
) -> Decoder:
    """`pool` says how a run makes the containers of a pool, given their numbers."""
    match template:
        case Record(kind, keys):
            fields = [decoder(inner, pool) for inner in template.fields]

            def record(run: object, parts: Iterator[Any]) -> object:
                return _record(
                    kind, {key: field(run, parts) for key, field in zip(keys, fields, strict=True)}
                )

            if template.is_numbered:
                return lambda run, parts: run.first_with(next(parts), record(run, parts))
            return record
        case Text():
            return lambda _, parts: decoded(next(parts))
        case Options():
            labels = {current_trace().tag_of(label): label for label in template.labels}
            value, width = decoder(template.value, pool), len(leaves(template.value))

            def choose(run: object, parts: Iterator[Any]) -> object:
                tag, rest = next(parts), [next(parts) for _ in range(width)]
                return labels[tag] if tag else value(run, iter(rest))

            return choose
        case Reference() if pool:
            make = pool(template)
            return lambda run, parts: make(run)(next(parts))
    return lambda _, parts: next(parts)


def replayed(members: set[Hashable], keys: list[Hashable], removals: list[int]) -> set[Hashable]:
    """A set that holds the first of these keys, after the other additions and the removals in their order."""
    leaving = defaultdict(list)
    for key, moment in zip(keys, removals, strict=False):
        leaving[moment].append(key)
    for moment in range(len(members), len(keys) + 1):
        for key in leaving.get(moment, ()):
            members.remove(key)
        # Where `pop` looks next depends on where it last did. A removal in between makes no difference.
        for _ in leaving.get(moment + POPPED, ()):
            members.pop()
        members.update(keys[moment : moment + 1])
    return members


def _record(kind: type, items: dict[Any, object]) -> object:
    if kind in (list, dict) or (issubclass(kind, tuple) and ITEMS not in items):
        return rebuild(kind, items)
    made = blank(kind, items[ITEMS]) if ITEMS in items else blank(kind)
    for name, value in items.items():
        store(made, name, value)
    return made
