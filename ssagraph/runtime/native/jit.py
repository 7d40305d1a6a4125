"""Loads object code into this process."""

from __future__ import annotations

import weakref
from typing import NamedTuple

from llvmlite import binding

from ssagraph.codegen.processor import host

from .symbols import resolve


class ObjectCode(NamedTuple):
    """It holds no address, so it is valid in any process on a like machine."""

    # They may call one another.
    objects: tuple[bytes, ...]
    # The symbols that it needs from the process.
    imports: frozenset[str]


class MachineCode:
    """Loaded object code. Its functions stay callable as long as this object lives."""

    def __init__(self, code: ObjectCode) -> None:
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), host_target(0))
        # Keeps the engine out of garbage cycles, in which the code could be freed while it is still needed.
        weakref.finalize(self, self._engine.close).atexit = False
        # LLVM would end the process.
        if missing := [symbol for symbol in sorted(code.imports) if not resolve(symbol)]:
            raise LookupError(f"compiled code needs {', '.join(missing)}, which this process lacks")
        for contents in code.objects:
            self._engine.add_object_file(binding.ObjectFileRef.from_data(contents))
        self._engine.finalize_object()

    def address(self, function: str) -> int:
        return int(self._engine.get_function_address(function))


def host_target(level: int) -> binding.TargetMachine:
    """A new one each time, since an engine takes over the machine that it is given."""
    triple, cpu, features = host()
    target = binding.Target.from_triple(triple)
    return target.create_target_machine(cpu=cpu, features=features, opt=level, jit=True)
