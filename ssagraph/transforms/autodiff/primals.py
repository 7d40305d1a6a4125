"""Gives the backward sweep the values of the forward sweep.

A value outside every branch and loop is simply in scope. Any other is read from a tape, or computed again,
or belongs to an array whose writes are being undone.
"""

from __future__ import annotations

from typing import TypeAlias

from ssagraph.analysis.chains import Chain, Chains
from ssagraph.ir import (
    INT,
    Operand,
    Operation,
    Region,
    Scope,
    Type,
    Value,
    Variable,
    current_builder,
    map_values,
)
from ssagraph.ops import sizes
from ssagraph.ops.control import LoopParts
from ssagraph.ops.definition import Write, bind
from ssagraph.ops.pointwise import cast
from ssagraph.ops.slicing import read_tape

from .retention import Retention, is_recomputable

# By the value that it holds, or the write that it logs: a placeholder for each tape.
Tapes: TypeAlias = dict[Value | Operation, Value]


class Primals:
    def __init__(self, region: Region, chains: Chains, retention: Retention) -> None:
        self._builder = current_builder()
        self._top = region
        self._chains = chains
        self._retention = retention
        self.tapes: Tapes = {}
        # Each forward region is mirrored by a scope of the backward sweep.
        self._scopes: dict[Region, Scope] = {}
        self._known: dict[Value, Operand] = {}
        # For each restored chain: its array, and per scope the version that the array holds now.
        self._arrays: dict[Chain, Variable] = {}
        self._versions: dict[Scope, dict[Chain, Value | None]] = {}

    def scope_of(self, value: Value) -> Scope:
        return self._scopes[self._chains.home(value)]

    def type(self, value: Value) -> Type:
        return value.type._replace(shape=map_values(self.get, value.type.shape))

    def get(self, value: Value) -> Operand:
        if self._is_current(value):
            return self._arrays[self._chains.of[value]].get()
        if self._chains.home(value) is self._top:
            return value
        if value not in self._known:
            with self._builder.inside(self.scope_of(value)):
                steps = self._steps_to_recompute(value)
                for operation in steps:
                    with self._builder.located(operation.location):
                        args = map_values(self.get, operation.args)
                        self._known[operation.result] = bind(operation.kind, *args, **operation.attrs)
                if not steps:
                    self._known[value] = self._pop(value, self.type(value))
        return self._known[value]

    def enter(self, region: Region) -> None:
        """Start the backward sweep of `region` in the current scope."""
        self._scopes[region] = self._builder.scope
        self._versions[self._builder.scope] = {}
        for chain in self._retention.restored.get(region, ()):
            self._arrays[chain] = Variable(self.get(chain.last))
            self._reach(chain, chain.last)

    def enter_branch(self, operation: Operation, region: Region) -> None:
        self.enter(region)
        for result, yielded in zip(operation.results, region.results, strict=True):
            if (chain := self._restored(result)) and self._chains.previous(result):
                self._reach(chain, yielded)

    def enter_loop(self, parts: LoopParts, counter: Operand) -> None:
        self._known[parts.counter] = counter
        self.enter(parts.body)
        # What an iteration starts from is what the one before it yielded, perhaps from another chain.
        handed_over = [
            (update, self._arrays[chain].get())
            for param, update, final in zip(parts.params, parts.updates, parts.finals, strict=True)
            if (chain := self._restored(final)) and chain is self._restored(param)
        ]
        for update, array in handed_over:
            self._arrays[self._chains.of[update]].set(array)
            self._reach(self._chains.of[update], update)

    def restores(self, operation: Operation) -> bool:
        return any(map(self._restored, operation.results))

    def step_back(self, operation: Operation) -> None:
        """Take the restored arrays back to what they held before `operation`."""
        for result in operation.results:
            if chain := self._restored(result):
                before = self._chains.previous(result)
                if before is not None and isinstance(operation.kind, Write):
                    index, array = map_values(self.get, operation.args[1]), self._arrays[chain]
                    overwritten = self._pop(operation, result.type.with_shape(operation.kind.window(index)))
                    array.set(operation.kind.undo(array.get(), index, overwritten))
                self._reach(chain, before)

    def _restored(self, value: Value) -> Chain | None:
        chain = self._chains.of.get(value)
        return chain if chain in self._arrays else None

    def _reach(self, chain: Chain, version: Value | None) -> None:
        self._versions[self._builder.scope][chain] = version

    def _is_current(self, value: Value) -> bool:
        if chain := self._restored(value):
            for scope in self._builder.scope.outward():
                if chain in self._versions[scope]:
                    return self._versions[scope][chain] is value
        return False

    def _is_taped(self, value: Value) -> bool:
        return self._retention.taped is None or value in self._retention.taped

    def _steps_to_recompute(self, value: Value) -> list[Operation]:
        """The operations of its own region that give `value` again; none if it has to come from a tape."""
        if self._is_taped(value) or not is_recomputable(value):
            return []
        home = self._chains.home(value)
        steps: dict[Value, Operation] = {}
        pending = [value]
        while pending:
            source = pending.pop()
            if source in steps or source in self._known or self._is_taped(source) or self._is_current(source):
                continue
            if self._chains.home(source) is home and source.operation and is_recomputable(source):
                steps[source] = source.operation
                pending += source.operation.operands
            elif (
                source.type.shape
                and not is_recomputable(source)
                and self._chains.home(source) is not self._top
            ):
                return []  # It reads an array that is gone by now, and is likely the smaller one to keep.
        return [steps[source] for source in sorted(steps, key=lambda source: source.serial)]

    def _pop(self, key: Value | Operation, type_: Type) -> Operand:
        """Read a tape from its end. This runs once for each time that the forward sweep appended."""
        length = Value(INT)
        tape = self.tapes[key] = Value(Type(type_.dtype, (length,)))
        cursor = Variable(length, home=self._scopes[self._top])
        cursor.set(sizes.minus(cursor.get(), sizes.product(type_.shape)))
        return cast(read_tape(tape, cursor.get(), type_.shape), to=type_.element)
