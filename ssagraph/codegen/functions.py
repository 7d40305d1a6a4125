"""Emits the functions that a program calls, each as one LLVM function.

`i32 function(context..., inputs..., addresses for its scalar results...)` returns a status, as the entry
point does. Its table of slots starts after the slots that its caller is using.
"""

from __future__ import annotations

from ssagraph.ir.nests import Buffer, LoopProgram, Return

from . import llvm_ir as ir
from . import scalar
from .frames import Context, Frame, Unit
from .instructions import INT32, POINTER, define
from .slots import Slots
from .statements import emit_block


def emit_function(module: ir.Module, unit: Unit, program: LoopProgram) -> None:
    """After the functions that it calls."""
    last = program.body[-1]
    assert isinstance(last, Return)
    types = [POINTER if isinstance(x, Buffer) else scalar.llvm_type(x.dtype) for x in program.inputs]
    types = [*[POINTER] * len(Context._fields), *types, *[POINTER] * len(last.operands)]
    builder = define(module, "function", INT32, types, noalias=True)
    # So it may be compiled on another thread than its callers.
    builder.function.linkage = "external"
    builder.function.attributes.add("noinline")
    params = iter(builder.function.args)
    context = Context(*(next(params) for _ in Context._fields))
    frame = Frame(unit, builder, context, Slots(context.table))
    for given, param in zip(program.inputs, params, strict=False):
        if isinstance(given, Buffer):
            frame.addresses[given.storage] = param
            frame.distinct.add(given.storage)
        else:
            frame.values[given] = param
    emit_block(frame, program.body)
    for result, address in zip(last.operands, params, strict=True):
        builder.store(frame.scalar(result), address)
    builder.ret(INT32(0))
    unit.callees[last] = builder.function, frame.slots.count
