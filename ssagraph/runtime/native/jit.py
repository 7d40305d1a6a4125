"""Turns an LLVM module into object code for this processor, and loads object code."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from llvmlite import binding

from ssagraph.codegen import llvm_ir as ir
from ssagraph.codegen.processor import host
from ssagraph.support import forks

from .symbols import resolve

# Any thread may be in LLVM, to free code or on behalf of another library. This lock is held meanwhile.
forks.GUARDS.append(lambda: binding.ffi.lib._lock)


class ObjectCode(NamedTuple):
    """It holds no address, so it is valid in any process on a like machine."""

    contents: bytes
    # The symbols that it needs from the process.
    imports: tuple[str, ...]


class MachineCode:
    """Loaded object code. Its functions stay callable as long as this object lives."""

    def __init__(self, code: ObjectCode) -> None:
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _host_machine(0))
        # Keeps the engine out of garbage cycles, in which the code could be freed while it is still needed.
        weakref.finalize(self, self._engine.close).atexit = False
        # LLVM would end the process.
        if missing := [symbol for symbol in code.imports if not resolve(symbol)]:
            raise LookupError(f"compiled code needs {', '.join(missing)}, which this process lacks")
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code.contents))
        self._engine.finalize_object()

    def address(self, function: str) -> int:
        return int(self._engine.get_function_address(function))


def assemble(module: ir.Module | str, *, optimise: bool = True) -> ObjectCode:
    machine = _host_machine(2 if optimise else 0)
    with _parsed(module, machine) as parsed:
        if optimise:
            _optimise(parsed, machine)
        symbols = [*parsed.functions, *parsed.global_variables]
        imports = tuple(x.name for x in symbols if x.is_declaration and not x.name.startswith("llvm."))
        return ObjectCode(machine.emit_object(parsed), imports)


def optimised_text(module: ir.Module) -> str:
    machine = _host_machine(2)
    with _parsed(module, machine) as parsed:
        _optimise(parsed, machine)
        return str(parsed)


@contextmanager
def _parsed(module: ir.Module | str, machine: binding.TargetMachine) -> Iterator[binding.ModuleRef]:
    """Left to the garbage collector, as after Ctrl-C, the context could be freed before its module."""
    with binding.parse_assembly(str(module), binding.create_context()) as parsed:
        parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
        parsed.verify()
        yield parsed


def _optimise(parsed: binding.ModuleRef, machine: binding.TargetMachine) -> None:
    tuning = binding.create_pipeline_tuning_options(speed_level=2)
    # The scheduler has put loops in lanes already.
    tuning.loop_vectorization, tuning.slp_vectorization = False, True
    tuning.loop_unrolling = False  # But where a loop asks for it.
    passes = binding.create_pass_builder(machine, tuning)
    pipeline = passes.getModulePassManager()
    try:
        pipeline.run(parsed, passes)
    finally:
        # llvmlite never frees it: its class inherits an empty `_dispose` ahead of this one.
        binding.NewPassManager._dispose(pipeline)
        pipeline.detach()


def _host_machine(level: int) -> binding.TargetMachine:
    """A new one each time, since an engine takes over the machine that it is given."""
    triple, cpu, features = host()
    target = binding.Target.from_triple(triple)
    return target.create_target_machine(cpu=cpu, features=features, opt=level, jit=True)
