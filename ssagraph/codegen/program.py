"""A scheduled program as an LLVM module, and the way in and out of it.

The entry point is `i32 run(inputs, outputs, details, slots)`. All but `details` are rows of 16-byte cells.
A status above 0 numbers the operation that failed, and `details` then holds the values for its message.
"""

from __future__ import annotations

from ssagraph.codegen import llvm_ir as ir
from ssagraph.ir.nests import Buffer, Choose, LoopProgram, Resize, Return, Swap, summarise, walk
from ssagraph.loops.machine import Machine

from . import scalar, slots, threads
from .abi import CELL
from .effort import only_calls, worth_optimising
from .frames import Context, Frame, Unit
from .functions import emit_function
from .instructions import INT32, INT64, POINTER, ZERO, copy_bytes, define, item
from .statements import emit_block
from .unrolling import worth_unrolling

ENTRY = "run"


class Codegen:
    """Inputs: a cell for each of the program's, and then those that lead back to Python.

    Outputs: for each result a cell, and then one for each of its sizes.
    """

    def __init__(self, program: LoopProgram, machine: Machine) -> None:
        *callees, _ = programs = program.with_callees()
        statements = tuple(statement for own in programs for statement in own.body)
        swapped, grown = (
            summarise(x for x in walk(statements) if isinstance(x, kind)).writes for kind in (Swap, Resize)
        )
        returned = program.body[-1].summary.reads
        chosen = {x.buffer.storage for x in walk(statements) if isinstance(x, Choose)}
        self.module = ir.Module()
        hot = {loop for own in programs for loop in worth_optimising(own.body)}
        self.unit = Unit(
            machine, swapped | grown, swapped, returned, chosen, set(worth_unrolling(statements)), hot
        )
        for callee in callees:
            emit_function(self.module, self.unit, callee)
        builder = define(self.module, ENTRY, INT32, [POINTER] * 4, noalias=True)
        builder.function.linkage = "external"
        inputs, outputs, details, table = builder.function.args
        context = Context(
            table, details, threads.new_watch(builder), item(builder, inputs, len(program.inputs), CELL)
        )
        frame = Frame(self.unit, builder, context, slots.Slots(table))
        for position, given in enumerate(program.inputs):
            cell = item(builder, inputs, position, CELL)
            if isinstance(given, Buffer):
                frame.addresses[given.storage] = builder.load(cell, typ=POINTER)
            else:
                frame.values[given] = builder.load(cell, typ=scalar.llvm_type(given.dtype))
        emit_block(frame, program.body)
        if builder.function.effort is ir.Effort.LEAN and only_calls(program.body):
            builder.function.effort = ir.Effort.NONE
        assert isinstance(program.body[-1], Return)
        _write_outputs(frame, program.body[-1], outputs)
        self.slot_count = frame.slots.count


def _write_outputs(frame: Frame, results: Return, outputs: ir.Value) -> None:
    builder = frame.builder
    # First what can fail, while the table still owns everything.
    for array in results.values:
        if isinstance(array, Buffer) and array.storage in frame.distinct:
            on_stack = frame.addresses.pop(array.storage)
            frame.slots.claim(array.storage)
            frame.reserve(array, None, keep=False)
            copy_bytes(builder, frame.base(array.storage), on_stack, frame.bytes(array))
    contents: list[tuple[ir.Value, ...]] = []
    for result in results.values:
        if not isinstance(result, Buffer):
            contents.append((frame.scalar(result),))
            continue
        if result.storage.is_visible:
            contents.append((frame.base(result.storage), INT64(slots.BORROWED)))
        else:
            contents.append((frame.slots.give_away(builder, result.storage, frame.bytes(result)), ZERO))
        contents += [(frame.scalar(size),) for size in result.shape]
    for position, words in enumerate(contents):
        for offset, word in enumerate(words):
            builder.store(word, item(builder, outputs, 2 * position + offset, INT64))
    builder.ret(INT32(0))
