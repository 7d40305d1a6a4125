"""The progress bars of `tqdm`. A bar hands on the items of what it wraps, and shows nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.trace.flow.iteration import Indexed, indexed, is_indexed, range_
from ssagraph.trace.objects.library_code import name_of
from ssagraph.trace.rules import OBJECTS, RESOLVERS, Rule

from .contextlib import Manager

_BARS = ("tqdm.std.tqdm", "tqdm.auto.tqdm", "tqdm.asyncio.tqdm_asyncio", "tqdm.notebook.tqdm_notebook")
_RANGES = ("tqdm.std.trange", "tqdm.auto.trange", "tqdm.asyncio.tarange", "tqdm.notebook.tnrange")
# The methods that only change what is shown.
_DISPLAY = "clear close refresh reset set_description set_description_str set_postfix set_postfix_str update"


class Bar(Manager):
    def __init__(self, iterable: Any) -> None:
        self.run = lambda body: body(self)
        self._iterable: Iterable[object] = iterable

    def __iter__(self) -> Iterator[object]:
        return iter(self._iterable)

    def refuse(self, *_: object) -> NoReturn:
        raise CompileError(
            "this use of a progress bar is not supported", "Only loop over it, update it and describe it."
        )

    def __repr__(self) -> str:
        return "a progress bar"

    __bool__ = __call__ = __str__ = refuse


class IndexedBar(Bar, Indexed):
    """A bar around a range or an array, whose loop stays one."""

    length = property(Bar.refuse)

    def take(self) -> Indexed:
        return indexed(self._iterable)


def unless_bar(x: object) -> object:
    """`x`, for a use in which a stand-in for a bar would not answer as the real one does."""
    return x.refuse() if isinstance(x, Bar) else x


def _bar(iterable: object = None, *_: object, **options: object) -> Bar:
    return (IndexedBar if is_indexed(iterable) else Bar)(iterable)


def _attribute(bar: Bar, name: str) -> Rule:
    if name not in _DISPLAY.split():
        bar.refuse()
    return Rule(f"tqdm.{name}", lambda *_, **options: None, takes_mixed=True)


def _resolve(function: Callable[..., object]) -> Rule | None:
    """They are known by name, since `tqdm` may not be installed."""
    if name_of(function) in _RANGES:
        return Rule("trange", lambda *bounds, **options: _bar(range_(*bounds)), takes_mixed=True)
    return Rule("tqdm", _bar, takes_mixed=True) if name_of(function) in _BARS else None


OBJECTS[Bar] = OBJECTS[IndexedBar] = _attribute
RESOLVERS.append(_resolve)
