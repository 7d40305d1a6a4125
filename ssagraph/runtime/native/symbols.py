"""Finds what compiled code calls outside itself: in the C library, CPython and NumPy."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable

from llvmlite import binding
from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from ssagraph.codegen.routines import sort_symbol
from ssagraph.codegen.scalar import register_symbols
from ssagraph.ir.values import DTYPE_NAMES

_Table = ctypes.POINTER(ctypes.c_void_p)
_open_capsule = ctypes.PYFUNCTYPE(_Table, ctypes.py_object, ctypes.c_char_p)
NUMPY_API = _open_capsule(("PyCapsule_GetPointer", ctypes.pythonapi))(_multiarray_umath._ARRAY_API, None)
# Places in that table, from NumPy's headers. They are fixed for all of NumPy 2.
_NUMPY_PLACES = {"PyArray_Type": 2, "PyArray_Scalar": 60, "PyArray_NewCopy": 85, "PyArray_NewFromDescr": 94}
_UFUNC_API = _open_capsule(("PyCapsule_GetPointer", ctypes.pythonapi))(_multiarray_umath._UFUNC_API, None)
_UFUNC_PLACES = {"PyUFunc_getfperr": 28}
# From NumPy's headers, and fixed for all of NumPy 2: the place of PyDataType_GetArrFuncs in the C API, of
# the routines in a PyArray_ArrFuncs, and of the stable one among those.
_GET_FUNCTIONS = 365
_ROUTINES = {"sort": 33, "argsort": 36}
_STABLE = 2
# The functions of POSIX that Windows has under other names.
_ON_WINDOWS = {"sched_yield": "SwitchToThread", "timespec_get": "_timespec64_get", "hypotf": "_hypotf"}

# For each symbol of our own run-time code: the function that loads that code and tells LLVM its addresses.
LOADERS: dict[str, Callable[[], object]] = {}


def resolve(symbol: str) -> bool:
    """Tell LLVM where a symbol is, unless it knows. Returns whether it knows now."""
    if sys.platform == "win32":
        # Left to itself, LLVM prefers the obsolete msvcrt.dll to the C library that Python and NumPy use.
        for library in (ctypes.cdll.kernel32, ctypes.cdll.ucrtbase):
            _bind(symbol, library, _ON_WINDOWS.get(symbol, symbol))
    if binding.address_of_symbol(symbol):
        return True
    if symbol in _NUMPY_PLACES:
        binding.add_symbol(symbol, NUMPY_API[_NUMPY_PLACES[symbol]])
    elif symbol in _UFUNC_PLACES:
        binding.add_symbol(symbol, _UFUNC_API[_UFUNC_PLACES[symbol]])
    elif symbol.startswith("numpy."):
        register_symbols(symbol.split(".")[1])
    elif symbol in LOADERS:
        LOADERS[symbol]()
    else:
        _bind(symbol, ctypes.pythonapi, symbol)
    return bool(binding.address_of_symbol(symbol))


def _bind(symbol: str, library: ctypes.CDLL, name: str) -> None:
    if hasattr(library, name):
        binding.add_symbol(symbol, ctypes.cast(library[name], ctypes.c_void_p).value)


def _register_sorts() -> None:
    table = ctypes.POINTER(ctypes.c_void_p)
    functions_of = ctypes.PYFUNCTYPE(table, ctypes.py_object)(NUMPY_API[_GET_FUNCTIONS])
    for dtype in DTYPE_NAMES:
        for name, place in _ROUTINES.items():
            for stable in (False, True):
                address = functions_of(dtype)[place + _STABLE * stable]
                binding.add_symbol(sort_symbol(name, dtype, stable), address)


_register_sorts()
