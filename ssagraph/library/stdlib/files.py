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
from ssagraph.trace.rules import implements

from ..constants import NotConstant, Stream, ask, constant, evaluate


@implements(open)
def open_(file: object, mode: str = "r", *options: object, **named: object) -> Stream:
    given = dict(zip(("buffering", "encoding", "errors", "newline"), options, strict=False)) | named
    if set(mode) - set("rtb") or given.get("newline") or "opener" in given:
        raise CompileError("opening a file other than for reading is not supported", "Do that outside.")
    contents = ask(_contents, (_path(file), mode), given)
    if isinstance(contents, str):
        return Stream(io.StringIO(contents, newline=""), io.TextIOWrapper)
    return Stream(io.BytesIO(contents), io.BufferedReader)


def _contents(path: str, mode: str, **options: Any) -> object:
    with open(path, mode, **options) as file:
        return file.read()


def _path(file: object) -> object:
    if not isinstance(file, (str, bytes, os.PathLike)):
        raise CompileError("the name of a file must be a constant", "Read the file outside.")
    return file


def _load(function: Callable[..., object], source: object, /, *args: object, **kwargs: object) -> object:
    """NumPy's readers of tables."""
    with contextlib.suppress(NotConstant):
        if not kwargs.get("allow_pickle") and not kwargs.get("mmap_mode"):
            given, options = constant(((source, *args), kwargs), function.__name__)
            if isinstance(source, (str, os.PathLike)):
                contents = ask(_contents, (source, "rb"), {})
                # An archive would keep its file open.
                given = (io.BytesIO(contents), *given[1:]) if function is np.load else given
            return evaluate(function, given, options)
    cause = f"this call of numpy.{function.__name__} is not supported"
    raise CompileError(cause, "Load the file outside the compiled function, and pass the array in.")


for _reader in (np.load, np.loadtxt, np.genfromtxt):
    implements(_reader)(functools.partial(_load, _reader))
