"""Gives a loop a function of its own: to tell LLVM that its arrays do not overlap, or for threads to call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter

from ssagraph.codegen import llvm_ir as ir
from ssagraph.ir.nests import Block, Buffer, Call, Loop, Resize, Storage, Swap, Var, walk
from ssagraph.loops.costs import is_short
from ssagraph.loops.machine import MOST_CHUNKS

from . import scalar, slots, threads
from .frames import Context, Frame
from .instructions import INT32, INT64, ONE, POINTER, ZERO, copy_bytes, define, is_true, item, stack_slot


def gains_from_function(frame: Frame, loop: Loop) -> bool:
    """Only the arguments of a function can be declared not to alias."""
    if frame.lanes or is_short(loop, frame.unit.machine):
        return False
    return not frame.distinct.issuperset(_pinned(loop))


def _pinned(loop: Loop) -> list[Storage]:
    """The storages from outside that stay where they are while it runs."""
    moving: set[Storage] = set()
    if not loop.summary.kinds.isdisjoint((Swap, Resize)):
        moving.update(*(x.summary.writes for x in walk(loop.body) if isinstance(x, (Swap, Resize))))
    return sorted(loop.summary.touches - moving, key=attrgetter("serial"))


class _Callee:
    """A function that takes a context, perhaps a counter, and all that a loop uses from outside."""

    def __init__(self, caller: Frame, loop: Loop, counters: Sequence[Var] = ()) -> None:
        self._caller, self._writes = caller, loop.summary.writes
        variables, storages = sorted(loop.summary.uses, key=attrgetter("serial")), _pinned(loop)
        self.arguments = [*(caller.values[var] for var in variables), *map(caller.base, storages)]
        types = [POINTER] * len(Context._fields) + [INT64] * len(counters) + [x.type for x in self.arguments]
        builder = define(caller.builder.module, "nest", INT32, types, noalias=True)
        params = iter(builder.function.args)
        context = Context(*(next(params) for _ in Context._fields))
        self.frame = Frame(
            caller.unit, builder, context, slots.Slots(context.table, None if counters else caller.slots)
        )
        self.frame.values.update(zip([*counters, *variables], params, strict=False))
        self.frame.addresses.update(zip(storages, params, strict=True))
        self.frame.distinct.update(storages)
        # A cell on its own stack can stay in a register.
        self._cells = {x: self.frame.addresses[x.storage] for x in map(caller.cells.get, storages) if x}
        for cell, address in self._cells.items():
            self.frame.allocate(cell, None)
            self._copy(cell, address, self.frame.addresses[cell.storage])

    def finish(self) -> ir.Function:
        """The first function of the module that has the same text."""
        for cell, address in self._cells.items():
            if cell.storage in self._writes:
                self._copy(cell, self.frame.addresses[cell.storage], address)
        self.frame.builder.ret(INT32(0))
        function = self.frame.builder.function
        function.attributes.add("noinline")
        function.linkage = "external"
        first = self._caller.unit.functions.setdefault(str(function).replace(function.name, "", 1), function)
        first.effort = max(first.effort, function.effort)
        if first is not function:
            del function.module.globals[function.name]
        return first

    def _copy(self, cell: Buffer, source: ir.Value, target: ir.Value) -> None:
        self.frame.builder.store(self.frame.builder.load(source, typ=scalar.llvm_type(cell.dtype)), target)


def emit_in_function(frame: Frame, loop: Loop, emit_loop: Callable[[Frame, Loop], None]) -> None:
    callee, builder = _Callee(frame, loop), frame.builder
    emit_loop(callee.frame, loop)
    frame.slots.count = max(frame.slots.count, callee.frame.slots.count)
    status = builder.call(callee.finish(), [*frame.context, *callee.arguments])
    with builder.if_then(is_true(builder, status), likely=False):
        builder.ret(status)


def emit_on_threads(frame: Frame, loop: Loop, emit_block: Callable[[Frame, Block], None]) -> None:
    """Each chunk has slots of its own, and a row for its status and the details of its failure."""
    callee, builder, known_failures = (
        _Callee(frame, loop, [loop.counter]),
        frame.builder,
        len(frame.unit.failures),
    )
    emit_block(callee.frame, loop.body)
    function, slot_count, chunks = callee.finish(), callee.frame.slots.count, frame.scalar(loop.count)
    may_fail = frame.unit.failures[known_failures:] or (frame.unit.callees and Call in loop.summary.kinds)
    words = frame.unit.detail_count if may_fail else 0
    row = ir.ArrayType(INT64, 1 + words)
    rows = stack_slot(builder, ir.ArrayType(row, MOST_CHUNKS))

    def task(builder: ir.IRBuilder, watch: ir.Value, chunk: ir.Value, received: list[ir.Value]) -> None:
        table, own_row = slots.new_table(builder, slot_count), item(builder, received[0], chunk, row)
        context = Context(table, item(builder, own_row, 1, INT64), watch, POINTER(None))
        status = builder.call(function, [*context, chunk, *received[1:]])
        if words:
            builder.store(status, own_row)
        slots.free_table(builder, table, slot_count)
        builder.ret(status)

    def on_threads() -> None:
        outcome = threads.run_chunks(builder, frame.context.watch, chunks, [rows, *callee.arguments], task)
        with builder.if_then(builder.icmp_signed("<", outcome, chunks if words else ZERO), likely=False):
            failed = item(builder, rows, outcome, row)
            copy_bytes(builder, frame.context.details, item(builder, failed, 1, INT64), INT64(8 * words))
            builder.ret(builder.load(failed, typ=INT32))

    if slot_count or loop.count.constant:
        return on_threads()
    with builder.if_else(builder.icmp_signed("==", chunks, ONE)) as (alone, together):
        with alone:
            status = builder.call(function, [*frame.context, ZERO, *callee.arguments])
            with builder.if_then(is_true(builder, status), likely=False):
                builder.ret(status)
        with together:
            return on_threads()
