"""Finds what a command is about: a function in a file or a module, a saved program, or IR text."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from ssagraph.api import saving
from ssagraph.api.saving.archive import BadFile
from ssagraph.api.saving.manifest import Saved, read_program
from ssagraph.api.saving.wrapping import as_function
from ssagraph.ir.parser import MOST_CHARACTERS
from ssagraph.nn import Layer
from ssagraph.paddle.saving import restore
from ssagraph.paddle.tensor.core import constant_tensor
from ssagraph.static import Program

from .options import UsageError


class Target(NamedTuple):
    # A function, a Layer or a static Program.
    thing: Callable[..., object] | Program
    # If it is from a saved program or from IR text.
    saved: Saved | None = None


def find_target(text: str) -> Target:
    source, _, name = text.rpartition(":")
    if Path(text).is_file() and Path(text).suffix != ".py":
        saved = _read(text)
        with saving.naming(text):
            return Target(restore(saved), saved)
    if not source and name and not name.endswith(".py"):
        raise UsageError(f"no such file: {text}")
    if not source or not name:
        raise UsageError(f"expected FILE:FUNC or package.module:FUNC, got {text!r}")
    try:
        function = functools.reduce(getattr, name.split("."), _module(source))
    except AttributeError:
        raise UsageError(f"{source} has no function named {name}") from None
    if not callable(function) or isinstance(function, type):
        raise UsageError(f"{name} in {source} is not a function")
    return Target(function)


def callable_of(thing: Callable[..., object]) -> Callable[..., object]:
    return thing.forward if isinstance(thing, Layer) else thing


def for_target(thing: Callable[..., object], argument: object) -> object:
    """A Layer takes Tensors."""
    is_boxed = isinstance(thing, Layer) and isinstance(argument, np.ndarray)
    return constant_tensor(np.asarray(argument, order="C")) if is_boxed else argument


def _read(path: str) -> Saved:
    with open(path, "rb") as file:
        if file.read(2) == b"PK":
            return saving.read(path)
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MOST_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise BadFile(f"{path} is neither a saved program nor IR text in UTF-8") from None
    return as_function(read_program(text, path, located=True))


def _module(source: str) -> ModuleType:
    is_file = Path(source).is_file()
    if not is_file and (source.endswith(".py") or not all(map(str.isidentifier, source.split(".")))):
        raise UsageError(f"no such file: {source}")
    sys.path.insert(0, str(Path(source).resolve().parent if is_file else Path.cwd()))
    try:
        # What the module prints must not end up in the output.
        with contextlib.redirect_stdout(sys.stderr):
            return _import_file(Path(source)) if is_file else importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {source}: {type(error).__name__}: {error}") from None


def _import_file(path: Path) -> ModuleType:
    name = path.stem if path.stem not in sys.modules else f"_dumped_{path.stem}"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader, origin=str(path)))
    module.__file__, sys.modules[name] = str(path), module
    loader.exec_module(module)
    return module
