"""Small pieces of LLVM IR that the other modules share."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ssagraph.codegen import llvm_ir as ir

BIT, INT32, INT64, POINTER = ir.IntType(1), ir.IntType(32), ir.IntType(64), ir.PointerType()
ZERO, ONE = INT64(0), INT64(1)
# In iterations, and in instructions.
_SHORT_LOOP, _MOST_UNROLLED = 16, 400


def is_true(builder: ir.IRBuilder, flag: ir.Value) -> ir.Value:
    """A bool, which is a byte, as the bit that a branch takes."""
    return builder.icmp_unsigned("!=", flag, flag.type(0))


def stack_slot(builder: ir.IRBuilder, type_: ir.Type, initial: ir.Value | None = None) -> ir.Value:
    """A local variable. It goes in the entry block, from where LLVM moves it into a register."""
    slot = ir.IRBuilder(builder.function.blocks[0]).alloca(type_)
    if initial is not None:
        builder.store(initial, slot)
    return slot


def item(builder: ir.IRBuilder, base: ir.Value, offset: ir.Value | int, type_: ir.Type) -> ir.Value:
    """The address of element `offset` in an array of `type_`."""
    offset = INT64(offset) if isinstance(offset, int) else offset
    return builder.gep(base, [offset], inbounds=True, source_etype=type_)


def smaller(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def larger(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> ir.Value:
    return builder.select(builder.icmp_signed(">", a, b), a, b)


def product(builder: ir.IRBuilder, factors: Sequence[ir.Value]) -> ir.Value:
    return functools.reduce(builder.mul, factors) if factors else ONE


def trailing_zeros(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    """Of an i64 that is not 0."""
    return builder.call(declare(builder.module, "llvm.cttz.i64", INT64, INT64, BIT), [word, BIT(1)])


def copy_bytes(builder: ir.IRBuilder, target: ir.Value, source: ir.Value, count: ir.Value) -> None:
    memcpy = declare(builder.module, "llvm.memcpy.p0.p0.i64", ir.VoidType(), POINTER, POINTER, INT64, BIT)
    builder.call(memcpy, [target, source, count, BIT(0)])


def declare(module: ir.Module, name: str, result: ir.Type, *params: ir.Type) -> ir.Function:
    return module.function(name) or ir.Function(module, ir.FunctionType(result, params), name)


def define(
    module: ir.Module, name: str, result: ir.Type, params: Sequence[ir.Type], *, noalias: bool = False
) -> ir.IRBuilder:
    """Start an internal function. Its entry block is kept for stack slots."""
    function = ir.Function(module, ir.FunctionType(result, params), module.get_unique_name(name))
    function.linkage, function.noalias = "internal", noalias
    function.attributes.add("nounwind")
    builder = ir.IRBuilder(function.append_basic_block("entry"))
    start = function.append_basic_block("start")
    builder.branch(start)
    builder.position_at_end(start)
    return builder


def export(module: ir.Module, name: str, result: ir.Type, params: Sequence[ir.Type]) -> ir.IRBuilder:
    """Start a function that can be called from outside the module."""
    builder = define(module, name, result, params)
    builder.function.linkage = "external"
    return builder


@contextmanager
def counted_loop(
    builder: ir.IRBuilder, stop: ir.Value, start: ir.Value = ZERO, step: int = 1, *, may_unroll: bool = False
) -> Iterator[ir.Value]:
    trips = None
    if isinstance(start, ir.Constant) and isinstance(stop, ir.Constant):
        trips = -((start.constant - stop.constant) // step)
    if trips == 1:
        yield start
        return
    before = builder.block
    with builder.loop() as test:
        after, body = map(builder.append_basic_block, ("after", "body"))
        counter = builder.phi(INT64)
        counter.add_incoming(start, before)
        builder.cbranch(builder.icmp_signed("<", counter, stop), body, after)
        builder.position_at_end(body)
        yield counter
        counter.add_incoming(builder.add_nsw(counter, INT64(step)), builder.block)
        builder.branch(test, unroll=may_unroll and trips is not None and _is_short(body, trips))
    builder.position_at_end(after)


def _is_short(body: ir.Block, trips: int) -> bool:
    """With constant subscripts, arrays on the stack become registers. The loop's blocks are the last ones.

    Left to itself LLVM copies every body many times, which costs more compile time than it ever saves.
    """
    blocks = [body, *itertools.takewhile(lambda block: block is not body, reversed(body.function.blocks))]
    return 0 < trips <= _SHORT_LOOP and trips * sum(len(x.instructions) + 1 for x in blocks) <= _MOST_UNROLLED
