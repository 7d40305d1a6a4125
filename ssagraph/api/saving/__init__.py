"""`save` and `load`. docs/saving.md describes the file."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.paddle.static.program import Program

from .archive import BadFile, read_archive, write_archive
from .atomic import replacing
from .functions import contents_of_function, restore_function
from .graphs import contents_of_program, restore_program
from .manifest import Saved, validated
from .operations import Unstorable


def save(fn: Any, path: str | os.PathLike[str], input_spec: Sequence[Any] | None = None) -> None:
    """Write a function, a gradient, a Layer or a static Program to one file, with the arrays that it uses.

    `input_spec` has an entry for each positional argument: an `InputSpec`, an example, or `int` or `float`
    for a number that only a run knows. Without it, what is saved are the kinds of call that `fn` has been
    compiled for, or else its own `input_spec`. If saving fails, a file that was at `path` stays as it was.
    """
    path = os.fspath(path)
    if not isinstance(input_spec, (list, tuple, type(None))):
        raise TypeError(f"input_spec must be a list with an entry for each argument, not {input_spec!r:.60}")
    if isinstance(fn, Program) and input_spec is not None:
        raise TypeError("a Program takes no input_spec: its inputs are those of static.data")
    try:
        contents = (
            contents_of_program(fn) if isinstance(fn, Program) else contents_of_function(fn, input_spec)
        )
        # Nothing is written that would not load.
        validated(contents)
    except (Unstorable, BadFile) as error:
        way_out = "Do that outside the function that is saved."
        raise CompileError(f"cannot save {path}: {error.cause}", way_out, error.location) from None
    with replacing(path) as file:
        write_archive(file, contents)


def load(path: str | os.PathLike[str]) -> Any:
    """What `save` wrote: a `StaticFunction`, a Layer or a static Program. It needs no source, and runs none.

    A file that is damaged, foreign, too large or too new raises `CompileError`.
    """
    saved = read(path)
    with naming(path):
        return restore(saved)


def read(path: str | os.PathLike[str]) -> Saved:
    with naming(path), open(os.fspath(path), "rb") as file:
        return validated(read_archive(file))


def restore(saved: Saved) -> Any:
    return restore_program(saved) if saved.manifest["kind"] == "program" else restore_function(saved)


@contextlib.contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except BadFile as error:
        raise BadFile(f"cannot load {os.fspath(path)}: {error.cause}") from None
