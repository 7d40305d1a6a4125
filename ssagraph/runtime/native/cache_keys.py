"""What compiled code is filed under, and how it is written so that another process can read it."""

from __future__ import annotations

import hashlib
import io
import mmap
import pickle
import sys
from typing import Any

import llvmlite
import numpy as np

from ssagraph.codegen.processor import host
from ssagraph.errors import Location
from ssagraph.ir import Function, Value
from ssagraph.ir.references import name_of
from ssagraph.ir.values import identity
from ssagraph.ops.definition import OPS, Op
from ssagraph.support.disk_cache import source_digest


def _toolchain() -> bytes:
    """Everything but the program that object code depends on."""
    compiler = source_digest("ir", "ops", "analysis", "transforms", "memory", "loops", "codegen", "runtime")
    return repr((compiler, sys.version, np.__version__, llvmlite.__version__, host(), mmap.PAGESIZE)).encode()


TOOLCHAIN = _toolchain()


class Key:
    """A digest of the toolchain and of `subject`, which may hold IR.

    The objects in the subject, such as functions, errors and source lines, stay in their process. What is
    written under the key refers to them by position, and the reader puts in its own.
    """

    def __init__(self, subject: Any) -> None:
        stream = io.BytesIO()
        describer = _Describer(stream)
        describer.dump(subject)
        self.digest = hashlib.sha256(TOOLCHAIN + stream.getvalue()).hexdigest()
        self._own = describer.own

    def dumps(self, thing: Any) -> bytes:
        stream = io.BytesIO()
        _Writer(stream, self._own).dump(thing)
        return stream.getvalue()

    def loads(self, contents: bytes) -> Any:
        return _Reader(io.BytesIO(contents), self._own).load()


class _Describer(pickle.Pickler):
    """Writes the same bytes for programs that compile to the same code."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.fast = True  # Or it would matter which equal strings and tuples are one object.
        self.own: list[Any] = []
        self._numbers: dict[Any, int] = {}

    def persistent_id(self, thing: Any) -> Any:
        self.own.append(thing)
        if isinstance(thing, Op):
            return thing.name
        if isinstance(thing, np.dtype):
            return repr(thing) if thing.fields else thing.str
        if not (callable(thing) or isinstance(thing, (Value, Function, Location, BaseException, np.ndarray))):
            return None
        # The passes merge what is equal, so each is numbered.
        equal = thing if isinstance(thing, Location) else identity(thing)
        if equal in self._numbers:
            return self._numbers[equal]
        self._numbers[equal] = len(self._numbers)
        return _description(thing)


def _description(thing: Any) -> list[Any]:
    """What the compiler may look at."""
    if isinstance(thing, Value):
        return [*thing.type, thing.least, thing.limit]
    if isinstance(thing, Function):
        return [thing.body]
    if isinstance(thing, np.ndarray):
        return [thing.dtype, thing.shape, hashlib.sha256(thing.tobytes()).digest()]
    if isinstance(thing, BaseException):
        return [type(thing), thing.args]
    return [] if isinstance(thing, Location) else [name_of(thing)]


class _Writer(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, own: list[Any]) -> None:
        super().__init__(stream)
        self._positions = {id(thing): position for position, thing in enumerate(own)}

    def persistent_id(self, thing: Any) -> str | int | None:
        return thing.name if isinstance(thing, Op) else self._positions.get(id(thing))

    def reducer_override(self, thing: Any) -> Any:
        """A value leaves behind the operation that made it, which would bring the whole program along."""
        return (Value, (thing.type,)) if isinstance(thing, Value) else NotImplemented


class _Reader(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, own: list[Any]) -> None:
        super().__init__(stream)
        self._own = own

    def persistent_load(self, reference: str | int) -> Any:
        return OPS[reference] if isinstance(reference, str) else self._own[reference]
