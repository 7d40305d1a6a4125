"""How values pass to and from compiled code: in rows of cells, each a scalar or an address."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from ssagraph.codegen import llvm_ir as ir

from .instructions import INT64, declare

CELL_BYTES = 16
CELL = ir.ArrayType(INT64, 2)


class ArrayObject(ctypes.Structure):
    """PyArrayObject_fields, from numpy/ndarraytypes.h."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("data", ctypes.c_void_p),
        ("nd", ctypes.c_int),
        ("dimensions", ctypes.c_void_p),
        ("strides", ctypes.c_void_p),
        ("base", ctypes.c_void_p),
        ("descr", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("weakreflist", ctypes.c_void_p),
        ("buffer_info", ctypes.c_void_p),
        ("mem_handler", ctypes.c_void_p),
    )


def address_of(array: np.ndarray[Any, Any]) -> int:
    """What `PyArray_DATA` does in C. `array.ctypes.data` takes several times as long."""
    return ArrayObject.from_address(id(array)).data or 0


def call_c(builder: ir.IRBuilder, result: ir.Type, name: str, *args: ir.Value) -> ir.Value:
    """Call a function of the C library, or of the C API of CPython or NumPy."""
    return builder.call(declare(builder.module, name, result, *(arg.type for arg in args)), args)
