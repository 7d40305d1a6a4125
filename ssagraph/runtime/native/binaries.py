"""Compiled code and what a caller must know about it: from the disk cache, or else newly made."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ssagraph.analysis.costs import total_work, volume
from ssagraph.analysis.ownership import arrays_in, in_place_operands, root_of
from ssagraph.codegen.allocator import HUGE
from ssagraph.codegen.program import Codegen
from ssagraph.ir import Operation, Region
from ssagraph.memory.buffers import Plan
from ssagraph.ops.checks import check, raise_
from ssagraph.ops.control import LoopOp
from ssagraph.ops.slicing import append
from ssagraph.ops.warning import warn
from ssagraph.support import disk_cache

from .cache_keys import Key
from .jit import MachineCode, ObjectCode, assemble

T = TypeVar("T")
# A run of less work takes microseconds. Getting the GIL back can take milliseconds.
_BRIEF = 50_000


def load_or_build(subject: Any, build: Callable[[], tuple[ObjectCode, T]]) -> tuple[MachineCode, T]:
    """Load what `build` gives, which must depend on nothing but `subject` and the compiler's own source."""
    key = None
    # A program may hold any of the user's constants, and there is no telling what pickling those raises.
    with contextlib.suppress(Exception):
        key = Key(subject)
        if stored := disk_cache.load(key.digest):
            code, facts = key.loads(stored)
            return MachineCode(code), facts
    code, facts = build()
    if key:
        with contextlib.suppress(Exception):
            disk_cache.store(key.digest, key.dumps((code, facts)))
    return MachineCode(code), facts


class Interface(NamedTuple):
    """What it takes to call the code of a program, besides the types of its parameters and results."""

    donated: Mapping[int, int]
    constants: list[Any]
    callbacks: list[Operation]
    # By status: the check, raise or warn; or else the operation's line, and what it had no memory for.
    # The detail of the latter is the number of bytes.
    failures: list[Any]
    detail_count: int
    slot_count: int
    keeps_blocks: bool
    is_brief: bool


def compile_plan(plan: Plan) -> tuple[ObjectCode, Interface]:
    codegen, body = Codegen(plan), plan.program.body
    return assemble(codegen.module), Interface(
        donated=plan.donated,
        constants=[np.ascontiguousarray(operation.attrs["value"]) for operation in codegen.constants],
        callbacks=codegen.callbacks,
        failures=list(map(_failure, codegen.failures)),
        detail_count=max([1, *(len(operation.args) for operation in codegen.failures)]),
        slot_count=codegen.slot_count,
        keeps_blocks=_keeps_blocks(body),
        is_brief=total_work(body.operations, math.inf) < _BRIEF,
    )


def _keeps_blocks(body: Region) -> bool:
    """Whether it may have huge temporaries that each run would fault in again.

    Not if a tape starts inside a loop, as under a memory limit. That loop reuses the memory by itself.
    """
    loops = [operation for operation in body.walk() if isinstance(operation.kind, LoopOp)]
    nested = {inner for loop in loops for inner in loop.args[2].walk()}
    if any(x.type.shape == (0,) for loop in loops if loop in nested for x in arrays_in(loop.args[1])):
        return False
    made = arrays_in([operation.results for operation in body.operations if not in_place_operands(operation)])
    sizes = [volume(x.type.shape, math.inf) * x.type.dtype.itemsize for x in made if x not in body.results]
    return max(sizes, default=0) >= HUGE or any(operation.kind is append for operation in body.walk())


def _failure(operation: Operation) -> Any:
    if operation.kind in (check, raise_, warn):
        return operation
    return operation.location, "a tape or a growing list" if root_of(operation).kind is append else "an array"
