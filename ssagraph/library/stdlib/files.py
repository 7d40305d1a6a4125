"""Reading a file whose name is a constant. The guards read it again on each call, and compare."""

from __future__ import annotations

import contextlib
import functools
import io
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.flow.iteration import Guarded
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.rules import OBJECTS, Rule, implements

from .evaluation import NotConstant, Stream, ask, constant, evaluate

_METHODS = ("close", "read", "readline", "readlines", "seek", "tell", "__exit__", "__next__")


class File(Guarded, Stream):
    """A copy in memory, which advances only where the program would advance it too."""

    def __init__(self, contents: str | bytes) -> None:
        copy = io.StringIO(contents, newline="") if isinstance(contents, str) else io.BytesIO(contents)
        super().__init__(copy)
        self.kind = io.TextIOWrapper if isinstance(contents, str) else io.BufferedReader

    def take(self) -> object:
        return self.iterator


@implements(open)
def open_(file: object, mode: str = "r", *options: object, **named: object) -> File:
    given = dict(zip(("buffering", "encoding", "errors", "newline"), options, strict=False)) | named
    if set(mode) - set("rtb") or given.get("newline") or "opener" in given:
        raise CompileError("opening a file other than for reading is not supported", "Do that outside.")
    return File(ask(_contents, (_path(file), mode), given))


def _contents(path: str, mode: str, **options: Any) -> object:
    with open(path, mode, **options) as file:
        return file.read()


def _path(file: object) -> object:
    if not isinstance(file, (str, bytes, os.PathLike)):
        raise CompileError("the name of a file must be a constant", "Read the file outside.")
    return file


def _attribute(file: File, name: str) -> Rule:
    if name == "__enter__":
        return Rule(name, lambda: file)
    if name not in _METHODS:
        raise CompileError(f"`.{name}` of a file is not supported", "Read the file outside.")
    return Rule(name, lambda *args: fresh(getattr(file.take(), name)(*args)))


def _load(function: Callable[..., object], source: object, /, *args: object, **kwargs: object) -> object:
    """NumPy's readers of tables."""
    with contextlib.suppress(NotConstant):
        if not kwargs.get("allow_pickle") and not kwargs.get("mmap_mode"):
            given, options = constant(((source, *args), kwargs), function.__name__)
            if isinstance(source, (str, os.PathLike)):
                ask(_contents, (source, "rb"), {})
            if not str(source).endswith(".npz"):
                return evaluate(function, given, options)
    cause = f"this call of numpy.{function.__name__} is not supported"
    raise CompileError(cause, "Load the file outside the compiled function, and pass the array in.")


OBJECTS[File] = _attribute
for _reader in (np.load, np.loadtxt, np.genfromtxt):
    implements(_reader)(functools.partial(_load, _reader))
