"""Emits the calls that get, grow and free blocks of memory. NumPy frees results with the same `free`."""

from __future__ import annotations

import mmap
import sys

from ssagraph.codegen import llvm_ir as ir

from .abi import call_c
from .instructions import INT32, INT64, ONE, POINTER, ZERO, export, stack_slot
from .limits import affordable_room

# From this size on, huge pages are asked for, as NumPy does. They make first writes several times cheaper.
HUGE = 4 << 20
NULL = POINTER(None)
RESIZE, GROW = "ssagraph.resize", "ssagraph.grow"
# The function that frees what earlier runs have kept.
RELEASE_KEPT = "ssagraph.release_kept"
# Up to this size, a tape takes many times as much if it can.
_MODEST = 128 << 20
# So little room to grow is not worth asking the system about.
_SLIGHT = 1 << 20
# glibc gives a block of this size a mapping of its own, which it stays in however it is resized.
_MAPPED = 32 << 20 if sys.platform == "linux" else 0
# A Python that was built for old systems, as conda's is, lacks names that Linux has.
_ADVICE = ({"MADV_FREE": 8, "MADV_HUGEPAGE": 14} if sys.platform == "linux" else {}) | vars(mmap)
CAN_LEND = "MADV_FREE" in _ADVICE


def is_null(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.icmp_unsigned("==", address, NULL)


def free(builder: ir.IRBuilder, block: ir.Value) -> None:
    call_c(builder, ir.VoidType(), "free", block)


def realloc(builder: ir.IRBuilder, block: ir.Value, size: ir.Value) -> ir.Value:
    nonzero = builder.or_(size, ONE)  # For 0 bytes, realloc may return null.
    return call_c(builder, POINTER, "realloc", block, nonzero)


def replace(builder: ir.IRBuilder, block: ir.Value, size: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Free a block. Gives a new one of `size` bytes, or null, and its capacity."""
    free(builder, block)
    return call_c(builder, POINTER, RESIZE, NULL, size), size


def grow(builder: ir.IRBuilder, block: ir.Value, size: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Like `replace`, but the contents stay, and there is room to grow further."""
    capacity = stack_slot(builder, INT64)
    return call_c(builder, POINTER, GROW, block, size, capacity), builder.load(capacity, typ=INT64)


def lend(builder: ir.IRBuilder, block: ir.Value, capacity: ir.Value) -> None:
    """Let the system take a block's pages back at any time. Until it does, they need not be faulted in."""
    # Only whole pages inside the block: the C library keeps its own data just outside.
    inner = builder.add(builder.ptrtoint(block, INT64), INT64(mmap.PAGESIZE - 1))
    _advise(builder, "MADV_FREE", inner, builder.sub(capacity, INT64(2 * mmap.PAGESIZE)))


def define_allocator(module: ir.Module) -> None:
    """The functions that `replace` and `grow` call."""
    builder = export(module, RESIZE, POINTER, [POINTER, INT64])
    _resize(builder, *builder.function.args)
    builder = export(module, GROW, POINTER, [POINTER, INT64, POINTER])
    _grow(builder, *builder.function.args)


def _resize(builder: ir.IRBuilder, old: ir.Value, size: ir.Value) -> None:
    """`realloc`, which fails only once no memory is kept for other runs."""
    place = stack_slot(builder, POINTER, realloc(builder, old, size))
    with builder.if_then(is_null(builder, builder.load(place, typ=POINTER))):
        call_c(builder, ir.VoidType(), RELEASE_KEPT)
        builder.store(realloc(builder, old, size), place)
    block = builder.load(place, typ=POINTER)
    is_huge = builder.icmp_signed(">=", size, INT64(HUGE))
    with builder.if_then(builder.and_(is_huge, builder.not_(is_null(builder, block)))):
        start = builder.ptrtoint(block, INT64)
        length = builder.add(size, builder.and_(start, INT64(mmap.PAGESIZE - 1)))
        _advise(builder, "MADV_HUGEPAGE", start, length)
    builder.ret(block)


def _grow(builder: ir.IRBuilder, old: ir.Value, size: ir.Value, capacity: ir.Value) -> None:
    """Moving pages costs time, so a tape grows in long strides. A stride that is refused is halved."""
    is_modest = builder.icmp_signed("<", size, INT64(_MODEST))
    stride = builder.select(is_modest, builder.mul(size, INT64(15)), builder.lshr(size, ONE))
    room_at, old_at = stack_slot(builder, INT64, stride), stack_slot(builder, POINTER, old)
    with builder.if_then(builder.icmp_signed(">", stride, INT64(_SLIGHT))):
        builder.store(room := affordable_room(builder, stride, size), room_at)
        # Many short strides through the heap would leave holes there, which count against the cap too.
        is_cut = builder.icmp_signed("<", room, stride)
        with builder.if_then(builder.and_(is_cut, builder.icmp_signed("<", size, INT64(_MAPPED)))):
            mapped = realloc(builder, old, INT64(_MAPPED))
            builder.store(builder.select(is_null(builder, mapped), old, mapped), old_at)
    attempt = builder.append_basic_block("attempt")
    builder.branch(attempt)
    builder.position_at_end(attempt)
    room, old = builder.load(room_at, typ=INT64), builder.load(old_at, typ=POINTER)
    builder.store(wanted := builder.add(size, room), capacity)
    block = call_c(builder, POINTER, RESIZE, old, wanted)
    with builder.if_then(builder.not_(is_null(builder, block))):
        builder.ret(block)
    with builder.if_then(builder.icmp_signed("==", room, ZERO)):
        free(builder, old)
        builder.ret(NULL)
    builder.store(builder.lshr(room, ONE), room_at)
    builder.branch(attempt)


def _advise(builder: ir.IRBuilder, advice: str, address: ir.Value, length: ir.Value) -> None:
    """`madvise`, from the start of the page of `address`, on a system that knows this advice."""
    if advice in _ADVICE:
        page = builder.and_(address, INT64(-mmap.PAGESIZE))
        call_c(builder, INT32, "madvise", page, length, INT32(_ADVICE[advice]))
