"""Emits the calls to `thread_pool.ll`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ssagraph.codegen import llvm_ir as ir

from .instructions import BIT, INT32, INT64, POINTER, ZERO, declare, define, item, stack_slot

MUST_STOP, RUN_CHUNKS = "ssagraph.must_stop", "ssagraph.run_chunks"
# The status of a run in which a signal handler raised. Its exception is left set.
INTERRUPTED = -1
# These mirror `thread_pool.ll`.
_FUEL = 1 << 20
_WATCH = ir.LiteralStructType([INT64, INT64, POINTER, INT64])


def new_watch(builder: ir.IRBuilder) -> ir.Value:
    fresh = _WATCH([INT64(_FUEL), ZERO, POINTER(None), ZERO])
    return stack_slot(builder, _WATCH, builder.insert_value(fresh, stack_slot(builder, INT64, ZERO), 2))


def spend(builder: ir.IRBuilder, watch: ir.Value, work: ir.Value) -> None:
    """Count work done, and now and then see whether the function must return, interrupted."""
    fuel = builder.sub(builder.load(watch, typ=INT64), work)
    builder.store(fuel, watch)
    with builder.if_then(builder.icmp_signed("<", fuel, ZERO), likely=False):
        with builder.if_then(builder.call(declare(builder.module, MUST_STOP, BIT, POINTER), [watch])):
            builder.ret(INT32(INTERRUPTED))


def run_chunks(
    builder: ir.IRBuilder,
    watch: ir.Value,
    chunks: ir.Value,
    arguments: Sequence[ir.Value],
    emit_task: Callable[[ir.IRBuilder, ir.Value, ir.Value, list[ir.Value]], None],
) -> ir.Value:
    """Run what `emit_task(builder, watch, chunk, arguments)` emits, and which returns a status, per chunk.

    Returns from the present function if interrupted. Gives the lowest chunk that failed, or else `chunks`.
    """
    cell = ir.ArrayType(INT64, 2)
    context = stack_slot(builder, ir.ArrayType(cell, len(arguments)))
    task = define(builder.module, "task", INT32, [POINTER, INT64, POINTER])
    received, chunk, own_watch = task.function.args
    loaded = []
    for position, argument in enumerate(arguments):
        builder.store(argument, item(builder, context, position, cell))
        loaded.append(task.load(item(task, received, position, cell), typ=argument.type))
    emit_task(task, own_watch, chunk, loaded)
    runner = declare(builder.module, RUN_CHUNKS, INT64, POINTER, POINTER, INT64, POINTER)
    outcome = builder.call(runner, [task.function, context, chunks, watch])
    with builder.if_then(builder.icmp_signed("<", outcome, ZERO), likely=False):
        builder.ret(INT32(INTERRUPTED))
    return outcome
