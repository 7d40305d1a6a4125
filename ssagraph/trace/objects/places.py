"""The parts of Python objects that traced code can change. Branches and loops carry them like variables."""

from __future__ import annotations

import contextlib
from collections import defaultdict, deque
from types import CellType
from typing import Any

from .library_code import is_library


class _Missing:
    def __repr__(self) -> str:
        return "not set"


# What a place holds before its first assignment. Unlike an unbound local, it merges with nothing.
MISSING = _Missing()


class Place:
    """Two places are equal if they are the same part of the very same object."""

    def __init__(self, holder: Any, key: str | None = None) -> None:
        self.holder = holder
        self.key = key

    def get(self) -> object:
        """A snapshot of its contents."""
        raise NotImplementedError

    def set(self, contents: Any) -> None:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self.holder is other.holder and self.key == other.key

    def __hash__(self) -> int:
        return hash((id(self.holder), self.key))

    def __str__(self) -> str:
        return self.key or f"a {type(self.holder).__name__}"


class Items(Place):
    """All the items of a list or a dict."""

    def get(self) -> object:
        return dict(self.holder) if isinstance(self.holder, defaultdict) else self.holder.copy()

    def set(self, contents: Any) -> None:
        base = builtin_base(self.holder)
        base.clear(self.holder)
        if isinstance(self.holder, (list, deque)):
            base.extend(self.holder, contents)
        else:
            for key, item in contents.items():
                base.__setitem__(self.holder, key, item)


def builtin_base(container: object) -> Any:
    """The class whose methods change a container without running code of the user's."""
    return next(base for base in type(container).__mro__ if is_library(base))


class Entry(Place):
    """One attribute or global: an entry of the dict that holds them."""

    def get(self) -> object:
        return dict.get(self.holder, self.key, MISSING)

    def set(self, contents: object) -> None:
        if contents is MISSING:
            self.holder.pop(self.key, None)
        else:
            self.holder[self.key] = contents


class Nonlocal(Place):
    """A variable in a closure cell."""

    holder: CellType

    def get(self) -> object:
        try:
            return self.holder.cell_contents
        except ValueError:
            return MISSING

    def set(self, contents: object) -> None:
        if contents is not MISSING:
            self.holder.cell_contents = contents
        else:
            with contextlib.suppress(ValueError):
                del self.holder.cell_contents
