"""Calls to functions that a module declares or defines on first use."""

from collections.abc import Callable, Sequence

from ssagraph.codegen import llvm_ir as ir


def call_external(
    builder: ir.IRBuilder, name: str, result: ir.Type, arguments: Sequence[ir.Value], *, pure: bool = False
) -> ir.Value:
    """Call a function that LLVM knows or the linker finds. A pure call may be moved, merged or dropped."""
    function = builder.module.function(name)
    if function is None:
        function = declare(builder.module, name, result, [argument.type for argument in arguments])
        if pure:
            function.attributes.add("readnone")
    return builder.call(function, arguments)


def call_internal(
    builder: ir.IRBuilder,
    name: str,
    result: ir.Type,
    arguments: Sequence[ir.Value],
    define: Callable[..., object],
) -> ir.Value:
    """Call a function whose body `define(builder, *parameters)` emits, once for each module."""
    function = builder.module.function(name)
    if function is None:
        function = declare(builder.module, name, result, [argument.type for argument in arguments])
        function.linkage = "internal"
        define(ir.IRBuilder(function.append_basic_block("entry")), *function.args)
    return builder.call(function, arguments)


def declare(module: ir.Module, name: str, result: ir.Type, parameters: Sequence[ir.Type]) -> ir.Function:
    function = ir.Function(module, ir.FunctionType(result, parameters), name)
    function.attributes.add("nounwind")
    return function
