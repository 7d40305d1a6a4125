"""A planned program as an LLVM module, and the way in and out of it.

The entry point is `i32 run(inputs, outputs, details, slots)`. All but `details` are rows of 16-byte cells.
A status above 0 numbers the operation that failed, and `details` then holds the values for its message.
"""

from __future__ import annotations

from llvmlite import ir

from ssagraph.analysis.lineage import Lineage
from ssagraph.ir import type_of
from ssagraph.memory.buffers import Plan
from ssagraph.ops.shapes import constant

from . import slots as memory
from . import threads
from .abi import CELL
from .control import emit_region
from .frames import Context, Frame, Unit, llvm_type
from .instructions import INT32, INT64, POINTER, define, item

ENTRY, SWEEP = "run", "sweep"


class Codegen:
    """Inputs: a cell per parameter, then per constant, then those that lead back to Python.

    Outputs: per result a cell, then one per size.
    """

    def __init__(self, plan: Plan) -> None:
        body = plan.program.body
        unit = Unit(plan, Lineage(body))
        self.module = ir.Module("program")
        self.constants = [op for op in body.walk() if op.kind is constant]
        self.failures, self.callbacks = unit.failures, unit.callbacks
        builder = define(self.module, ENTRY, INT32, [POINTER] * 4, noalias=True)
        builder.function.linkage = "external"
        inputs, outputs, details, table = builder.function.args
        given = [*body.params, *(operation.result for operation in self.constants)]
        context = Context(table, details, threads.new_watch(builder), item(builder, inputs, len(given), CELL))
        frame = Frame(unit, builder, context, memory.Slots(builder, table))
        for position, value in enumerate(given):
            loaded = builder.load(item(builder, inputs, position, CELL), typ=llvm_type(value))
            if position in plan.donated and value.type.shape:
                frame.slots.borrow(value, loaded)
            else:
                frame.values[value] = loaded
        emit_region(frame, body)
        _write_outputs(frame, outputs)
        self.slot_count = frame.slots.count
        memory.define_sweep(self.module, SWEEP, self.slot_count)


def _write_outputs(frame: Frame, outputs: ir.Value) -> None:
    builder, results = frame.builder, frame.unit.plan.program.body.results
    # First what can fail, while the table still owns everything.
    slots = {x: frame.move_to_slot(x, x.operation) for x in results if type_of(x).shape}
    contents: list[tuple[ir.Value, ...]] = []
    for result in results:
        if type_of(result).shape:
            contents.append(frame.slots.give_away(slots[result], frame.bytes(result)))
        else:
            contents.append((frame.scalar(result),))
        contents += [(frame.scalar(size),) for size in type_of(result).shape]
    for position, words in enumerate(contents):
        for offset, word in enumerate(words):
            builder.store(word, item(builder, outputs, 2 * position + offset, INT64))
    builder.ret(INT32(0))
