"""Writes a planned program as Python: its control flow, and the end of each buffer's life."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ssagraph.analysis.ownership import arrays_in, in_place_operands, root_of
from ssagraph.ir import Operand, Operation, Region, Value
from ssagraph.memory.buffers import Plan
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.control import IfOperation, LoopOperation
from ssagraph.ops.planning import copy

from ..script import Script
from .statements import statement
from .steps import steps_of

# Python compiles no more than 20 nested loops, so a deeper region gets a function of its own.
_MOST_BLOCKS = 16


def write_program(plan: Plan, script: Script, copier: Callable[[Operand], Operand]) -> str:
    """Write a Python function for each function that it calls, and then its own, whose name it gives."""
    names: dict[Region, str] = {}
    for own in plan.with_callees():
        names[own.program.body] = _Emitter(own, script, copier, names).function(own.program.body)
    return names[plan.program.body]


class _Emitter:
    def __init__(
        self, plan: Plan, script: Script, copier: Callable[[Operand], Operand], names: Mapping[Region, str]
    ) -> None:
        self._plan = plan
        self._script = script
        self._copy = script.name_for(copier, "copy")
        self._names = names

    def function(self, region: Region, captures: Sequence[Value] = ()) -> str:
        """Write a function from the parameters and `captures` to the results, and give its name."""
        with self._script.function([*region.params, *captures]) as name:
            self._operations(region)
            self._script.write(f"return [{self._script.listed(region.results)}]")
        return name

    def _operations(self, region: Region) -> None:
        self._forget(self._plan.releases[region])
        for operation in region.operations:
            if isinstance(operation, IfOperation):
                self._branch(operation)
            elif isinstance(operation, LoopOperation):
                self._loop(operation)
            elif isinstance(operation, CallOperation):
                name, listed = self._names[operation.callee.body], self._script.listed
                self._script.write(f"[{listed(operation.results)}] = {name}({listed(operation.args)})")
            else:
                self._kernel(operation)
            self._forget([*self._plan.releases[operation], *arrays_in(in_place_operands(operation))])

    def _region(self, region: Region, receivers: Sequence[Value]) -> None:
        script = self._script
        if script.depth < _MOST_BLOCKS:
            self._operations(region)
            self._assign(receivers, region.results)
            self._forget([x for x in arrays_in(region.results) if x not in receivers])
        else:
            captures = region.captures()
            call = f"{self.function(region, captures)}({script.listed([*region.params, *captures])})"
            script.write(f"[{script.listed(receivers)}] = {call}")

    def _branch(self, operation: IfOperation) -> None:
        test = f"if {self._script.expression(operation.condition)}"
        for header, arm in ((test, operation.then), ("else", operation.otherwise)):
            with self._script.block(header):
                self._region(arm, operation.results)

    def _loop(self, loop: LoopOperation) -> None:
        script = self._script
        counter = script.expression(loop.counter)
        self._assign(loop.params, loop.inits)
        self._forget(arrays_in(loop.inits))
        if loop.proceed is None:
            with script.block(f"for {counter} in range({script.expression(loop.head)})"):
                self._region(loop.body, loop.params)
        else:
            proceed = Value(loop.counter.type)
            self._assign([loop.counter, proceed], [0, loop.head])
            with script.block(f"while {script.expression(proceed)}"):
                self._region(loop.body, [proceed, *loop.params])
                script.write(f"{counter} += 1")
            self._assign([loop.count], [loop.counter])
        self._assign(loop.finals, loop.params)
        self._forget(arrays_in(loop.params))

    def _kernel(self, operation: Operation) -> None:
        script, root = self._script, root_of(operation)
        if operation.kind is copy:
            (source,) = operation.args
            return self._copy_into(operation.result, source, operation)
        spare = [] if self._plan.always_copy else self._plan.releases[operation]
        for step in steps_of(operation, spare):
            script.write(statement(script, step), step.operation)
            self._forget(step.dead)
        # A view stays a view only inside a kernel.
        if root.kind.is_view and root.result.type.shape and not in_place_operands(operation):
            self._copy_into(operation.result, operation.result, operation)

    def _copy_into(self, target: Value, source: Value, operation: Operation) -> None:
        name = self._script.expression
        self._script.write(f"{name(target)} = {self._copy}({name(source)})", operation)

    def _assign(self, receivers: Sequence[Value], operands: Sequence[Operand]) -> None:
        """All at once, as a loop may swap what it carries."""
        if receivers:
            self._script.write(f"{self._script.listed(receivers)} = {self._script.listed(operands)}")

    def _forget(self, arrays: Sequence[Value]) -> None:
        if arrays:
            self._script.write(" = ".join([*map(self._script.expression, arrays), "None"]))
