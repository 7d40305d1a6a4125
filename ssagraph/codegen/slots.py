"""Buffers at run time.

Each live array has a slot in one table, holding an address and a capacity. A slot keeps its memory when its
array dies, so a loop allocates only in its first iteration, and whatever way a run ends, one sweep over the
table frees everything. Results go to NumPy, which frees them with `free`.
"""

from __future__ import annotations

import itertools

from ssagraph.codegen import llvm_ir as ir
from ssagraph.ir.nests import Storage

from .abi import call_c
from .allocator import CAN_LEND, HUGE, NULL, free, grow, is_null, lend, realloc, replace
from .instructions import (
    BIT,
    INT64,
    POINTER,
    ZERO,
    copy_bytes,
    counted_loop,
    export,
    is_true,
    item,
    larger,
    stack_slot,
)

SWEEP, DETACH = "ssagraph.sweep", "ssagraph.detach"
RENEW, EXTEND = "ssagraph.renew", "ssagraph.extend"
# What a result has for a capacity if it is in the caller's own array.
BORROWED = -1
# A result fills so small a part of its block only if that was something else's.
_SPARSE = 16
# `free` soon gives a block of this size back to the system, and the next run would fault it in again.
LARGE = 256 << 10


class Slots:
    """Which storage is in which slot of a table, at the point where code is being emitted."""

    def __init__(self, table: ir.Value, caller: Slots | None = None) -> None:
        self._table = table
        self.of: dict[Storage, int] = dict(caller.of) if caller else {}
        self.count = 0

    def claim(self, storage: Storage, *, is_swapped: bool = False) -> None:
        """Give it a free slot. Swapped arrays keep to odd ones, or they would carry off a tape's block."""
        taken, slots = set(self.of.values()), itertools.count(int(is_swapped), 2)
        self.of[storage] = slot = next(slot for slot in slots if slot not in taken)
        self.count = max(self.count, slot + 1)

    def lend(self, builder: ir.IRBuilder, count: int) -> ir.Value:
        """A table of `count` slots for a callee, after all that are in use. Odd slots stay odd."""
        first = (max(self.of.values(), default=-1) + 2) // 2 * 2 if count else 0
        self.count = max(self.count, first + count)
        return _fields(builder, self._table, INT64(first))[0]

    def load(self, builder: ir.IRBuilder, storage: Storage) -> tuple[ir.Value, ir.Value]:
        """Its address and its capacity."""
        address, capacity = self._fields(builder, storage)
        return builder.load(address, typ=POINTER), builder.load(capacity, typ=INT64)

    def swap(self, builder: ir.IRBuilder, first: Storage, second: Storage) -> None:
        contents = self.load(builder, first), self.load(builder, second)
        self._store(builder, first, contents[1])
        self._store(builder, second, contents[0])

    def lacks(self, builder: ir.IRBuilder, storage: Storage, size: ir.Value) -> ir.Value:
        """Whether its slot has room for less than `size` bytes."""
        return builder.icmp_signed("<", builder.load(self._fields(builder, storage)[1], typ=INT64), size)

    def enlarge(self, builder: ir.IRBuilder, storage: Storage, size: ir.Value, *, keep: bool) -> ir.Value:
        """Make room for `size` bytes; with `keep`, for the old contents too. Returns whether it failed."""
        return call_c(builder, BIT, EXTEND if keep else RENEW, *self._fields(builder, storage), size)

    def give_away(self, builder: ir.IRBuilder, storage: Storage, size: ir.Value) -> ir.Value:
        """A block for the result of `size` bytes that a slot holds."""
        return call_c(builder, POINTER, DETACH, *self._fields(builder, storage), size)

    def _fields(self, builder: ir.IRBuilder, storage: Storage) -> tuple[ir.Value, ir.Value]:
        return _fields(builder, self._table, INT64(self.of[storage]))

    def _store(self, builder: ir.IRBuilder, storage: Storage, contents: tuple[ir.Value, ir.Value]) -> None:
        for field, content in zip(self._fields(builder, storage), contents, strict=True):
            builder.store(content, field)


def new_table(builder: ir.IRBuilder, count: int) -> ir.Value:
    """Empty slots on the stack."""
    table = ir.ArrayType(INT64, 2 * count)
    return stack_slot(builder, table, table(None))


def free_table(builder: ir.IRBuilder, table: ir.Value, count: int) -> None:
    for slot in range(count):
        free(builder, builder.load(_fields(builder, table, INT64(slot))[0], typ=POINTER))


def define_enlargers(module: ir.Module) -> None:
    """`renew` and `extend` take the two fields of a slot and a size. They say whether memory was refused."""
    for name, get_block in ((RENEW, replace), (EXTEND, grow)):
        builder = export(module, name, BIT, [POINTER, POINTER, INT64])
        address, capacity, size = builder.function.args
        block, room = get_block(builder, builder.load(address, typ=POINTER), size)
        is_refused = is_null(builder, block)
        builder.store(block, address)
        builder.store(builder.select(is_refused, ZERO, room), capacity)
        builder.ret(is_refused)


def define_sweep(module: ir.Module) -> None:
    """`sweep(table, count, spare)` frees what a table holds. With `spare`, large blocks stay for a rerun."""
    builder = export(module, SWEEP, ir.VoidType(), [POINTER, INT64, INT64])
    table, count, spare = builder.function.args
    with counted_loop(builder, count) as slot:
        fields = _fields(builder, table, slot)
        address, capacity = builder.load(fields[0], typ=POINTER), builder.load(fields[1], typ=INT64)
        is_large = builder.icmp_signed(">=", capacity, INT64(LARGE))
        stays = builder.and_(builder.and_(is_large, is_true(builder, spare)), BIT(CAN_LEND))
        with builder.if_else(stays) as (staying, leaving):
            with staying, builder.if_then(builder.icmp_signed(">=", capacity, INT64(HUGE))):
                lend(builder, address, capacity)
            with leaving:
                free(builder, address)
                builder.store(NULL, fields[0])
                builder.store(ZERO, fields[1])
    builder.ret_void()


def _fields(builder: ir.IRBuilder, table: ir.Value, slot: ir.Value) -> tuple[ir.Value, ir.Value]:
    address = item(builder, table, slot, ir.ArrayType(INT64, 2))
    return address, item(builder, address, 1, INT64)


def define_detach(module: ir.Module) -> None:
    """`detach(address field, capacity field, size)` takes the block out of a slot, cut down to `size`.

    A result may have taken the slot of a dead tape. It is then copied, so that the tape's block can be kept.
    """
    builder = export(module, DETACH, POINTER, [POINTER, POINTER, INT64])
    *fields, size = builder.function.args
    address, capacity = builder.load(fields[0], typ=POINTER), builder.load(fields[1], typ=INT64)
    least = larger(builder, builder.mul(size, INT64(_SPARSE)), INT64(HUGE))
    with builder.if_then(builder.icmp_signed(">=", capacity, least)):
        fresh = realloc(builder, NULL, size)
        with builder.if_then(builder.not_(is_null(builder, fresh))):
            copy_bytes(builder, fresh, address, size)
            builder.ret(fresh)
    builder.store(NULL, fields[0])
    builder.store(ZERO, fields[1])
    with builder.if_then(builder.icmp_signed(">", capacity, size)):
        shrunk = realloc(builder, address, size)
        builder.ret(builder.select(is_null(builder, shrunk), address, shrunk))
    builder.ret(address)
