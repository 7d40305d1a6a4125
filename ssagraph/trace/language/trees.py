"""Nested tuples, lists, dicts and objects, as trees whose leaves are arrays and numbers."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from ssagraph.ir import is_literal
from ssagraph.trace.arrays.handles import Handle
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import contents_of, items_of, kind_of, rebuild

from .attributes import attr


def is_leaf(thing: Any) -> bool:
    return isinstance(thing, Handle) or is_literal(thing)


class Tree:
    """Takes a tree apart, and makes others like it. Whatever `keeps` holds for is left as it is."""

    def __init__(self, root: Any, keeps: Callable[[Any], bool] = lambda _: False) -> None:
        self.leaves: list[Any] = []
        # What is neither a leaf nor made of any, such as a string.
        self.others: list[Any] = []
        self._keeps = keeps
        self._make = self._take_apart(root)

    def with_leaves(self, leaves: Iterable[Any]) -> Any:
        return self._make(iter(leaves))

    def _take_apart(self, thing: Any) -> Callable[[Any], Any]:
        if self._keeps(thing):
            return lambda _: thing
        if is_leaf(thing):
            self.leaves.append(thing)
            return next
        items, read = items_of(thing), None
        if items is None and isinstance(thing, Instance) and dataclasses.is_dataclass(thing.kind):
            items, read = (
                {field.name: attr(thing, field.name) for field in dataclasses.fields(thing.kind)},
                thing.read,
            )
        if items is None:
            self.others.append(thing)
            return lambda _: thing
        kind, makers = kind_of(thing), {key: self._take_apart(item) for key, item in items.items()}

        def make(leaves: Any) -> Any:
            made = {key: make_item(leaves) for key, make_item in makers.items()}
            container = rebuild(kind, made) if read is None else Instance(kind, read, made)
            current_trace().note_birth(contents_of(container))
            return container

        return make
