"""The progress bars of `tqdm`. A run makes the real bar, and counts each item as it is taken.

A loop that stays one keeps the count itself, and hands it on only as often as the bar could be drawn.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Iterable, Iterator
from typing import Any

from ssagraph.ir import INT, Operand, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops.call_objects import CALL_OBJECTS
from ssagraph.ops.foreign import call_foreign
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.flow.iteration import Guarded, Indexed, indexed, is_indexed, range_
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.library_code import name_of
from ssagraph.trace.objects.places import Entry
from ssagraph.trace.rules import RESOLVERS, Rule
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import operand

from ..run_time_objects import RunTimeObject, run_later

_DISPLAY = "clear close refresh reset set_description set_description_str set_postfix set_postfix_str update"
# The most items that a bar may be behind by. It matters if a fast loop suddenly slows down.
_LONGEST_STRIDE = 4096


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
            call_foreign(_count, [self.place, 1], [], effect=True)
        return item

    def __iter__(self) -> Iterator[object]:
        return Guarded.over(self._counting, self.items)

    def _counting(self, items: Iterable[object]) -> Iterator[object]:
        yield from map(self.counted, items)
        run_later(None, _close, self)


class IndexedBar(Bar, Indexed):
    """A bar around a range or an array, whose loop stays one."""

    # In a `for` statement: the items that the bar has not been told of, and at how many it is to be.
    _tally: dict[str, object] | None = None

    def take(self) -> Indexed:
        source = indexed(self.items)
        taken = Indexed(source.length, lambda position: self._tallied(source.item(position), position))
        taken.brackets = self.brackets
        return taken

    def attribute(self, name: str) -> object:
        self._catch_up()
        return super().attribute(name)

    @contextlib.contextmanager
    def tallying(self) -> Iterator[None]:
        self._catch_up()
        outer, self._tally = self._tally, {"behind": 0, "stride": 1}
        current_trace().note_birth(self._tally)
        try:
            yield
            self._catch_up()
        finally:
            self._tally = outer

    def _tallied(self, item: object, position: Operand) -> object:
        if self._tally is None or not self.counts or not isinstance(position, Value):
            return self.counted(item)
        behind = ew.add(operand(self._tally["behind"]), 1)
        self._note(behind=behind)
        choose(wrap(ew.less(behind, operand(self._tally["stride"]))), lambda: None, self._catch_up)
        return item

    def _catch_up(self) -> None:
        if self._tally and (isinstance(behind := operand(self._tally["behind"]), Value) or behind):
            (stride,) = call_foreign(_count, [self.place, behind], [INT], effect=True)
            self._note(behind=0, stride=stride)

    def _note(self, **counts: Operand) -> None:
        for name, count in counts.items():
            current_trace().record(place := Entry(self._tally, name), "a progress bar")
            place.set(wrap(count))


def _bar(
    kind: type, iterable: Any = None, desc: object = None, total: object = None, **options: object
) -> Bar:
    has_length = isinstance(iterable, (list, tuple, dict, set, range)) or is_indexed(iterable)
    if total is None and has_length and not isinstance(iterable, Iterator):
        total = call(len, iterable)
    bar: Bar = run_later(IndexedBar if is_indexed(iterable) else Bar, kind, None, desc, total, **options)
    bar.kind, bar.items, bar.counts = kind, iterable, options.get("disable") is not True
    if isinstance(bar, IndexedBar):
        bar.brackets = (bar.tallying,)
    return bar


def _count(place: int, items: int) -> int:
    """Returns how many more items take about a tenth of the time between two drawings."""
    bar = CALL_OBJECTS.get()[place]
    if items:
        bar.update(items)
    if bar.n == bar.total:
        bar.close()
    if bar.disable:
        return _LONGEST_STRIDE
    done, elapsed = bar.n - bar.initial, bar._time() - bar.start_t
    return int(min(done, _LONGEST_STRIDE, 0.1 * bar.mininterval * done / elapsed if elapsed > 0 else 1))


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
