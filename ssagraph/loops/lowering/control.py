"""Lowers regions, branches and loops. A carried scalar gets a cell, and a carried array keeps its storage.

%s = for(%n, [0.0]) (%i: int, %t: f64) {          s: f64[]
  %v = slice(%x, [%i])                      ->    s[] = 0.0
  yield add(%t, %v)                               for i < n: s[] += x[i]
}
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ssagraph.analysis.nests.bounds import cannot_wrap
from ssagraph.analysis.ownership import arrays_in, in_place_operands, root_of
from ssagraph.ir import INT, Operand, Operation, Region, Value, type_of
from ssagraph.ir.nests import (
    BOOL,
    INT64,
    ZERO,
    Address,
    Allocate,
    Buffer,
    Call,
    Check,
    Index,
    LoopProgram,
    Resize,
    Return,
    Storage,
    Swap,
    Var,
    cell,
)
from ssagraph.loops.building.builder import Builder, Scope
from ssagraph.memory.buffers import Plan
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.checks import CheckOperation, FitsOperation, raise_
from ssagraph.ops.control import IfOperation, LoopOperation
from ssagraph.ops.definition import applies
from ssagraph.ops.shapes import constant, reshape, static_size
from ssagraph.ops.sizes import Linear
from ssagraph.ops.slicing import append
from ssagraph.ops.warning import WarnOperation

from ..machine import Machine
from ..scheduling import schedule
from .elements import Elements
from .functions import Callee, copy_buffer, with_destinations
from .kernels import has_lowering, lower_kernel

# A branch with no more arithmetic than this is computed on both sides.
_SHORT_BRANCH = 6
_TYPICAL_SIZE = 1000
_ARITHMETIC = {"add": Index.__add__, "sub": Index.__sub__, "mul": Index.__mul__}


def lower_to_loops(plan: Plan, machine: Machine, can_inline: Callable[[Operation], bool]) -> LoopProgram:
    """The functions that it calls are scheduled too, since its own schedule depends on theirs."""
    callees: dict[Region, Callee] = {}
    for own in plan.with_callees()[:-1]:
        function = with_destinations(_lower(own, machine, can_inline, callees), own.donated)
        callees[own.program.body] = Callee(schedule(function, machine), machine)
    return _lower(plan, machine, can_inline, callees)


def _lower(
    plan: Plan, machine: Machine, can_inline: Callable[[Operation], bool], callees: Mapping[Region, Callee]
) -> LoopProgram:
    body, lowering = plan.program.body, _Lowering(plan, machine, can_inline, callees)
    passed_on = (op for callee in plan.callees for op in callees[callee.body].program.constants)
    constants = tuple(dict.fromkeys([*(op for op in body.walk() if op.kind is constant), *passed_on]))
    elements = lowering.elements
    given = [*body.params, *(operation.result for operation in constants)]
    variables = {x: _parameter(x) for x in given if not x.type.shape}
    elements.scalars.update({x: var.scalar for x, var in variables.items()})
    for position, x in enumerate(given):
        if x.type.shape:
            elements.storages[x] = Storage(
                x.name, is_visible=position in plan.donated and not plan.is_function
            )
    lowering.region(body)
    results = [elements.buffer(x) if type_of(x).shape else elements.scalar(x) for x in body.results]
    elements.builder.emit(Return(tuple(results)))
    inputs = tuple(variables.get(x) or elements.buffer(x) for x in given)
    return LoopProgram(plan.program.name, inputs, constants, elements.builder.finish())


def calls_back(operation: Operation) -> bool:
    """Whether native code runs it by calling its NumPy kernel through Python."""
    is_built_in = isinstance(
        operation, (CheckOperation, WarnOperation, FitsOperation, CallOperation)
    ) or operation.kind in (
        raise_,
        constant,
    )
    return not (is_built_in or operation.regions or has_lowering(operation))


def _parameter(x: Value) -> Var:
    if x.type != INT:
        return Var(x.type.dtype, x.name)
    low, high = Linear.of(x).lowest(), -(Linear.of(x) * -1).lowest()
    lower, upper = ((Index.of(int(bound)),) if abs(bound) < 2**62 else () for bound in (low, high))
    return Var(INT64, x.name, lower=lower, upper=upper, typical=min(math.ceil(high / 2), _TYPICAL_SIZE))


class _Lowering:
    def __init__(
        self,
        plan: Plan,
        machine: Machine,
        can_inline: Callable[[Operation], bool],
        callees: Mapping[Region, Callee],
    ) -> None:
        self._builder, self._callees = Builder(), callees
        self.elements = Elements(self._builder)
        self._plan, self._machine, self._can_inline = plan, machine, can_inline
        # For the scalars that are made from what the innermost loop carries: the cell of that. A nested loop
        # or branch goes on in the same cell, so that a sum through all of them is one accumulation.
        self._cells: dict[Value, Buffer] = {}

    def region(self, region: Region) -> None:
        builder, elements = self._builder, self.elements
        for operation in region.operations:
            match operation:
                case IfOperation():
                    self._branch(operation)
                case LoopOperation():
                    self._loop(operation)
                case CallOperation():
                    self._call(operation)
                case CheckOperation():
                    if (holds := elements.scalar(operation.condition)) is not np.True_:
                        details = tuple(map(elements.scalar, operation.values))
                        builder.emit(Check(holds, details, operation, self._plan.checks_in_order))
                case WarnOperation():
                    with builder.when(elements.at(operation.count, (), BOOL)):
                        details = tuple(elements.at(x, (), INT64) for x in operation.args)
                        builder.emit(Call("warn", (), details, operation, needs_python=True))
                case FitsOperation():
                    a, b = elements.indices((operation.lhs, operation.rhs))
                    is_sure = cannot_wrap(_ARITHMETIC[operation.of](a, b))
                    fits = np.True_ if is_sure else builder.compute(f"fits_{operation.of}", a, b, dtype=BOOL)
                    elements.scalars[operation.result] = fits
                case _ if operation.kind is raise_:
                    builder.emit(Check(np.False_, (), operation, self._plan.checks_in_order))
                case _ if operation.kind is not constant:
                    (self._kernel if has_lowering(operation) else self._call_back)(operation)

    def _kernel(self, operation: Operation) -> None:
        elements, root = self.elements, root_of(operation)
        self._place_results(operation)
        pairs = list(zip(root.results, operation.results, strict=True))
        elements.storages.update(
            {inner: elements.storages[outer] for inner, outer in pairs if outer.type.shape}
        )
        if applies(operation, reshape) and in_place_operands(operation):
            elements.reshaped(operation)
        else:
            lower_kernel(elements, root, can_inline=self._can_inline(root))
        elements.scalars.update(
            {outer: elements.scalars[inner] for inner, outer in pairs if not outer.type.shape}
        )
        if operation.kind.is_elementwise and (home := self._cell_of(operation.operands, operation.result)):
            self._cells[operation.result] = home

    def _place_results(self, operation: Operation) -> None:
        elements, reused = self.elements, arrays_in(in_place_operands(operation))
        for result, array in zip(operation.results, reused, strict=False):
            elements.storages[result] = elements.storages[array]
        if root_of(operation).kind is append:
            self._builder.emit(Resize(elements.buffer(operation.result), operation))
        for result in arrays_in(operation.results[len(reused) :]):
            elements.storages[result] = Storage(result.name)
            self._builder.allocate(elements.buffer(result), operation)

    def _call(self, operation: CallOperation) -> None:
        elements, callee = self.elements, self._callees[operation.callee.body]
        self._place_results(operation)
        constants = [op.result for op in callee.program.constants]
        given = [*operation.args, *constants, *arrays_in(operation.results[len(operation.updates) :])]
        operands = [elements.buffer(x) if type_of(x).shape else elements.scalar(x) for x in given]
        outputs = {x: Var(x.type.dtype, x.name) for x in operation.results if not x.type.shape}
        self._builder.emit(callee.call(operands, tuple(outputs.values()), operation))
        elements.scalars.update({x: var.scalar for x, var in outputs.items()})

    def _call_back(self, operation: Operation) -> None:
        """Python gives the address of each array result, which is copied from there."""
        elements, inputs, reused = (
            self.elements,
            list(dict.fromkeys(operation.inputs)),
            arrays_in(in_place_operands(operation)),
        )
        pointers = tuple(
            Address(elements.buffer(x), (ZERO,) * x.type.rank, x in reused) for x in arrays_in(inputs)
        )
        scalars = tuple(elements.scalar(x) for x in inputs if not x.type.shape)
        given = {x: Var(INT64 if x.type.shape else x.type.dtype) for x in operation.results}
        self._builder.emit(
            Call("python", pointers, scalars, operation, tuple(given.values()), needs_python=True)
        )
        elements.scalars.update({x: var.scalar for x, var in given.items() if not x.type.shape})
        self._place_results(operation)
        for x in arrays_in(operation.results):
            target = Address(elements.buffer(x), (ZERO,) * x.type.rank, is_written=True)
            self._builder.emit(
                Call("receive", (target,), (given[x].index,), None, (), target.buffer.size, True)
            )

    def _cell_of(self, sources: Sequence[Operand], result: Value) -> Buffer | None:
        cells = (self._cells.get(x) for x in sources if isinstance(x, Value))
        return next((x for x in cells if x and x.dtype == result.type.dtype and not result.type.shape), None)

    def _cells_for(
        self, results: Sequence[Value], sources: Sequence[Sequence[Operand]]
    ) -> dict[Value, Buffer]:
        cells: dict[Value, Buffer] = {}
        for result, operands in zip(results, sources, strict=True):
            if not result.type.shape:
                if (home := self._cell_of(operands, result)) and home not in cells.values():
                    cells[result] = self._cells[result] = home
                else:
                    cells[result] = self._builder.allocate(cell(result.type.dtype, result.name))
        return cells

    def _branch(self, operation: IfOperation) -> None:
        builder, elements, regions = self._builder, self.elements, operation.regions
        condition = elements.scalar(operation.condition)
        yielded = list(zip(operation.then.results, operation.otherwise.results, strict=True))
        if _is_short(operation):
            for region in regions:
                self.region(region)
            for result, pair in zip(operation.results, yielded, strict=True):
                elements.scalars[result] = builder.compute("where", condition, *map(elements.scalar, pair))
                if home := self._cell_of(pair, result):
                    self._cells[result] = home
            return
        arms = Scope(builder.scope), Scope(builder.scope)
        for arm, region in zip(arms, regions, strict=True):
            with builder.inside(arm):
                self.region(region)
        cells, targets = self._cells_for(operation.results, yielded), []
        local = {x.buffer.storage for arm in arms for x in arm.statements if isinstance(x, Allocate)}
        for result, pair in zip(operation.results, yielded, strict=True):
            if result.type.shape:
                storages = [elements.storages[x] for x in pair]
                target = next((x for x in storages if x not in targets and x not in local), None)
                if target is None:
                    shape = elements.indices(result.type.shape) if self._is_tiny(result) else (ZERO,)
                    target = builder.allocate(
                        Buffer(Storage(result.name), result.type.dtype, shape), operation
                    ).storage
                targets.append(target)
                elements.storages[result] = target
        for arm, region in zip(arms, regions, strict=True):
            with builder.inside(arm):
                self._hand_over(region.results, operation.results, cells, targets)
        builder.branch(condition, *arms)
        elements.scalars.update({result: builder.load(home) for result, home in cells.items()})

    def _loop(self, loop: LoopOperation) -> None:
        builder, elements = self._builder, self.elements
        cells = self._cells_for(loop.finals, [[init] for init in loop.inits])
        targets = [elements.storages[init] for init in arrays_in(loop.inits)]
        self._hand_over(loop.inits, loop.finals, cells, targets)
        for arrays in (loop.params, loop.finals):
            elements.storages.update(zip(arrays_in(arrays), targets, strict=True))
        proceed = None
        if loop.proceed is not None:
            proceed, cells[loop.count] = (
                builder.allocate(cell(BOOL, "proceed")),
                builder.allocate(cell(INT64)),
            )
            builder.store(proceed, (), elements.scalar(loop.head))
            builder.store(cells[loop.count], (), ZERO)
        outer = self._cells
        self._cells = {
            param: cells[final]
            for param, final in zip(loop.params, loop.finals, strict=True)
            if final in cells
        }
        count = Index.of(2**62) if proceed else elements.index(loop.head)
        with builder.loop(count, loop.counter.name, proceed=proceed) as counter:
            elements.scalars[loop.counter] = counter
            elements.scalars.update({param: builder.load(home) for param, home in self._cells.items()})
            elements.depth += 1
            self.region(loop.body)
            elements.depth -= 1
            self._hand_over(loop.updates, loop.finals, cells, targets)
            if proceed:
                builder.store(proceed, (), elements.scalar(loop.proceed))
                builder.store(cells[loop.count], (), counter + 1)
        self._cells = outer
        elements.scalars.update({final: builder.load(home) for final, home in cells.items()})

    def _hand_over(
        self,
        operands: Sequence[Operand],
        receivers: Sequence[Value],
        cells: dict[Value, Buffer],
        targets: list[Storage],
    ) -> None:
        """Put scalars in their cells, and arrays in their storages, all at once."""
        builder, elements = self._builder, self.elements
        for operand, receiver in zip(operands, receivers, strict=True):
            if receiver in cells:
                builder.store(cells[receiver], (), elements.scalar(operand))
        arrays = zip(arrays_in(operands), arrays_in(receivers), targets, strict=True)
        moves = [
            (elements.buffer(x), to, self._is_tiny(y))
            for x, y, to in arrays
            if elements.storages[x] is not to
        ]
        swapped = {x for source, target, is_tiny in moves if not is_tiny for x in (source.storage, target)}
        if all(swapped.isdisjoint((source.storage, target)) for source, target, is_tiny in moves if is_tiny):
            _copy_all(builder, {target: source for source, target, is_tiny in moves if is_tiny})
            moves = [move for move in moves if not move[-1]]
        _swap_all(builder, {target: source for source, target, _ in moves})

    def _is_tiny(self, array: Value) -> bool:
        return 0 < static_size(array.type) <= self._machine.stack_elements


def _is_short(branch: IfOperation) -> bool:
    inner = [*branch.then.operations, *branch.otherwise.operations]
    if len(inner) > _SHORT_BRANCH or arrays_in([branch.results, *(operation.results for operation in inner)]):
        return False
    return all(
        op.kind.is_elementwise and not op.kind.is_costly and op.kind.is_speculatable(*op.args, **op.attrs)
        for op in inner
    )


def _copy_all(builder: Builder, sources: dict[Storage, Buffer]) -> None:
    saved = {
        target: copy_buffer(builder, x, builder.allocate(x._replace(storage=Storage())))
        if x.storage in sources
        else x
        for target, x in sources.items()
    }
    for target, source in saved.items():
        copy_buffer(builder, source, source._replace(storage=target))


def _swap_all(builder: Builder, sources: dict[Storage, Buffer]) -> None:
    for target in list(sources):
        source = sources.pop(target)._replace(shape=())
        if source.storage is not target:
            builder.emit(Swap(source, source._replace(storage=target)))
            sources = {
                to: x._replace(storage=source.storage) if x.storage is target else x
                for to, x in sources.items()
            }
