"""Compiled code and what a caller must know about it: from the disk cache, or else newly made."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ssagraph.analysis.nests.bounds import highest
from ssagraph.analysis.ownership import root_of
from ssagraph.codegen import processor
from ssagraph.codegen.program import Codegen
from ssagraph.codegen.slots import LARGE
from ssagraph.codegen.statements import can_inline
from ssagraph.errors import Location
from ssagraph.ir import Operation
from ssagraph.ir.nests import Allocate, Block, Loop, LoopProgram, Poll, Resize, summarise, walk
from ssagraph.ir.values import Array
from ssagraph.loops.costs import work
from ssagraph.loops.lowering import lower_to_loops
from ssagraph.loops.scheduling import schedule
from ssagraph.memory.buffers import Plan
from ssagraph.ops.checks import check, raise_
from ssagraph.ops.planning import empty
from ssagraph.ops.slicing import append
from ssagraph.ops.warning import warn
from ssagraph.support import disk_cache

from .cache_keys import Key
from .compilation import assemble
from .jit import MachineCode, ObjectCode

T = TypeVar("T")
Failure: TypeAlias = Operation | tuple[Location | None, str]
# A run of less work takes microseconds. Getting the GIL back can take milliseconds.
_BRIEF = 50_000


class CacheEntry:
    """For code, with facts about it, that depends on nothing but `subject` and the compiler's own source."""

    def __init__(self, subject: object) -> None:
        self._key = None
        # A program may hold any of the user's constants, and there is no telling what pickling those raises.
        with contextlib.suppress(Exception):
            self._key = Key(subject)

    def load(self) -> tuple[MachineCode, Any] | None:
        with contextlib.suppress(Exception):
            if self._key and (stored := disk_cache.load(self._key.digest)):
                code, facts = self._key.loads(stored)
                return MachineCode(code), facts
        return None

    def store(self, code: ObjectCode, facts: T) -> tuple[MachineCode, T]:
        """Gives what `load` will."""
        if self._key:
            with contextlib.suppress(Exception):
                disk_cache.store(self._key.digest, self._key.dumps((code, facts)))
        return MachineCode(code), facts


class Interface(NamedTuple):
    """What it takes to call the code of a program, besides the types of its parameters and results."""

    donated: Mapping[int, int]
    constants: list[Array]
    callbacks: list[Operation]
    # By status: the check, raise or warn; or else the operation's line, and what it had no memory for.
    # The detail of the latter is the number of bytes.
    failures: list[Failure]
    detail_count: int
    slot_count: int
    keeps_blocks: bool
    is_brief: bool


def generate(
    plan: Plan, observe: Callable[[str, LoopProgram], None] = lambda *_: None
) -> tuple[LoopProgram, Codegen]:
    """`observe` sees the loops after each transformation."""
    machine = processor.host_machine()
    nests = schedule(lower_to_loops(plan, machine, can_inline), machine, observe)
    return nests, Codegen(nests, machine)


def compile_plan(plan: Plan) -> tuple[ObjectCode, Interface]:
    nests, codegen = generate(plan)
    return assemble(codegen.module), Interface(
        donated=plan.donated,
        constants=[np.ascontiguousarray(operation.attrs["value"]) for operation in nests.constants],
        callbacks=codegen.unit.callbacks,
        failures=list(map(_failure, codegen.unit.failures)),
        detail_count=codegen.unit.detail_count,
        slot_count=codegen.slot_count,
        keeps_blocks=any(_keeps_blocks(own.body) for own in nests.with_callees()),
        is_brief=Poll not in summarise(nests.body).kinds and highest(work(nests.body)) < _BRIEF,
    )


def _keeps_blocks(body: Block) -> bool:
    """Whether it may have large temporaries that each run would fault in again.

    Not if a tape starts inside a `while`, as under a memory limit. That loop reuses the memory by itself.
    """
    inside = [x for loop in walk(body) if isinstance(loop, Loop) and loop.proceed for x in walk(loop.body)]
    grown = {x.buffer.storage for x in walk(body) if isinstance(x, Resize)}
    private = [x for x in inside if isinstance(x, Allocate)]
    if grown.issubset(x.buffer.storage for x in private) and any(
        x.buffer.storage in grown or _is_tape(x.origin) for x in private
    ):
        return False
    temporaries = [
        x.buffer
        for x in walk(body)
        if isinstance(x, Allocate) and x.buffer.storage not in body[-1].summary.reads
    ]
    return bool(grown) or any(highest(x.size) * x.dtype.itemsize >= LARGE for x in temporaries)


def _is_tape(operation: Operation | None) -> bool:
    return operation is not None and root_of(operation).kind in (append, empty)


def _failure(operation: Operation | None) -> Failure:
    if operation and operation.kind in (check, raise_, warn):
        return operation
    location = operation.location if operation else None
    return location, "a tape or a growing list" if _is_tape(operation) else "an array"
