"""Takes containers and objects apart, and puts them together again."""

from __future__ import annotations

from collections import Counter, OrderedDict
from typing import Any

from ssagraph.trace.arrays.handles import Boxed
from ssagraph.trace.objects.containers import TracedContainer
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import ITEMS

# The kinds of dict whose items are all their state.
DICTS = (dict, OrderedDict, Counter)


def items_of(thing: object) -> dict[Any, Any] | None:
    """The contents of something that can be taken apart and put together again."""
    if isinstance(thing, dict) and type(thing) in DICTS:
        return thing
    if isinstance(thing, Boxed):
        return {"handle": thing.handle}
    if isinstance(thing, Instance):
        return thing.attributes if thing.read is None and not isinstance(thing, TracedContainer) else None
    if type(thing) is list or (
        isinstance(thing, tuple) and (type(thing) is tuple or hasattr(thing, "_fields"))
    ):
        return dict(enumerate(thing))
    return None


def is_mutable(thing: object) -> bool:
    """Whether it is a container or an object whose changes are recorded."""
    is_object = isinstance(thing, Instance) and not isinstance(thing, TracedContainer)
    return is_object or type(thing) in (list, *DICTS)


def carried_parts(thing: object) -> dict[Any, Any] | None:
    """What a junction takes something apart into. Of a container in a pool, only its number varies."""
    return thing.parts if isinstance(thing, TracedContainer) else items_of(thing)


def contents_of(thing: object) -> object:
    """The object that a change to `thing` is made in."""
    return thing.attributes if isinstance(thing, Instance) else thing


def kind_of(thing: object) -> type:
    return thing.kind if isinstance(thing, Instance) else type(thing)


def rebuild(kind: Any, items: dict[Any, object]) -> Any:
    """The inverse of `items_of`."""
    if kind in DICTS:
        return items if kind is dict else kind(items)
    if issubclass(kind, TracedContainer):
        return kind(**items)
    if issubclass(kind, Boxed):
        return kind.box(items["handle"])
    if issubclass(kind, (tuple, list)) and ITEMS not in items:
        return getattr(kind, "_make", kind)(items.values())
    return Instance(kind, None, items)
