"""Calls to NumPy's own inner loops, which need neither Python nor the GIL.

A module names each loop by a symbol, never by its address, so its object code is valid in another process.
"""

import ctypes
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding

from ssagraph.codegen import llvm_ir as ir

from .functions import call_external, call_internal
from .storage import llvm_type

_POINTER = ir.PointerType()
_INDEX = ir.IntType(64)
_NUMERIC_CODES = frozenset("?bBhHiIlLqQefdFD")


class _UFuncObject(ctypes.Structure):
    """The first fields of PyUFuncObject, from numpy/ufuncobject.h."""

    _fields_ = (
        ("head", ctypes.c_byte * object.__basicsize__),
        ("nin", ctypes.c_int),
        ("nout", ctypes.c_int),
        ("nargs", ctypes.c_int),
        ("identity", ctypes.c_int),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
        ("data", ctypes.POINTER(ctypes.c_void_p)),
        ("ntypes", ctypes.c_int),
        ("reserved1", ctypes.c_int),
        ("name", ctypes.c_char_p),
        ("types", ctypes.POINTER(ctypes.c_ubyte)),
    )


def call_loop(
    builder: ir.IRBuilder,
    name: str,
    dtypes: Sequence[np.dtype[Any]],
    pointers: Sequence[ir.Value],
    dimensions: Sequence[ir.Value],
    steps: Sequence[ir.Value],
) -> None:
    """Call the loop of `np.<name>` for these dtypes, with the arguments of a PyUFuncGenericFunction.

    The data must be aligned. An integer `power` must have no negative exponent: its loop would raise.
    """
    symbol = _symbol(name, dtypes)
    if symbol not in register_symbols(name):
        raise LookupError(f"NumPy has no loop of {name} for ({', '.join(map(str, dtypes))})")
    arrays = [
        _array(builder, _POINTER, pointers),
        _array(builder, _INDEX, dimensions),
        _array(builder, _INDEX, steps),
    ]

    # A function of its own has an entry block for the stack slots, and leaves the caller's blocks alone.
    def define(body: ir.IRBuilder, *parameters: ir.Value) -> None:
        data = body.load(ir.GlobalVariable(body.module, _POINTER, f"{symbol}.data"), typ=_POINTER)
        call_external(body, symbol, ir.VoidType(), [*(_spill(body, array) for array in parameters), data])
        body.ret_void()

    call_internal(builder, f"{symbol}.call", ir.VoidType(), arrays, define)


def call_on_element(
    builder: ir.IRBuilder, name: str, operands: Sequence[ir.Value], dtypes: Sequence[np.dtype[Any]]
) -> ir.Value:
    """Run a loop for one step, and give its result."""
    result = llvm_type(dtypes[-1])

    def define(body: ir.IRBuilder, *parameters: ir.Value) -> None:
        slots = [*(_spill(body, parameter) for parameter in parameters), body.alloca(result)]
        call_loop(body, name, dtypes, slots, [_INDEX(1)], [_INDEX(dtype.itemsize) for dtype in dtypes])
        body.ret(body.load(slots[-1], typ=result))

    return call_internal(builder, f"{_symbol(name, dtypes)}.element", result, operands, define)


@cache
def register_symbols(name: str) -> frozenset[str]:
    """Tell LLVM where the loops of the ufunc of this name are, and give their symbols."""
    members = (*vars(np).values(), *vars(np.linalg._umath_linalg).values())
    ufuncs = {value for value in members if isinstance(value, np.ufunc) and value.__name__ == name}
    symbols: set[str] = set()
    for ufunc in ufuncs:
        for symbol, function, data_slot in _numeric_loops(ufunc):
            # NumPy takes the first loop that fits, and so do we. Two C types can be int64, too.
            if symbol not in symbols:
                symbols.add(symbol)
                binding.add_symbol(symbol, function)
                binding.add_symbol(f"{symbol}.data", data_slot)
    return frozenset(symbols)


def _numeric_loops(ufunc: np.ufunc) -> Iterator[tuple[str, int, int]]:
    """Each loop's symbol, its address, and the address of its data pointer, which may itself be null."""
    fields = _UFuncObject.from_address(id(ufunc))
    signatures = [signature.replace("->", "") for signature in ufunc.types]
    type_numbers = [np.dtype(code).num for code in "".join(signatures)]
    # The counts come first: no pointer is followed unless the fields around it are right.
    counts_agree = (fields.nin, fields.nargs, fields.ntypes) == (ufunc.nin, ufunc.nargs, ufunc.ntypes)
    if not counts_agree or fields.types[: len(type_numbers)] != type_numbers:
        raise RuntimeError(f"NumPy {np.__version__} lays out its ufuncs in a way that ssagraph does not know")
    if not (fields.functions and fields.data):
        return
    for index, codes in enumerate(signatures):
        # A loop that has moved to the ArrayMethod API may leave a null here.
        if _NUMERIC_CODES.issuperset(codes) and fields.functions[index]:
            data_slot = ctypes.addressof(fields.data.contents) + index * ctypes.sizeof(ctypes.c_void_p)
            yield _symbol(ufunc.__name__, map(np.dtype, codes)), fields.functions[index], data_slot


def _symbol(name: str, dtypes: Iterable[np.dtype[Any]]) -> str:
    return ".".join(["numpy", name, *(f"{dtype.kind}{dtype.itemsize}" for dtype in dtypes)])


def _array(builder: ir.IRBuilder, element: ir.Type, values: Sequence[ir.Value]) -> ir.Value:
    array: ir.Value = ir.ArrayType(element, len(values))(ir.Undefined)
    for index, value in enumerate(values):
        array = builder.insert_value(array, value, index)
    return array


def _spill(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    slot = builder.alloca(value.type)
    builder.store(value, slot)
    return slot
