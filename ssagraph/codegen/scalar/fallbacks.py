"""A way out of a formula for the rare operands that it cannot take."""

from collections.abc import Sequence

from llvmlite import ir

from .values import Bit
from .vectors import Emitter, any_lane, replace_lanes


def mend_lanes(
    holds: Bit, result: ir.Value, name: str, operands: Sequence[ir.Value], fallback: Emitter
) -> ir.Value:
    """`result` where `holds`, and in the other lanes what `fallback` computes from their elements."""
    builder, before, fails = holds.builder, holds.builder.block, (~holds).llvm
    rare, after = builder.append_basic_block("rare"), builder.append_basic_block("mended")
    builder.cbranch(any_lane(builder, fails), rare, after).set_weights([1, 2000])
    builder.position_at_end(rare)
    is_single = holds.lanes == 1
    mended = (
        fallback(builder, operands)
        if is_single
        else replace_lanes(builder, name, fails, result, operands, fallback)
    )
    last = builder.block
    builder.branch(after)
    builder.position_at_end(after)
    merged = builder.phi(result.type)
    merged.add_incoming(result, before)
    merged.add_incoming(mended, last)
    return merged
