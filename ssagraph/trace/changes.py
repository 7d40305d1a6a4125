"""Repeats, after each run, what the trace did to the caller's lists, dicts, attributes and variables."""

from __future__ import annotations

from collections.abc import Callable
from types import CellType
from typing import Any

from .context import Namespace, Trace
from .outside import Outside
from .places import MISSING, Entry, Items, Nonlocal, Place
from .results import Exporter, Maker, Run


def replay_of_changes(trace: Trace, outside: Outside, exporter: Exporter) -> Callable[[Run], None]:
    changes: list[tuple[int, Callable[[Any, Any], None], Maker]] = []
    tails = {id(tail.state): (read, tail) for read, tail in outside.tails.items()}
    for place in trace.open[0].journal:
        if id(place.holder) in tails:
            read, tail = tails[id(place.holder)]
            outside.keep_apart(read)
            changes.append((read, list.extend, tail.export(exporter)))
            continue
        read = outside.origins[id(place.holder)]
        outside.keep_apart(read)
        contents = place.get()
        make = (lambda run: MISSING) if contents is MISSING else exporter.maker(contents)
        changes.append((read, _setter(place), make))

    def replay(run: Run) -> None:
        # All new contents come first, since they may be made from the old ones.
        for read, assign, contents in [(read, assign, make(run)) for read, assign, make in changes]:
            assign(run.reads[read], contents)

    return replay


def _setter(place: Place) -> Callable[[Any, Any], None]:
    key = place.key
    if isinstance(place.holder, Namespace):
        return lambda globals_, contents: Entry(globals_, key).set(contents)
    if isinstance(place.holder, CellType):
        return lambda cell, contents: Nonlocal(cell).set(contents)
    if isinstance(place, Entry):
        return lambda thing, contents: None if contents is MISSING else setattr(thing, str(key), contents)
    return lambda container, contents: Items(container).set(contents)
