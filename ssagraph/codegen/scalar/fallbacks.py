"""A way out of a formula for the rare operands that it cannot take, which leaves its loop vectorisable."""

from collections.abc import Sequence

from llvmlite import ir

from .functions import call_internal, declare
from .values import Bit
from .vectors import Emitter, any_lane, replace_lanes

# More lanes than any loop is given.
_UNUSED_LANES = 1024


def mend_lanes(
    holds: Bit, result: ir.Value, name: str, operands: Sequence[ir.Value], fallback: Emitter
) -> ir.Value:
    """`result` where `holds`, and in the other lanes what `fallback` computes from their elements."""
    builder, before, fails = holds.builder, holds.builder.block, (~holds).llvm
    rare, after = builder.append_basic_block("rare"), builder.append_basic_block("mended")
    builder.cbranch(any_lane(builder, fails), rare, after).set_weights([1, 2000])
    builder.position_at_end(rare)
    mended = replace_lanes(builder, name, fails, result, operands, fallback)
    builder.branch(after)
    builder.position_at_end(after)
    merged = builder.phi(result.type)
    merged.add_incoming(result, before)
    merged.add_incoming(mended, rare)
    return merged


def unless(
    holds: Bit, result: ir.Value, name: str, operands: Sequence[ir.Value], fallback: Emitter
) -> ir.Value:
    """`result` where `holds`, and elsewhere what `fallback` computes, in a function called `name`.

    In a vector loop this becomes a test of each lane, so an element's result never depends on its neighbours.
    """

    def define_fallback(builder: ir.IRBuilder, *parameters: ir.Value) -> None:
        for attribute in ("cold", "noinline", "readnone"):
            builder.function.attributes.add(attribute)
        _allow_in_vector_loops(builder.function)
        builder.ret(fallback(builder, parameters))

    def define_choice(builder: ir.IRBuilder, holds: ir.Value, result: ir.Value, *rest: ir.Value) -> None:
        builder.function.attributes.add("alwaysinline")
        with builder.if_then(builder.not_(holds), likely=False):
            builder.ret(call_internal(builder, name, result.type, rest, define_fallback))
        builder.ret(result)

    arguments = [holds.llvm, result, *operands]
    return call_internal(holds.builder, f"{name}.unless", result.type, arguments, define_choice)


def _allow_in_vector_loops(function: ir.Function) -> None:
    """LLVM vectorises a loop with a conditional call only if the callee has a vector form that takes a mask.

    The empty one given here never fits, so LLVM calls the function itself for each lane that needs it.
    """
    types = [
        ir.VectorType(type_, _UNUSED_LANES)
        for type_ in (function.ftype.return_type, *function.ftype.args, ir.IntType(1))
    ]
    variant = declare(function.module, f"{function.name}.vector", types[0], types[1:])
    variant.linkage = "internal"
    variant.attributes.add("naked")
    ir.IRBuilder(variant.append_basic_block()).unreachable()
    mangled = f"_ZGV_LLVM_M{_UNUSED_LANES}{'v' * len(function.args)}_{function.name}({variant.name})"
    # llvmlite's own `add` knows no attributes with values.
    set.add(function.attributes, f'"vector-function-abi-variant"="{mangled}"')
    _keep(function)
    _keep(variant)


def _keep(function: ir.Function) -> None:
    """Stop LLVM from dropping a function or a parameter of it, which would break that correspondence."""
    module, name = function.module, "llvm.compiler.used"
    used = module.globals.get(name) or ir.GlobalVariable(module, ir.PointerType(), name)
    kept = [*(used.initializer.constant if used.initializer else ()), function]
    used.initializer = ir.ArrayType(ir.PointerType(), len(kept))(kept)
    used.value_type, used.linkage, used.section = used.initializer.type, "appending", "llvm.metadata"
