"""A way out of a formula for the rare operands that it cannot take."""

from collections.abc import Callable, Sequence

from ssagraph.codegen import llvm_ir as ir

from .values import Bit, V, select
from .vectors import Emitter, any_lane, replace_lanes


def mend_lanes(
    holds: Bit, result: ir.Value, name: str, operands: Sequence[ir.Value], fallback: Emitter
) -> ir.Value:
    """`result` where `holds`, and in the other lanes what `fallback` computes from their elements."""
    builder = holds.builder
    if holds.lanes == 1:
        return _mended(holds, result, lambda: fallback(builder, operands))
    return _mended(
        holds, result, lambda: replace_lanes(builder, name, (~holds).llvm, result, operands, fallback)
    )


def unless_rare(holds: Bit, result: V, general: Callable[[], V]) -> V:
    """`result` where `holds`. The `general` formula for the other lanes is computed only if there are any."""
    return result.holding(_mended(holds, result.llvm, lambda: select(holds, result, general()).llvm))


def _mended(holds: Bit, result: ir.Value, mend: Callable[[], ir.Value]) -> ir.Value:
    builder, before = holds.builder, holds.builder.block
    rare, after = builder.append_basic_block("rare"), builder.append_basic_block("mended")
    builder.cbranch(any_lane(builder, (~holds).llvm), rare, after, ir.RARE)
    builder.position_at_end(rare)
    mended, last = mend(), builder.block
    builder.branch(after)
    builder.position_at_end(after)
    merged = builder.phi(result.type)
    merged.add_incoming(result, before)
    merged.add_incoming(mended, last)
    return merged
