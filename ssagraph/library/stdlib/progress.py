"""The progress bars of `tqdm`. A run makes the real bar, and counts each item as it is taken."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterable, Iterator
from typing import Any

from ssagraph.trace.flow.iteration import Guarded, Indexed, indexed, is_indexed, range_
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.library_code import name_of
from ssagraph.trace.rules import RESOLVERS, Rule

from ..run_time_objects import RunTimeObject, run_later

_DISPLAY = "clear close refresh reset set_description set_description_str set_postfix set_postfix_str update"


class Bar(RunTimeObject):
    methods = dict.fromkeys((*_DISPLAY.split(), "write"))
    # What it hands on the items of, and whether it counts them. Counting is an effect, which slows a loop.
    items: Any = None
    counts = True

    def attribute(self, name: str) -> object:
        if name == "__enter__":
            return Rule(name, lambda: self)
        if name == "__exit__":
            return Rule(name, lambda *_: run_later(None, _close, self), takes_mixed=True)
        return super().attribute(name)

    def counted(self, item: object) -> object:
        if self.counts:
            run_later(None, _count, self)
        return item

    def __iter__(self) -> Iterator[object]:
        return Guarded.over(self._counting, self.items)

    def _counting(self, items: Iterable[object]) -> Iterator[object]:
        yield from map(self.counted, items)
        run_later(None, _close, self)


class IndexedBar(Bar, Indexed):
    """A bar around a range or an array, whose loop stays one."""

    def take(self) -> Indexed:
        source = indexed(self.items)
        return Indexed(source.length, lambda position: self.counted(source.item(position)))


def _bar(
    kind: type, iterable: Any = None, desc: object = None, total: object = None, **options: object
) -> Bar:
    has_length = isinstance(iterable, (list, tuple, dict, set, range)) or is_indexed(iterable)
    if total is None and has_length and not isinstance(iterable, Iterator):
        total = call(len, iterable)
    bar: Bar = run_later(IndexedBar if is_indexed(iterable) else Bar, kind, None, desc, total, **options)
    bar.kind, bar.items, bar.counts = kind, iterable, options.get("disable") is not True
    return bar


def _count(bar: Any) -> None:
    bar.update()
    if bar.n == bar.total:
        bar.close()


def _close(bar: Any) -> None:
    bar.close()


def _resolve(function: Any) -> Rule | None:
    """They are known by name, since `tqdm` may not be installed."""
    package, *_, name = name_of(function).split(".") * 2
    if package != "tqdm":
        return None
    if isinstance(function, type) and issubclass(function, importlib.import_module("tqdm").tqdm):
        return Rule("tqdm", functools.partial(_bar, function), takes_mixed=True)
    if name == "write":
        return Rule("tqdm.write", functools.partial(run_later, None, function), takes_mixed=True)
    if name in ("trange", "tarange", "tnrange"):
        kind = function.__globals__["tqdm"]
        return Rule(name, lambda *bounds, **options: _bar(kind, range_(*bounds), **options), takes_mixed=True)
    return None


RESOLVERS.append(_resolve)
