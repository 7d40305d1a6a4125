"""Makes Python's own items and sets again from what the vectors hold. The results are for use by a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import Any, TypeAlias

from ssagraph.trace.objects.storage import ITEMS, blank, store
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import rebuild

from .templates import Options, Record, Reference, Template, leaves

# Makes an item from a run and the next of its parts.
Decoder: TypeAlias = Callable[[Any, Iterator[Any]], Any]


def decoder(
    template: Template | None, pool: Callable[[Reference], Callable[[Any], Any]] | None = None
) -> Decoder:
    """`pool` says how a run makes the containers of a pool, given their numbers."""
    match template:
        case Record(kind, keys):
            fields = [decoder(inner, pool) for inner in template.fields]
            return lambda run, parts: _record(
                kind, {k: f(run, parts) for k, f in zip(keys, fields, strict=True)}
            )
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
        members.update(keys[moment : moment + 1])
    return members


def _record(kind: type, items: dict[Any, object]) -> object:
    if kind in (list, dict) or (issubclass(kind, tuple) and ITEMS not in items):
        return rebuild(kind, items)
    made = blank(kind, items[ITEMS]) if ITEMS in items else blank(kind)
    for name, value in items.items():
        store(made, name, value)
    return made
