"""How arrays pass to and from a function: the caller provides the memory of every result.

    def f(x):                      def f(x, y):
      y: f64[n]             ->       for i < n: y[i] = sin(x[i])
      for i < n: y[i] = sin(x[i])    return
      return y

A result that an operand turns into stays in that operand's memory. One whose storage is swapped or grown
on the way is copied at the end.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from ssagraph.analysis.nests.bounds import highest
from ssagraph.ir import Operation
from ssagraph.ir.nests import (
    ZERO,
    Address,
    Allocate,
    Buffer,
    Call,
    Index,
    Loop,
    LoopProgram,
    Poll,
    Resize,
    Return,
    Scalar,
    Storage,
    Swap,
    Var,
    summarise,
    walk,
)
from ssagraph.loops.building.builder import Builder

from ..costs import work
from ..machine import Machine

# Stands in for work that has no bound.
_MOST_WORK = 1 << 30


def with_destinations(program: LoopProgram, updated: Mapping[int, int]) -> LoopProgram:
    """It returns only scalars. Its other results are further inputs, unless an input is `updated` to one."""
    *body, last = program.body
    assert isinstance(last, Return)
    moving = summarise(x for x in walk(body) if isinstance(x, (Swap, Resize))).writes
    allocations = {x.buffer.storage: x for x in body if isinstance(x, Allocate)}
    inputs, before, after = list(program.inputs), Builder(), Builder()
    homes = {result: param for param, result in updated.items()}
    for position, result in enumerate(last.values):
        if not isinstance(result, Buffer):
            continue
        allocation = allocations.get(result.storage)
        is_new = allocation is not None and allocation.buffer.size == result.size
        own = inputs[homes[position]] if position in homes else result if is_new else None
        if isinstance(own, Buffer) and own.storage is result.storage and result.storage not in moving:
            destination = own
            destination.storage.is_visible = True
            body = [x for x in body if x is not allocation]
        else:
            destination = result._replace(storage=Storage(result.storage.name, is_visible=True))
            if position in homes:
                assert isinstance(own, Buffer)
                copy_buffer(before, destination, before.allocate(own))
            copy_buffer(after, result, destination)
        if position in homes:
            inputs[homes[position]] = destination
        else:
            inputs.append(destination)
    scalars = Return(tuple(x for x in last.values if not isinstance(x, Buffer)))
    return program._replace(inputs=tuple(inputs), body=(*before.finish(), *body, *after.finish(), scalars))


def copy_buffer(builder: Builder, source: Buffer, target: Buffer) -> Buffer:
    with builder.nest(source.shape) as position:
        builder.store(target, position, builder.load(source, position))
    return target


class Callee:
    """A scheduled function, and what its callers have to know about it."""

    def __init__(self, program: LoopProgram, machine: Machine) -> None:
        self.program = program
        statements = list(walk(program.body))
        self._is_pinned = any(
            (isinstance(x, Call) and (x.needs_python or x.routine == "matmul"))
            or (isinstance(x, Loop) and x.is_parallel)
            for x in statements
        )
        most = highest(work(program.body))
        most = _MOST_WORK if math.isnan(most) else min(max(most, 1), _MOST_WORK)
        # A caller that does little work keeps the interpreter lock.
        polls = any(isinstance(x, Poll) for x in statements)
        self._work = Index.of(int(max(most, machine.brief_work + 1) if polls else most))

    def call(self, operands: list[Buffer | Scalar], outputs: tuple[Var, ...], origin: Operation) -> Call:
        """With an operand for each of its inputs."""
        pointers = tuple(
            Address(x, (ZERO,) * len(x.shape), isinstance(param, Buffer) and param.storage.is_visible)
            for x, param in zip(operands, self.program.inputs, strict=True)
            if isinstance(x, Buffer)
        )
        scalars = tuple(x for x in operands if not isinstance(x, Buffer))
        return Call("function", pointers, scalars, origin, outputs, self._work, self._is_pinned, self.program)
