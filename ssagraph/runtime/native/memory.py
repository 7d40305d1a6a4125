"""Buffers at run time.

Each live array has a slot in one table, holding an address and a capacity. A slot keeps its memory when its
array dies, so a loop allocates only in its first iteration, and whatever way a run ends, one sweep over the
table frees everything. Results go to NumPy, which frees them with `free`.
"""

from __future__ import annotations

import itertools
import mmap
import sys
from collections.abc import Sequence

from llvmlite import ir

from ssagraph.ir import Value

from .instructions import (
    BIT,
    INT32,
    INT64,
    POINTER,
    ZERO,
    copy_bytes,
    counted_loop,
    declare,
    define,
    is_true,
    item,
    larger,
    stack_slot,
)

# The capacity of a slot that holds the caller's array, which is never resized or freed.
BORROWED = -1
# From this size on, huge pages are asked for, as NumPy does. They make first writes several times cheaper.
HUGE = 4 << 20
# Up to this size, reserving many times as much is no risk.
_MODEST = 128 << 20
# A result fills so small a part of its block only if that was something else's.
_SPARSE = 16
_NULL = POINTER(None)
# A Python that was built for old systems, as conda's is, lacks names that Linux has.
_ADVICE = ({"MADV_FREE": 8, "MADV_HUGEPAGE": 14} if sys.platform == "linux" else {}) | vars(mmap)


class Slots:
    """Which array is in which slot at the point where code is being emitted."""

    def __init__(self, builder: ir.IRBuilder, table: ir.Value) -> None:
        self._builder = builder
        self._table = table
        self.of: dict[Value, int] = {}
        # Slots that the caller of this function is using.
        self.reserved: set[int] = set()
        self.count = 0

    def claim(self, array: Value) -> None:
        taken = {*self.of.values(), *self.reserved}
        self.of[array] = slot = next(slot for slot in itertools.count() if slot not in taken)
        self.count = max(self.count, slot + 1)

    def borrow(self, array: Value, address: ir.Value) -> None:
        """Give a slot to an array in the caller's memory."""
        self.claim(array)
        _free(self._builder, self.load(self.of[array])[0])  # A block left from an earlier run.
        self.store(self.of[array], (address, INT64(BORROWED)))

    def load(self, slot: int) -> tuple[ir.Value, ir.Value]:
        """The slot's address and capacity."""
        address, capacity = _fields(self._builder, self._table, INT64(slot))
        return self._builder.load(address, typ=POINTER), self._builder.load(capacity, typ=INT64)

    def store(self, slot: int, contents: tuple[ir.Value, ir.Value] = (_NULL, ZERO)) -> None:
        for field, content in zip(_fields(self._builder, self._table, INT64(slot)), contents, strict=True):
            self._builder.store(content, field)

    def reserve(self, slot: int, size: ir.Value, *, keep: bool) -> ir.Value:
        """Make room for `size` bytes; with `keep`, for the old contents too. Returns whether it failed."""
        builder = self._builder
        address, capacity = self.load(slot)
        before = builder.block
        with builder.if_then(builder.icmp_signed("<", capacity, size), likely=False):
            wanted = _with_room_to_grow(builder, size) if keep else size
            resized = builder.call(
                builder.module.globals.get("resize") or _define_resize(builder.module),
                [address, capacity, wanted, BIT(keep)],
            )
            is_null = builder.icmp_unsigned("==", resized, _NULL)
            self.store(slot, (resized, builder.select(is_null, ZERO, wanted)))
            growing = builder.block
        failed = builder.phi(BIT)
        failed.add_incoming(BIT(0), before)
        failed.add_incoming(is_null, growing)
        return failed

    def give_away(self, slot: int, size: ir.Value) -> tuple[ir.Value, ir.Value]:
        """A block for the result of `size` bytes that a slot holds, and the slot's capacity."""
        builder, capacity = self._builder, self.load(slot)[1]
        detach = builder.module.globals.get("detach") or _define_detach(builder.module)
        return builder.call(detach, [*_fields(builder, self._table, INT64(slot)), size]), capacity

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
    """Empty slots on the stack."""
    table = ir.ArrayType(INT64, 2 * count)
    return stack_slot(builder, table, table(None))


def free_table(builder: ir.IRBuilder, table: ir.Value, count: int) -> None:
    for slot in range(count):
        _free(builder, builder.load(_fields(builder, table, INT64(slot))[0], typ=POINTER))


def define_sweep(module: ir.Module, name: str, count: int) -> ir.Function:
    """`sweep(table, spare)` frees what a table holds. With `spare`, huge blocks stay for another run.

    The system may take their pages back at any time. Until it does, they need not be faulted in again.
    """
    builder = define(module, name, ir.VoidType(), [POINTER, INT32])
    builder.function.linkage = "external"
    table, spare = builder.function.args
    with counted_loop(builder, INT64(count)) as slot:
        fields = _fields(builder, table, slot)
        address, capacity = builder.load(fields[0], typ=POINTER), builder.load(fields[1], typ=INT64)
        is_huge = builder.icmp_signed(">=", capacity, INT64(HUGE))
        stays = builder.and_(builder.and_(is_huge, is_true(builder, spare)), BIT("MADV_FREE" in _ADVICE))
        with builder.if_else(stays) as (staying, leaving):
            with staying:
                # Only whole pages inside the block: the allocator keeps its own data just outside.
                inner = builder.add(builder.ptrtoint(address, INT64), INT64(mmap.PAGESIZE - 1))
                _advise(builder, "MADV_FREE", inner, builder.sub(capacity, INT64(2 * mmap.PAGESIZE)))
            with leaving:
                _free(builder, _owned(builder, address, capacity))
                builder.store(_NULL, fields[0])
                builder.store(ZERO, fields[1])
    builder.ret_void()
    return builder.function


def _owned(builder: ir.IRBuilder, address: ir.Value, capacity: ir.Value) -> ir.Value:
    return builder.select(builder.icmp_signed("==", capacity, INT64(BORROWED)), _NULL, address)


def _advise(builder: ir.IRBuilder, advice: str, address: ir.Value, length: ir.Value) -> None:
    """`madvise`, from the start of the page of `address`, on a system that knows this advice."""
    if advice in _ADVICE:
        page = builder.and_(address, INT64(-mmap.PAGESIZE))
        madvise = declare(builder.module, "madvise", INT32, INT64, INT64, INT32)
        builder.call(madvise, [page, length, INT32(_ADVICE[advice])])


def _realloc(builder: ir.IRBuilder, address: ir.Value, size: ir.Value) -> ir.Value:
    nonzero = builder.or_(size, INT64(1))  # For 0 bytes, realloc may return null.
    return builder.call(declare(builder.module, "realloc", POINTER, POINTER, INT64), [address, nonzero])


def _with_room_to_grow(builder: ir.IRBuilder, size: ir.Value) -> ir.Value:
    """Pages cost nothing until they are written, and moving them does, so a tape grows in long strides."""
    is_modest = builder.icmp_signed("<", size, INT64(_MODEST))
    return builder.add(
        size, builder.select(is_modest, builder.mul(size, INT64(15)), builder.lshr(size, INT64(1)))
    )


def _fields(builder: ir.IRBuilder, table: ir.Value, slot: ir.Value) -> tuple[ir.Value, ir.Value]:
    address = item(builder, table, slot, ir.ArrayType(INT64, 2))
    return address, item(builder, address, 1, INT64)


def _free(builder: ir.IRBuilder, address: ir.Value) -> None:
    builder.call(declare(builder.module, "free", ir.VoidType(), POINTER), [address])


def _define_resize(module: ir.Module) -> ir.Function:
    """`resize(address, capacity, size, keep)` gives a new block, or null with the old one freed."""
    builder = define(module, "resize", POINTER, [POINTER, INT64, INT64, BIT])
    builder.function.attributes.add("noinline")
    address, capacity, size, keep = builder.function.args
    owned = _owned(builder, address, capacity)
    kept = builder.select(keep, owned, _NULL)
    _free(builder, builder.select(keep, _NULL, owned))
    block = _realloc(builder, kept, size)
    with builder.if_then(builder.icmp_unsigned("==", block, _NULL)):
        _free(builder, kept)
        builder.ret(_NULL)
    with builder.if_then(builder.icmp_signed(">=", size, INT64(HUGE))):
        start = builder.ptrtoint(block, INT64)
        length = builder.add(size, builder.and_(start, INT64(mmap.PAGESIZE - 1)))
        _advise(builder, "MADV_HUGEPAGE", start, length)
    builder.ret(block)
    return builder.function


def _define_detach(module: ir.Module) -> ir.Function:
    """`detach(address field, capacity field, size)` takes the block out of a slot, cut down to `size`.

    A result may have taken the slot of a dead tape. It is then copied, so that the tape's block can be kept.
    """
    builder = define(module, "detach", POINTER, [POINTER, POINTER, INT64])
    builder.function.attributes.add("noinline")
    *fields, size = builder.function.args
    address, capacity = builder.load(fields[0], typ=POINTER), builder.load(fields[1], typ=INT64)
    least = larger(builder, builder.mul(size, INT64(_SPARSE)), INT64(HUGE))
    with builder.if_then(builder.icmp_signed(">=", capacity, least)):
        fresh = _realloc(builder, _NULL, size)
        with builder.if_then(builder.icmp_unsigned("!=", fresh, _NULL)):
            copy_bytes(builder, fresh, address, size)
            builder.ret(fresh)
    builder.store(_NULL, fields[0])
    builder.store(ZERO, fields[1])
    with builder.if_then(builder.icmp_signed(">", capacity, size)):
        shrunk = _realloc(builder, address, size)
        builder.ret(builder.select(builder.icmp_unsigned("==", shrunk, _NULL), address, shrunk))
    builder.ret(address)
    return builder.function
