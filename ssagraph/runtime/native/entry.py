"""The one built-in function through which Python enters every compiled program.

It is bound to a table that describes the program. It unpacks the arguments, runs the program without the GIL,
and returns a list of the results. The caller vouches for the types and shapes of the arguments.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

from ssagraph.codegen import llvm_ir as ir
from ssagraph.codegen.abi import CELL, CELL_BYTES, ArrayObject, call_c
from ssagraph.codegen.instructions import (
    INT32,
    INT64,
    POINTER,
    ZERO,
    counted_loop,
    declare,
    export,
    is_true,
    item,
    stack_slot,
)
from ssagraph.codegen.slots import BORROWED, SWEEP

ENTER = "enter"
_VOID, _BYTE, _DOUBLE, _NULL = ir.VoidType(), ir.IntType(8), ir.DoubleType(), POINTER(None)
# Flags of an array: NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_ALIGNED, NPY_ARRAY_OWNDATA and NPY_ARRAY_WRITEABLE.
_PACKED, _OWNS_DATA, _WRITABLE = 0x101, 0x4, 0x400
_C_ORDER = INT32(0)
_WORD, _ADDRESS = ctypes.c_int64, ctypes.c_void_p

# Each item of a list is an input, so there may be more than any stack has room for.
_MOST_STACK_BYTES = 16 << 10


class Kind(IntEnum):
    """What a cell holds."""

    ARRAY = 0
    NUMPY_SCALAR = 1
    BOOL = 2
    INT = 3
    FLOAT = 4
    COMPLEX = 5
    # Of inputs only: the address of a constant.
    FIXED = 6
    # Of inputs only: the address of the cells of later inputs.
    TABLE = 7


class Input(ctypes.Structure):
    # `word` is the size of a scalar in bytes, the contents of a fixed cell, or the first cell of a table.
    _fields_ = (("kind", _WORD), ("argument", _WORD), ("word", _WORD))


class Result(ctypes.Structure):
    # `replaces` is the input whose memory it may lie in, or else -1.
    _fields_ = (("kind", _WORD), ("cell", _WORD), ("rank", _WORD), ("dtype", _ADDRESS), ("replaces", _WORD))


class Table(ctypes.Structure):
    _fields_ = (
        ("run", _ADDRESS),
        ("inputs", ctypes.POINTER(Input)),
        ("input_count", _WORD),
        ("results", ctypes.POINTER(Result)),
        ("result_count", _WORD),
        ("output_cells", _WORD),
        ("detail_count", _WORD),
        ("slot_count", _WORD),
        # Whether the last argument is a bytearray of slots. After a failure it is the caller's to sweep.
        ("borrows_slots", _WORD),
        ("spares_blocks", _WORD),
        ("releases_gil", _WORD),
        # A Python function of the status and the bytes of the details, which raises the error.
        ("fail", _ADDRESS),
        # NumPy's handler for the memory of results.
        ("handler", _ADDRESS),
    )


class _Fields:
    """Reads and writes a ctypes structure in generated code."""

    def __init__(self, builder: ir.IRBuilder, layout: Any, base: ir.Value, index: ir.Value = ZERO) -> None:
        self._builder, self._layout = builder, layout
        self._base = item(builder, base, index, ir.ArrayType(_BYTE, ctypes.sizeof(layout)))

    def __getitem__(self, name: str) -> ir.Value:
        type_ = {_WORD: INT64, ctypes.c_int: INT32}.get(dict(self._layout._fields_)[name], POINTER)
        return self._builder.load(self._address(name), typ=type_)

    def __setitem__(self, name: str, value: ir.Value) -> None:
        self._builder.store(value, self._address(name))

    def _address(self, name: str) -> ir.Value:
        return item(self._builder, self._base, getattr(self._layout, name).offset, _BYTE)


def define_entry(module: ir.Module) -> None:
    """`enter(owner, args, count)`, a METH_FASTCALL function. `owner` is the bytes of a `Table`."""
    _Entry(export(module, ENTER, POINTER, [POINTER, POINTER, INT64])).emit()


class _Entry:
    def __init__(self, builder: ir.IRBuilder) -> None:
        self._builder = builder
        owner, self._args, self._count = builder.function.args
        self._table = table = _Fields(builder, Table, call_c(builder, POINTER, "PyBytes_AsString", owner))
        self._inputs, self._heap = self._room_for_inputs()
        # For each input, the array that the run works on.
        self._held = item(builder, self._inputs, table["input_count"], CELL)
        self._outputs = self._on_stack(CELL, table["output_cells"])
        self._details = self._on_stack(INT64, table["detail_count"])

    def emit(self) -> None:
        builder, table = self._builder, self._table
        with counted_loop(builder, table["input_count"]) as position:
            self._unpack(position)
        returned = stack_slot(builder, POINTER, _NULL)
        with builder.if_then(self._is_null(call_c(builder, POINTER, "PyErr_Occurred"))):
            status = self._run()
            with builder.if_else(is_true(builder, status)) as (failed, succeeded):
                with failed:
                    self._fail(status)
                with succeeded:
                    builder.store(self._results(), returned)
        with counted_loop(builder, table["input_count"]) as position:
            call_c(builder, _VOID, "Py_DecRef", self._pointer(self._held, position))
        with builder.if_then(builder.not_(self._is_null(self._heap))):
            call_c(builder, _VOID, "free", self._heap)
        builder.ret(builder.load(returned, typ=POINTER))

    def _room_for_inputs(self) -> tuple[ir.Value, ir.Value]:
        """A cell and a pointer for each. The second address is the block to free afterwards, or null."""
        builder = self._builder
        size = builder.mul(self._table["input_count"], INT64(CELL_BYTES + ctypes.sizeof(ctypes.c_void_p)))
        is_large = builder.icmp_signed(">", size, INT64(_MOST_STACK_BYTES))
        on_stack = self._on_stack(_BYTE, builder.select(is_large, ZERO, size))
        place = stack_slot(builder, POINTER, _NULL)
        with builder.if_then(is_large):
            builder.store(block := call_c(builder, POINTER, "malloc", size), place)
            with builder.if_then(self._is_null(block)):
                builder.ret(call_c(builder, POINTER, "PyErr_NoMemory"))
        on_heap = builder.load(place, typ=POINTER)
        return builder.select(is_large, on_heap, on_stack), on_heap

    def _unpack(self, position: ir.Value) -> None:
        builder = self._builder
        row = _Fields(builder, Input, self._table["inputs"], position)
        cell, held = item(builder, self._inputs, position, CELL), item(builder, self._held, position, POINTER)
        builder.store(_NULL, held)

        def argument() -> ir.Value:
            return self._pointer(self._args, row["argument"])

        with _switch(builder, row["kind"]) as case:
            with case(Kind.ARRAY):
                self._unpack_array(argument(), cell, held)
            with case(Kind.BOOL, Kind.INT):
                builder.store(call_c(builder, INT64, "PyLong_AsLongLong", argument()), cell)
            with case(Kind.NUMPY_SCALAR, Kind.FLOAT, Kind.COMPLEX):
                # Each of these objects holds its value right after the header.
                value = item(builder, argument(), object.__basicsize__, _BYTE)
                call_c(builder, POINTER, "memcpy", cell, value, row["word"])
            with case(Kind.FIXED):
                builder.store(row["word"], cell)
            with case(Kind.TABLE):
                builder.store(item(builder, self._inputs, row["word"], CELL), cell)

    def _unpack_array(self, array: ir.Value, cell: ir.Value, held: ir.Value) -> None:
        """Compiled code takes every buffer to be contiguous and aligned."""
        builder = self._builder
        flags = builder.and_(_Fields(builder, ArrayObject, array)["flags"], INT32(_PACKED))
        with builder.if_else(builder.icmp_unsigned("==", flags, INT32(_PACKED))) as (packed, scattered):
            with packed:
                builder.store(self._new_reference(array), held)
            with scattered:
                builder.store(call_c(builder, POINTER, "PyArray_NewCopy", array, _C_ORDER), held)
        array = builder.load(held, typ=POINTER)
        with builder.if_then(builder.not_(self._is_null(array))):
            builder.store(_Fields(builder, ArrayObject, array)["data"], cell)

    def _run(self) -> ir.Value:
        builder, table = self._builder, self._table
        borrows, releases = is_true(builder, table["borrows_slots"]), is_true(builder, table["releases_gil"])
        own_count = builder.select(borrows, ZERO, table["slot_count"])
        own = self._on_stack(CELL, own_count)
        call_c(builder, POINTER, "memset", own, INT32(0), builder.mul(own_count, INT64(CELL_BYTES)))
        place, thread = stack_slot(builder, POINTER, own), stack_slot(builder, POINTER)
        with builder.if_then(borrows):
            lent = self._pointer(self._args, builder.sub(self._count, INT64(1)))
            builder.store(call_c(builder, POINTER, "PyByteArray_AsString", lent), place)
        slots = builder.load(place, typ=POINTER)

        with builder.if_then(releases):
            builder.store(call_c(builder, POINTER, "PyEval_SaveThread"), thread)
        status = builder.call_address(
            INT32, table["run"], [self._inputs, self._outputs, self._details, slots]
        )
        with builder.if_then(builder.not_(builder.and_(borrows, is_true(builder, status)))):
            call_c(builder, _VOID, SWEEP, slots, table["slot_count"], table["spares_blocks"])
        with builder.if_then(releases):
            call_c(builder, _VOID, "PyEval_RestoreThread", builder.load(thread, typ=POINTER))
        return status

    def _fail(self, status: ir.Value) -> None:
        """A callback or a signal handler has set its own exception."""
        builder, table = self._builder, self._table
        with builder.if_then(self._is_null(call_c(builder, POINTER, "PyErr_Occurred"))):
            size = builder.mul(table["detail_count"], INT64(8))
            args = [
                call_c(builder, POINTER, "PyLong_FromLongLong", builder.zext(status, INT64)),
                call_c(builder, POINTER, "PyBytes_FromStringAndSize", self._details, size),
            ]
            signature = ir.FunctionType(POINTER, [POINTER], var_arg=True)
            call = ir.Function(builder.module, signature, "PyObject_CallFunctionObjArgs")
            for thing in [builder.call(call, [table["fail"], *args, _NULL]), *args]:
                call_c(builder, _VOID, "Py_DecRef", thing)

    def _results(self) -> ir.Value:
        """Every result is made even if one fails, since that is what frees its memory."""
        builder, table = self._builder, self._table
        results = call_c(builder, POINTER, "PyList_New", table["result_count"])
        with counted_loop(builder, table["result_count"]) as position:
            result = self._result(_Fields(builder, Result, table["results"], position))
            with builder.if_else(self._is_null(results)) as (nowhere, listed):
                with nowhere:
                    call_c(builder, _VOID, "Py_DecRef", result)
                with listed:
                    call_c(builder, INT32, "PyList_SetItem", results, position, result)
        is_whole = self._is_null(call_c(builder, POINTER, "PyErr_Occurred"))
        call_c(builder, _VOID, "Py_DecRef", builder.select(is_whole, _NULL, results))
        return builder.select(is_whole, results, _NULL)

    def _result(self, row: _Fields) -> ir.Value:
        builder = self._builder
        cell, made = item(builder, self._outputs, row["cell"], CELL), stack_slot(builder, POINTER)
        real, imaginary = (builder.load(item(builder, cell, k, _DOUBLE), typ=_DOUBLE) for k in range(2))
        makers: dict[Kind, tuple[str, *tuple[ir.Value, ...]]] = {
            Kind.NUMPY_SCALAR: ("PyArray_Scalar", cell, row["dtype"], _NULL),
            Kind.BOOL: ("PyBool_FromLong", builder.zext(builder.load(cell, typ=_BYTE), INT64)),
            Kind.INT: ("PyLong_FromLongLong", builder.load(cell, typ=INT64)),
            Kind.FLOAT: ("PyFloat_FromDouble", real),
            Kind.COMPLEX: ("PyComplex_FromDoubles", real, imaginary),
        }
        with _switch(builder, row["kind"]) as case:
            for kind, maker in makers.items():
                with case(kind):
                    builder.store(call_c(builder, POINTER, *maker), made)
            with case(Kind.ARRAY):
                self._array_result(row, cell, made)
        return builder.load(made, typ=POINTER)

    def _array_result(self, row: _Fields, cell: ir.Value, made: ir.Value) -> None:
        builder = self._builder
        address, capacity = self._pointer(cell, 0), builder.load(item(builder, cell, 1, INT64), typ=INT64)
        is_borrowed = builder.icmp_signed("==", capacity, INT64(BORROWED))
        builder.store(_NULL, made)
        with builder.if_then(builder.and_(is_borrowed, builder.icmp_signed(">=", row["replaces"], ZERO))):
            given = self._pointer(self._held, row["replaces"])
            with builder.if_then(
                builder.icmp_unsigned("==", _Fields(builder, ArrayObject, given)["data"], address)
            ):
                builder.store(self._new_reference(given), made)
        with builder.if_then(self._is_null(builder.load(made, typ=POINTER))):
            array = self._array_over(row, cell, address)
            builder.store(array, made)
            with builder.if_else(self._is_null(array)) as (failed, succeeded):
                with failed:
                    call_c(builder, _VOID, "free", builder.select(is_borrowed, _NULL, address))
                with succeeded, builder.if_else(is_borrowed) as (borrowed, owned):
                    with borrowed:
                        # A loop that swaps arrays can leave one result in the memory of another's input.
                        builder.store(call_c(builder, POINTER, "PyArray_NewCopy", array, _C_ORDER), made)
                        call_c(builder, _VOID, "Py_DecRef", array)
                    # An empty array may have had no memory, and then NumPy has given it some.
                    with owned, builder.if_then(builder.not_(self._is_null(address))):
                        fields = _Fields(builder, ArrayObject, array)
                        fields["flags"] = builder.or_(fields["flags"], INT32(_OWNS_DATA))
                        fields["mem_handler"] = self._new_reference(self._table["handler"])

    def _array_over(self, row: _Fields, cell: ir.Value, address: ir.Value) -> ir.Value:
        builder = self._builder
        shape = stack_slot(builder, ir.ArrayType(INT64, 64))  # NumPy allows no more axes.
        with counted_loop(builder, row["rank"]) as axis:
            size = builder.load(item(builder, item(builder, cell, 1, CELL), axis, CELL), typ=INT64)
            builder.store(size, item(builder, shape, axis, INT64))
        # Without memory, any flag would ask for Fortran's order.
        flags = builder.select(self._is_null(address), INT32(0), INT32(_WRITABLE))
        ndarray = declare(builder.module, "PyArray_Type", _VOID)
        dtype, rank = self._new_reference(row["dtype"]), builder.trunc(row["rank"], INT32)
        args = ndarray, dtype, rank, shape, _NULL, address, flags, _NULL
        return call_c(builder, POINTER, "PyArray_NewFromDescr", *args)

    def _on_stack(self, type_: ir.Type, count: ir.Value) -> ir.Value:
        return self._builder.alloca(type_, count, align=16)

    def _new_reference(self, thing: ir.Value) -> ir.Value:
        call_c(self._builder, _VOID, "Py_IncRef", thing)
        return thing

    def _pointer(self, pointers: ir.Value, position: ir.Value | int) -> ir.Value:
        return self._builder.load(item(self._builder, pointers, position, POINTER), typ=POINTER)

    def _is_null(self, pointer: ir.Value) -> ir.Value:
        return self._builder.icmp_unsigned("==", pointer, _NULL)


@contextmanager
def _switch(builder: ir.IRBuilder, kind: ir.Value) -> Iterator[Any]:
    before, after, cases = builder.block, builder.append_basic_block("after"), dict[int, ir.Block]()

    @contextmanager
    def case(*kinds: Kind) -> Iterator[None]:
        builder.position_at_end(builder.append_basic_block("case"))
        cases.update(dict.fromkeys(kinds, builder.block))
        yield
        builder.branch(after)

    yield case
    ir.IRBuilder(before).switch(kind, after, cases)
    builder.position_at_end(after)
