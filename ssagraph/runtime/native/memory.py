"""Buffers at run time.

Each live array has a slot in one table, holding an address and a capacity. A slot keeps its memory when its
array dies, so a loop allocates only in its first iteration, and whatever way a run ends, one sweep over the
table frees everything.
"""

from __future__ import annotations

import itertools
import mmap
from collections.abc import Sequence

from llvmlite import ir

from ssagraph.ir import Value

from .instructions import BIT, INT32, INT64, POINTER, ZERO, counted_loop, declare, define, item

# The capacity of a slot that holds the caller's array, which is never resized or freed.
BORROWED = -1
# From this size on, huge pages are asked for, as NumPy does. They make first writes several times cheaper.
_HUGE = 4 << 20
_NULL = POINTER(None)


class Slots:
    """Which array is in which slot at the point where code is being emitted."""

    def __init__(self, builder: ir.IRBuilder, table: ir.Value) -> None:
        self._builder = builder
        self._table = table
        self._resize = _define_resize(builder.module)
        self.of: dict[Value, int] = {}
        self.count = 0

    def claim(self, array: Value) -> None:
        taken = set(self.of.values())
        self.of[array] = slot = next(slot for slot in itertools.count() if slot not in taken)
        self.count = max(self.count, slot + 1)

    def load(self, slot: int) -> tuple[ir.Value, ir.Value]:
        """The slot's address and capacity."""
        address, capacity = _fields(self._builder, self._table, INT64(slot))
        return self._builder.load(address, typ=POINTER), self._builder.load(capacity, typ=INT64)

    def store(self, slot: int, contents: tuple[ir.Value, ir.Value] = (_NULL, ZERO)) -> None:
        for field, content in zip(_fields(self._builder, self._table, INT64(slot)), contents, strict=True):
            self._builder.store(content, field)

    def reserve(self, slot: int, size: ir.Value, *, keep: bool) -> ir.Value:
        """Make room for `size` bytes; with `keep`, without losing the contents. Returns whether that failed."""
        builder = self._builder
        address, capacity = self.load(slot)
        before = builder.block
        with builder.if_then(builder.icmp_signed("<", capacity, size), likely=False):
            # Doubling makes a long run of appends cost time in proportion to its length.
            wanted = builder.shl(size, INT64(1)) if keep else size
            resized = builder.call(self._resize, [address, capacity, wanted, BIT(keep)])
            is_null = builder.icmp_unsigned("==", resized, _NULL)
            self.store(slot, (resized, builder.select(is_null, ZERO, wanted)))
            growing = builder.block
        failed = builder.phi(BIT)
        failed.add_incoming(BIT(0), before)
        failed.add_incoming(is_null, growing)
        return failed

    def move(self, arrays: Sequence[Value], targets: Sequence[int]) -> None:
        """Bring each array into its target slot, by swaps, so that no memory is lost."""
        for array, target in zip(arrays, targets, strict=True):
            source = self.of[array]
            if source != target:
                first, second = self.load(source), self.load(target)
                self.store(source, second)
                self.store(target, first)
                self.of = {x: source if slot == target else slot for x, slot in self.of.items()}
                self.of[array] = target


def new_table(builder: ir.IRBuilder, count: int) -> ir.Value:
    table = builder.alloca(ir.ArrayType(INT64, 2 * count))
    builder.store(ir.Constant(table.type.pointee, None), table)
    table.type = POINTER
    return table


def free_table(builder: ir.IRBuilder, table: ir.Value, count: int) -> None:
    with counted_loop(builder, INT64(count)) as slot:
        address, capacity = _fields(builder, table, slot)
        with builder.if_then(builder.icmp_signed("!=", builder.load(capacity, typ=INT64), INT64(BORROWED))):
            _free(builder, builder.load(address, typ=POINTER))


def define_release(module: ir.Module, name: str) -> None:
    """An entry point that frees a result, with the very allocator that made it."""
    builder = define(module, name, ir.VoidType(), [POINTER])
    builder.function.linkage = "external"
    _free(builder, builder.function.args[0])
    builder.ret_void()


def _fields(builder: ir.IRBuilder, table: ir.Value, slot: ir.Value) -> tuple[ir.Value, ir.Value]:
    address = item(builder, table, slot, ir.ArrayType(INT64, 2))
    return address, item(builder, address, 1, INT64)


def _free(builder: ir.IRBuilder, address: ir.Value) -> None:
    builder.call(declare(builder.module, "free", ir.VoidType(), POINTER), [address])


def _define_resize(module: ir.Module) -> ir.Function:
    """`resize(address, capacity, size, keep)` gives a block of `size` bytes, or null with the old one freed."""
    builder = define(module, "resize", POINTER, [POINTER, INT64, INT64, BIT])
    builder.function.attributes.add("noinline")
    address, capacity, size, keep = builder.function.args
    owned = builder.select(builder.icmp_signed("==", capacity, INT64(BORROWED)), _NULL, address)
    kept = builder.select(keep, owned, _NULL)
    _free(builder, builder.select(keep, _NULL, owned))
    nonzero = builder.or_(size, INT64(1))  # For 0 bytes, realloc may return null.
    block = builder.call(declare(module, "realloc", POINTER, POINTER, INT64), [kept, nonzero])
    with builder.if_then(builder.icmp_unsigned("==", block, _NULL)):
        _free(builder, kept)
        builder.ret(_NULL)
    if hasattr(mmap, "MADV_HUGEPAGE"):
        with builder.if_then(builder.icmp_signed(">=", size, INT64(_HUGE))):
            start = builder.ptrtoint(block, INT64)
            page = builder.and_(start, INT64(-mmap.PAGESIZE))
            length = builder.add(size, builder.sub(start, page))
            madvise = declare(module, "madvise", INT32, INT64, INT64, INT32)
            builder.call(madvise, [page, length, INT32(mmap.MADV_HUGEPAGE)])
    builder.ret(block)
    return builder.function
