"""What a C extension module would provide, compiled once for all programs."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import binding

from ssagraph.codegen import llvm_ir as ir
from ssagraph.codegen.abi import call_c
from ssagraph.codegen.allocator import define_allocator
from ssagraph.codegen.instructions import INT64, POINTER, export
from ssagraph.codegen.slots import DETACH, EXTEND, RENEW, SWEEP, define_detach, define_enlargers, define_sweep

from . import workspaces  # noqa: F401 - registers a symbol that the allocator calls
from .binaries import CacheEntry
from .compilation import Compilation
from .cores import thread_count
from .entry import ENTER, Table, define_entry
from .jit import MachineCode
from .symbols import LOADERS

# What programs call to get and give up memory.
_SHARED = RENEW, EXTEND, DETACH, SWEEP
_METH_FASTCALL = 0x80
_CAPSULE_NAME = b"mem_handler"
# The functions of the C library that NumPy frees and resizes results with, in the order of its handler.
_ALLOCATOR: dict[str, tuple[ir.Type, list[ir.Type]]] = {
    "malloc": (POINTER, [INT64]),
    "calloc": (POINTER, [INT64, INT64]),
    "realloc": (POINTER, [POINTER, INT64]),
    "free": (ir.VoidType(), [POINTER]),
}


class _MethodDefinition(ctypes.Structure):
    """PyMethodDef."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


class _MemoryHandler(ctypes.Structure):
    """PyDataMem_Handler."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("context", ctypes.c_void_p),
        *((name, ctypes.c_void_p) for name in _ALLOCATOR),
    )


class _TableOwner(bytes):
    referents: object


def entry_for(table: Table, referents: object) -> Callable[..., list[Any]]:
    """The built-in function that runs a program. `referents` holds all that the table points to."""
    definition, handler = _load()
    table.handler = id(handler)
    owner = _TableOwner(table)
    owner.referents = table, referents
    new_function = _api("PyCFunction_NewEx", ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    entry: Callable[..., list[Any]] = new_function(ctypes.addressof(definition), owner, None)
    return entry


@functools.cache
def prepare() -> Callable[[], MachineCode]:
    """Start to compile the code that all programs share, unless the disk has it. Gives a way to load it."""
    # A bad setting is reported whatever the disk has.
    threads, entry = thread_count(), CacheEntry("extension")
    if stored := entry.load():
        return lambda: stored[0]
    texts = str(_module()), Path(__file__).with_name("thread_pool.ll").read_text(encoding="utf-8")
    # It only strings calls together, so optimising it would gain nanoseconds.
    compilation = Compilation(texts, ir.Effort.NONE, in_background=threads > 1)
    return lambda: entry.store(compilation.result(), None)[0]


@functools.cache
def shared_code() -> MachineCode:
    code = prepare()()
    # Like an extension module it is never unloaded: a worker may still be in it while Python shuts down.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(code))
    return code


@functools.cache
def _load() -> tuple[_MethodDefinition, object]:
    code = shared_code()
    for name in _SHARED:
        binding.add_symbol(name, code.address(name))
    definition = _MethodDefinition(b"compiled_program", code.address(ENTER), _METH_FASTCALL)
    handler = _MemoryHandler(b"ssagraph", 1, None, *(code.address(f"handler.{name}") for name in _ALLOCATOR))
    new_capsule = _api("PyCapsule_New", ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    capsule = new_capsule(ctypes.addressof(handler), _CAPSULE_NAME, None)
    # A result may be the last object to go.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((definition, handler, capsule, _CAPSULE_NAME)))
    return definition, capsule


LOADERS.update(dict.fromkeys(_SHARED, _load))


def _module() -> ir.Module:
    module = ir.Module()
    for define in (define_allocator, define_enlargers, define_detach, define_sweep, define_entry):
        define(module)
    for name, (result, params) in _ALLOCATOR.items():
        builder = export(module, f"handler.{name}", result, [POINTER, *params])
        block = call_c(builder, result, name, *builder.function.args[1:])
        builder.ret(block) if result == POINTER else builder.ret_void()
    return module


def _api(name: str, *params: Any) -> Any:
    """A function of CPython's that returns an object."""
    return ctypes.PYFUNCTYPE(ctypes.py_object, *params)((name, ctypes.pythonapi))
