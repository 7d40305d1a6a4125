"""LLVM vectors, and what treats a scalar as a vector of one lane.

A complex vector is a struct of two real vectors.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ssagraph.codegen import llvm_ir as ir

from ..processor import has_feature
from .functions import call_external, call_internal

# Emits a result, given a builder and the operands.
Emitter = Callable[[ir.IRBuilder, Sequence[ir.Value]], ir.Value]

_BIT, _INT32, _INT64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)


def lanes_of(type_: ir.Type) -> int:
    if isinstance(type_, ir.LiteralStructType):
        type_ = type_.elements[0]
    return type_.count


def vector_type(element: ir.Type, lanes: int) -> ir.Type:
    if lanes == 1:
        return element
    if isinstance(element, ir.LiteralStructType):
        return ir.LiteralStructType([ir.VectorType(part, lanes) for part in element.elements])
    return ir.VectorType(element, lanes)


def filled(type_: ir.Type, number: Any) -> ir.Constant:
    """The constant with this number in every lane. For a struct, give a number for each part."""
    if isinstance(type_, ir.LiteralStructType):
        return type_(list(map(filled, type_.elements, number)))
    return type_(number)


def known_number(value: ir.Value) -> Any:
    """What `filled` was given to make this value, or else None."""
    if not isinstance(value, ir.Constant):
        return None
    if isinstance(value.type, ir.LiteralStructType) and isinstance(value.constant, list):
        numbers = list(map(known_number, value.constant))
        return None if None in numbers else numbers
    return value.constant if isinstance(value.constant, int | float) else None


def split(builder: ir.IRBuilder, value: ir.Value) -> list[ir.Value]:
    """The two parts of a complex value, or any other value alone."""
    if not isinstance(value.type, ir.LiteralStructType):
        return [value]
    if isinstance(value, ir.Constant) and known_number(value) is not None:
        return list(value.constant)
    return [builder.extract_value(value, index) for index in (0, 1)]


def join(builder: ir.IRBuilder, parts: Sequence[ir.Value]) -> ir.Value:
    """The inverse of `split`."""
    if len(parts) == 1:
        return parts[0]
    whole: ir.Value = ir.LiteralStructType([part.type for part in parts])(ir.Undefined)
    for index, part in enumerate(parts):
        whole = builder.insert_value(whole, part, index)
    return whole


def splat(builder: ir.IRBuilder, element: ir.Value, lanes: int) -> ir.Value:
    """The vector with this element in every lane."""
    if lanes == 1:
        return element
    if (number := known_number(element)) is not None:
        return filled(vector_type(element.type, lanes), number)

    def broadcast(part: ir.Value) -> ir.Value:
        single = builder.insert_element(
            filled(ir.VectorType(part.type, lanes), ir.Undefined), part, _INT32(0)
        )
        return builder.shuffle_vector(single, single, filled(ir.VectorType(_INT32, lanes), 0))

    return join(builder, [broadcast(part) for part in split(builder, element)])


def select(builder: ir.IRBuilder, bits: ir.Value, a: ir.Value, b: ir.Value) -> ir.Value:
    """`a` where a bit is set, and `b` elsewhere. There is one bit for each lane, or one for them all."""
    if lanes_of(bits.type) == 1:
        return builder.select(bits, a, b)
    pairs = zip(split(builder, a), split(builder, b), strict=True)
    return join(builder, [builder.select(bits, *pair) for pair in pairs])


def any_lane(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    """Whether any bit is set, as an i1."""
    word = builder.bitcast(bits, ir.IntType(lanes_of(bits.type)))
    return builder.icmp_unsigned("!=", word, word.type(0))


def lane_bits(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    """A vector of bits as an i64."""
    return builder.zext(builder.bitcast(bits, ir.IntType(lanes_of(bits.type))), _INT64)


def extract_lane(builder: ir.IRBuilder, vector: ir.Value, lane: ir.Value) -> ir.Value:
    return join(builder, [builder.extract_element(part, lane) for part in split(builder, vector)])


def insert_lane(builder: ir.IRBuilder, vector: ir.Value, element: ir.Value, lane: ir.Value) -> ir.Value:
    pairs = zip(split(builder, vector), split(builder, element), strict=True)
    return join(builder, [builder.insert_element(*pair, lane) for pair in pairs])


def masked(
    builder: ir.IRBuilder, name: str, type_: ir.Type, operands: list[ir.Value], mask: ir.Value | None
) -> ir.Value:
    """A `load`, `store`, `gather` or `scatter` of those lanes of a vector that are on."""
    is_read = name in ("load", "gather")
    alignment = type_.element.width // 8
    mask = mask or filled(ir.VectorType(_BIT, type_.count), 1)
    if name == "store" and isinstance(type_.element, ir.IntType) and alignment < 8:
        mask = _hidden_from_llvm(builder, mask)
    arguments = [*operands, _INT32(alignment), mask, *([filled(type_, 0)] if is_read else [])]
    pointer = "p0" if name in ("load", "store") else f"v{type_.count}p0"
    symbol = f"llvm.masked.{name}.{type_.intrinsic_name}.{pointer}"
    return call_external(builder, symbol, type_ if is_read else ir.VoidType(), arguments)


def _hidden_from_llvm(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    """The same mask, but never a constant.

    For AVX-512, LLVM folds a truncation into a masked store. If it knows that just one lane is on, it then
    stores that lane at its former width, over the elements that follow.
    """
    if not has_feature("avx512f"):
        return mask
    zero = builder.opaque(_INT32(0))
    return builder.or_(mask, splat(builder, builder.trunc(zero, _BIT), mask.type.count))


def replace_lanes(
    builder: ir.IRBuilder,
    name: str,
    bits: ir.Value,
    vector: ir.Value,
    operands: Sequence[ir.Value],
    emit: Emitter,
) -> ir.Value:
    """The vector, with what `emit` makes of the operands' elements in each lane whose bit is set.

    At least one must be. The loop over them is in a function, which all uses of the same name share.
    """

    def define(body: ir.IRBuilder, word: ir.Value, first: ir.Value, *parameters: ir.Value) -> None:
        for attribute in ("noinline", "optsize", "readnone"):
            body.function.attributes.add(attribute)
        entry, loop, done = body.block, body.append_basic_block("loop"), body.append_basic_block("done")
        body.branch(loop)

        body.position_at_end(loop)
        left, before = body.phi(_INT64), body.phi(first.type)
        lane = call_external(body, "llvm.cttz.i64", _INT64, [left, _BIT(1)])
        element = emit(body, [extract_lane(body, parameter, lane) for parameter in parameters])
        after, rest = insert_lane(body, before, element, lane), body.and_(left, body.sub(left, _INT64(1)))
        for phi, initial, later in (left, word, rest), (before, first, after):
            phi.add_incoming(initial, entry)
            phi.add_incoming(later, body.block)
        body.cbranch(body.icmp_unsigned("!=", rest, _INT64(0)), loop, done)

        body.position_at_end(done)
        body.ret(after)

    lanes = lanes_of(vector.type)
    word = lane_bits(builder, bits)
    return call_internal(builder, f"{name}.x{lanes}", vector.type, [word, vector, *operands], define)
