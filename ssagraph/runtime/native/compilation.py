"""Has LLVM turn a module into object code: in parts, which are compiled side by side.

llvmlite holds one lock around every call, since its users may share a context. Here each part has a context
and a target machine of its own, which LLVM lets a thread use freely. So the two long calls go without that
lock, and like all the others they release the GIL.
"""

from __future__ import annotations

import contextlib
import ctypes
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import binding

from ssagraph.codegen import llvm_ir as ir
from ssagraph.codegen.llvm_ir import Effort
from ssagraph.support import forks

from .cores import thread_count
from .jit import ObjectCode, host_target
from .partition import partition

# The scheduler has done the rest: it has hoisted, merged, promoted and vectorised.
_LEAN = (
    *("sroa", "simplify_cfg", "loop_rotate", "loop_unroll", "sroa", "instruction_combine"),
    # The accesses under a mask each branch on the same test.
    *("jump_threading", "simplify_cfg"),
)


class Compilation(threading.Thread):
    """Of some modules as one. With `in_background` it runs meanwhile, if a thread is to be had."""

    def __init__(self, texts: Sequence[str], effort: Effort, *, in_background: bool) -> None:
        # A daemon could have LLVM torn down under it.
        super().__init__(name="ssagraph compiler", daemon=False)
        self._outcome: ObjectCode | BaseException
        self._finished = threading.Event()
        # The short calls come first, since the thread would have to wait for the GIL after each of them.
        self._unit = _Unit(texts, effort)
        if in_background:
            with contextlib.suppress(RuntimeError):
                self.start()
        if self.ident is None:
            self._outcome = self._unit.compile()
            self._finished.set()

    def run(self) -> None:
        try:
            self._outcome = self._unit.compile()
        except BaseException as error:
            self._outcome = error
        del self._unit
        self._finished.set()

    def wait(self) -> None:
        # Before Python 3.13, a thread counts as ended once Ctrl-C has interrupted a `join`.
        self._finished.wait()
        if self.ident is not None:
            self.join()

    def result(self) -> ObjectCode:
        self.wait()
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        return self._outcome


class _Unit:
    """A parsed module, with all else that LLVM needs for it."""

    def __init__(self, texts: Sequence[str], effort: Effort) -> None:
        self._effort, self._machine = effort, host_target(0 if effort is Effort.NONE else 2)
        context = binding.create_context()
        self.module, *others = (binding.parse_assembly(text, context) for text in texts)
        # Left to the garbage collector, as after Ctrl-C, the context could be freed before its module.
        weakref.finalize(self, self.module.close).atexit = False
        for other in others:
            self.module.link_in(other)
        self.module.triple, self.module.data_layout = self._machine.triple, str(self._machine.target_data)
        self.module.verify()

    def compile(self) -> ObjectCode:
        with self.module:
            self.optimise()
            contents = self._emit()
            symbols = [*self.module.functions, *self.module.global_variables]
            imports = [x.name for x in symbols if x.is_declaration and not x.name.startswith("llvm.")]
            return ObjectCode((contents,), frozenset(imports))

    def optimise(self) -> None:
        if self._effort is Effort.NONE:
            return
        tuning = binding.create_pipeline_tuning_options(speed_level=2)
        # The scheduler has put loops in lanes already.
        tuning.loop_vectorization, tuning.slp_vectorization = False, True
        tuning.loop_unrolling = False  # But where a loop asks for it.
        builder = binding.create_pass_builder(self._machine, tuning)
        if self._effort is Effort.FULL:
            passes = builder.getModulePassManager()
        else:
            passes = binding.create_new_module_pass_manager()
            for name in _LEAN:
                getattr(passes, f"add_{name}_pass")()
        try:
            _unlocked("RunNewModulePassManager", passes, self.module, builder)
        finally:
            # llvmlite never frees it: its class inherits an empty `_dispose` ahead of this one.
            binding.NewPassManager._dispose(passes)
            passes.detach()

    def _emit(self) -> bytes:
        library, as_object = binding.ffi.lib, 1
        with binding.ffi.OutputString() as error:
            buffer = _unlocked("TargetMachineEmitToMemory", self._machine, self.module, as_object, error)
            if not buffer:
                raise RuntimeError(str(error))
        try:
            return ctypes.string_at(
                library.LLVMPY_GetBufferStart(buffer), library.LLVMPY_GetBufferSize(buffer)
            )
        finally:
            library.LLVMPY_DisposeMemoryBuffer(buffer)


def assemble(module: ir.Module) -> ObjectCode:
    with forks.postponed():
        threads = thread_count()
        parts = partition(module, threads)
        compilations = [
            Compilation(
                [module.part(part.functions)],
                part.effort,
                in_background=threads > 1 and part is not parts[-1],
            )
            for part in parts
        ]
        codes = [compilation.result() for compilation in compilations]
    imports = frozenset().union(*(code.imports for code in codes)) - {x.name for x in module.exported}
    return ObjectCode(tuple(contents for code in codes for contents in code.objects), imports)


def optimised_text(module: ir.Module) -> str:
    texts = []
    with forks.postponed():
        for part in partition(module, 1):
            unit = _Unit([module.part(part.functions)], part.effort)
            unit.optimise()
            texts.append(str(unit.module))
        whole = _Unit(texts, Effort.NONE)
        return str(whole.module)


def _unlocked(name: str, *args: Any) -> Any:
    """Call a function of llvmlite's library. Should the way around its lock be gone, threads take turns."""
    function = getattr(binding.ffi.lib, f"LLVMPY_{name}")
    return getattr(function, "_cfn", function)(*args)


@contextlib.contextmanager
def _around_fork() -> Iterator[None]:
    for thread in threading.enumerate():
        if isinstance(thread, Compilation):
            thread.wait()
    # Any thread may be in LLVM, to free code or on behalf of another library.
    with binding.ffi.lib._lock:
        yield


forks.GUARDS.append(_around_fork)
