"""Calls a compiled program, and raises its errors."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ssagraph.codegen.abi import address_of
from ssagraph.codegen.program import ENTRY
from ssagraph.errors import out_of_memory
from ssagraph.ir import Operation, Program, Type, type_of
from ssagraph.ir.nests import LoopProgram
from ssagraph.memory.buffers import Plan
from ssagraph.ops.checks import blame_operation, check
from ssagraph.ops.warning import warn
from ssagraph.support import forks

from ..bundles import Tables
from ..executable import Executable
from . import thread_pool  # noqa: F401 - registers the symbols that programs call it by
from .binaries import CacheEntry, Failure, Interface, compile_plan, generate
from .callbacks import HOST_CELLS, Callbacks, Host, packed
from .compilation import optimised_text
from .entry import Input, Kind, Result, Table
from .extension import entry_for, prepare
from .jit import MachineCode
from .workspaces import Workspaces

_PYTHON_KINDS = {"b": Kind.BOOL, "i": Kind.INT, "f": Kind.FLOAT, "c": Kind.COMPLEX}


class NativeExecutable(Executable):
    """The program is planned only if its code is not in the disk cache."""

    def __init__(
        self,
        program: Program,
        written: Mapping[int, int],
        make_plan: Callable[[], Plan],
        tables: Tables | None = None,
    ) -> None:
        super().__init__(program)
        self._make_plan = make_plan
        prepare()
        cached = CacheEntry((program.body, dict(written)))
        code, interface = cached.load() or cached.store(*compile_plan(make_plan()))
        enter = _entry(program, code, interface, tables or {})
        callbacks = Callbacks(interface.callbacks) if interface.callbacks else None
        # A method would make a cycle, and so delay the freeing of kept memory until a collection.
        workspaces = Workspaces(code, interface.slot_count)
        with_slots = functools.partial(_enter_with_slots, enter, callbacks, workspaces)
        self._enter = with_slots if callbacks or interface.keeps_blocks else enter
        self.direct = None if callbacks else self._enter

    @forks.cached_property
    def plan(self) -> Plan:
        return self._make_plan()

    @property
    def loops(self) -> LoopProgram:
        """The program as it is scheduled."""
        return generate(self.plan)[0]

    @property
    def stages(self) -> dict[str, LoopProgram]:
        """The loops after each transformation, by its name."""
        found: dict[str, LoopProgram] = {}
        generate(self.plan, found.__setitem__)
        return found

    @property
    def code(self) -> str:
        """The optimised LLVM IR."""
        return optimised_text(generate(self.plan)[1].module)

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        return self._enter(*inputs)


def _enter_with_slots(
    enter: Callable[..., list[Any]], callbacks: Callbacks | None, workspaces: Workspaces, *inputs: Any
) -> list[Any]:
    slots, results = workspaces.take(), None
    try:
        if callbacks:
            inputs = tuple(map(packed, inputs))
            host = Host(callbacks, (slots, inputs, enter))
            with np.errstate(all="ignore"):
                results = enter(*inputs, *host.cells(), slots)
        else:
            results = enter(*inputs, slots)
        return results
    finally:
        workspaces.give_back(slots, failed=results is None)
        del slots  # Or a handler of MemoryError would hold the run's memory, through the traceback.


def _entry(
    program: Program, code: MachineCode, interface: Interface, tables: Tables
) -> Callable[..., list[Any]]:
    """A function of the inputs, those in `tables`, and the cells of a `Host` and slots if it needs them."""
    params = program.body.params
    inputs = [Input(_kind(p.type), position, p.type.dtype.itemsize) for position, p in enumerate(params)]
    inputs += [Input(Kind.FIXED, 0, address_of(constant)) for constant in interface.constants]
    fail = functools.partial(_fail, interface.failures)
    inputs.append(Input(Kind.FIXED, 0, id(fail)))
    first = len(params) + sum(map(len, tables.values()))
    inputs += [Input(Kind.INT, first + k) for k in range(HOST_CELLS if interface.callbacks else 0)]
    arguments = itertools.count(len(params))
    for position, items in tables.items():
        inputs[position] = Input(Kind.TABLE, 0, len(inputs)) if items else Input(Kind.FIXED, 0, 0)
        inputs += [Input(_kind(type_), next(arguments), type_.dtype.itemsize) for type_ in items]
    replaced = {result: param for param, result in interface.donated.items()}
    types, results, cells = list(map(type_of, program.body.results)), [], 0
    for position, type_ in enumerate(types):
        results.append(Result(_kind(type_), cells, type_.rank, id(type_.dtype), replaced.get(position, -1)))
        cells += 1 + type_.rank
    table = Table(
        run=code.address(ENTRY),
        inputs=(Input * len(inputs))(*inputs),
        input_count=len(inputs),
        results=(Result * len(results))(*results),
        result_count=len(results),
        output_cells=cells,
        detail_count=interface.detail_count,
        slot_count=interface.slot_count,
        borrows_slots=interface.keeps_blocks or bool(interface.callbacks),
        spares_blocks=interface.keeps_blocks,
        releases_gil=not interface.is_brief,
        fail=id(fail),
    )
    return entry_for(table, (code, interface.constants, types, fail))


def _kind(type_: Type) -> Kind:
    return Kind.ARRAY if type_.shape else _PYTHON_KINDS[type_.dtype.kind] if type_.weak else Kind.NUMPY_SCALAR


def _fail(failures: list[Failure], status: int, details: bytes) -> None:
    """Raise what the kernel of the operation would have, or give its warning."""
    failure = failures[status - 1]
    words = memoryview(details).cast("q")
    if not isinstance(failure, Operation):
        location, purpose = failure
        raise out_of_memory(words[0], purpose, location)
    values = words[: len(failure.args) - 1]
    try:
        if failure.kind is warn:
            warn.kernel(failure)(*words[: len(failure.args)])
            return
        failure.kind.run(*((False, *values) if failure.kind is check else ()), **failure.attrs)
    except Exception as error:
        blame_operation(error, failure)
        raise
    raise AssertionError(f"{failure} did not raise")
