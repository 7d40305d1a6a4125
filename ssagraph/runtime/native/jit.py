"""Optimises an LLVM module for this processor, and loads it."""

from __future__ import annotations

import weakref

from llvmlite import binding, ir


class MachineCode:
    """The functions of a module stay callable as long as this object lives."""

    def __init__(self, module: ir.Module) -> None:
        machine = _host_machine()
        self._module = binding.parse_assembly(str(module), binding.create_context())
        self._module.triple, self._module.data_layout = machine.triple, str(machine.target_data)
        self._module.verify()
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = tuning.slp_vectorization = True
        passes = binding.create_pass_builder(machine, tuning)
        passes.getModulePassManager().run(self._module, passes)
        self._engine = binding.create_mcjit_compiler(self._module, machine)
        self._engine.finalize_object()
        # Keeps the engine out of garbage cycles, in which its context could be freed before it.
        weakref.finalize(self, self._engine.close).atexit = False

    def address(self, function: str) -> int:
        return int(self._engine.get_function_address(function))

    def __str__(self) -> str:
        return str(self._module)


def _host_machine() -> binding.TargetMachine:
    """A new one each time, since an engine takes over the machine that it is given."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(), features=binding.get_host_cpu_features().flatten(), opt=2, jit=True
    )
