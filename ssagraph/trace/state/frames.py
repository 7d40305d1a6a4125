"""The frames of the user's rewritten code, and how they are told from the compiler's own."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from ssagraph.trace.objects.library_code import is_library_module


class Namespace(dict[str, Any]):
    """The globals of rewritten code, by which its frames are known. A name is fetched when first read."""

    def __init__(self, fetch: Callable[[str], object], module: str) -> None:
        super().__init__()
        self.is_library = is_library_module(module)
        self._fetch = fetch
        # The names that have been left to the builtins.
        self._absent: set[str] = set()

    def __missing__(self, name: str) -> object:
        if name in self._absent:
            raise KeyError(name)
        try:
            self[name] = value = self._fetch(name)
        except KeyError:
            self._absent.add(name)
            raise
        return value


def is_user_frame(frame: FrameType) -> bool:
    return type(frame.f_globals) is Namespace


def is_shown(frame: FrameType) -> bool:
    """Whether messages may point to this frame. Those of a library's rewritten code mean nothing to users."""
    namespace = frame.f_globals
    return type(namespace) is Namespace and not namespace.is_library


def is_in_library() -> bool:
    """Whether the trace stands in the source of a library."""
    frame = next(user_frames(), None)
    return frame is not None and not is_shown(frame)


def user_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if is_user_frame(frame):
            yield frame
        frame = frame.f_back
