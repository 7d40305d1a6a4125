"""Writes and reads saved programs. docs/saving.md describes the file.

A file may also hold Paddle's Layers and static Programs, so `save` and `load` are in `paddle.saving`.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator

from ssagraph.errors import CompileError

from .archive import BadFile, Contents, read_archive, write_archive
from .atomic import replacing
from .manifest import Saved, validated
from .operations import Unstorable


def write(path: str | os.PathLike[str], make_contents: Callable[[], Contents]) -> None:
    """Replace the file at `path`. If anything fails, it stays as it was."""
    path = os.fspath(path)
    try:
        contents = make_contents()
        # Nothing is written that would not load.
        validated(contents)
    except (Unstorable, BadFile) as error:
        way_out = "Do that outside the function that is saved."
        raise CompileError(f"cannot save {path}: {error.cause}", way_out, error.location) from None
    with replacing(path) as file:
        write_archive(file, contents)


def read(path: str | os.PathLike[str]) -> Saved:
    with naming(path), open(os.fspath(path), "rb") as file:
        return validated(read_archive(file))


@contextlib.contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Add the path to any complaint about a file."""
    try:
        yield
    except BadFile as error:
        raise BadFile(f"cannot load {os.fspath(path)}: {error.cause}") from None
