"""Gives the backward sweep the values of the forward sweep.

A value outside every branch and loop is simply in scope. Any other is read from a tape, or computed again,
or belongs to an array whose writes are being undone.
"""

from __future__ import annotations

from ssagraph.analysis.chains import Chain, Chains
from ssagraph.ir import Operand, Operation, Region, Scope, Type, Value, Variable, current_builder, map_values
from ssagraph.ops import sizes
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.definition import WriteOperation
from ssagraph.ops.pointwise import cast
from ssagraph.ops.slicing import read_tape, slice_

from .nesting import Nesting
from .replay import Replay
from .retention import Retention, inputs_of
from .tapes import Entry, Tape, lay_out


class Primals:
    """Without a `retention` it gives a placeholder for whatever is asked for, and lists those in `asked`."""

    def __init__(self, nesting: Nesting, chains: Chains, retention: Retention | None) -> None:
        self._builder = current_builder()
        self._nesting = nesting
        self._chains = chains
        self._is_trial = retention is None
        self._retention = retention or Retention()
        self.asked: dict[Value, Entry] = {}
        self.tapes: list[Tape] = []
        # Each forward region is mirrored by a scope of the backward sweep.
        self._scopes: dict[Region, Scope] = {}
        self._regions: dict[Scope, Region] = {}
        self._known: dict[Entry, Operand] = {}
        # For each restored chain: its array, and per scope the version that the array holds now.
        self._arrays: dict[Chain, Variable] = {}
        self._versions: dict[Scope, dict[Chain, Value | None]] = {}

    def scope_of(self, value: Value) -> Scope:
        return self._scopes[self._nesting.home(value)]

    def type(self, value: Value) -> Type:
        return value.type._replace(shape=map_values(self.get, value.type.shape))

    def get(self, value: Value) -> Operand:
        if self._is_current(value):
            return self._arrays[self._chains.of[value]].get()
        if self._nesting.home(value) is self._nesting.top:
            return value
        entry = self._entry(value)
        if entry not in self._known and not self._is_taped(entry):
            with self._builder.inside(self.scope_of(value)):
                for operation in self._steps_to_recompute(value):
                    self._recompute(operation)
        return self._read(entry)

    def enter(self, region: Region) -> None:
        """Start the backward sweep of `region` in the current scope."""
        self._scopes[region] = self._builder.scope
        self._regions[self._builder.scope] = region
        self._versions[self._builder.scope] = {}
        for chain in self._retention.restored.get(region, ()):
            self._arrays[chain] = Variable(self.get(chain.last))
            self._reach(chain, chain.last)

    def enter_branch(self, operation: Operation, region: Region) -> None:
        self.enter(region)
        for result, yielded in zip(operation.results, region.results, strict=True):
            if (chain := self._restored(result)) and (before := self._chains.previous(result)):
                if (before, region) in chain.replaced:
                    self._arrays[chain].set(self._read(Entry(before, region)))
                    self._reach(chain, before)
                else:
                    self._reach(chain, yielded)

    def enter_loop(self, loop: LoopOperation, counter: Operand) -> None:
        self._known[Entry(loop.counter, loop.body)] = counter
        self.enter(loop.body)
        # What an iteration starts from is what the one before it yielded, perhaps from another chain.
        handed_over = [
            (update, self._arrays[chain].get())
            for param, update, final in zip(loop.params, loop.updates, loop.finals, strict=True)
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
                if before is not None and isinstance(operation, WriteOperation):
                    index, array = map_values(self.get, operation.index), self._arrays[chain]
                    overwritten = self._read(Entry(operation, self._nesting.home(result)))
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

    def _entry(self, value: Value) -> Entry:
        """In the branch that asks for it, if it is taped there. Otherwise where it is defined."""
        user = next(self._regions[scope] for scope in self._builder.scope.outward() if scope in self._regions)
        nearest = Entry(value, self._nesting.site(value, user))
        return nearest if self._is_taped(nearest) else Entry(value, self._nesting.home(value))

    def _is_taped(self, entry: Entry) -> bool:
        return self._is_trial or entry in self._retention.taped

    def _steps_to_recompute(self, value: Value) -> list[Operation]:
        """The operations of its own region that give `value` again; none if it has to come from a tape."""
        home = self._nesting.home(value)
        steps: set[Operation] = set()
        pending = [value]
        while pending:
            source = pending.pop()
            if self._nesting.home(source) is self._nesting.top or self._is_current(source):
                continue
            entry, operation = self._entry(source), source.operation
            if operation in steps or entry in self._known or self._is_taped(entry):
                continue
            if operation is None or not self._retention.recomputes(operation):
                if source.type.shape:
                    return []  # It reads an array that is gone by now, and is likely the smaller one to keep.
            elif entry.region is home:
                steps.add(operation)
                pending += self._inputs(operation)
        return sorted(steps, key=lambda operation: operation.results[0].serial)

    def _inputs(self, operation: Operation) -> list[Value]:
        stable = self._retention.stable.get(operation)
        return inputs_of(
            operation, None if stable and any(map(self._is_current, operation.inputs)) else stable
        )

    def _recompute(self, operation: Operation) -> None:
        with self._builder.located(operation.location):
            given = map(self.get, self._inputs(operation))
            results = Replay(dict(zip(operation.inputs, given, strict=True)), {}).emit(operation)
        for old, new in zip(operation.results, results, strict=True):
            entry = Entry(old, self._nesting.home(old))
            if not self._is_taped(entry):
                self._known.setdefault(entry, new)

    def _read(self, entry: Entry) -> Operand:
        """From a tape, unless it is known already."""
        if entry not in self._known:
            with self._builder.inside(self._scopes[entry.region]):
                self._known[entry] = self._placeholder(entry) if self._is_trial else self._from_tape(entry)
        return self._known[entry]

    def _placeholder(self, entry: Entry) -> Value:
        placeholder = Value(entry.type._replace(shape=map_values(self.get, entry.type.shape)))
        self.asked[placeholder] = entry
        return placeholder

    def _from_tape(self, entry: Entry) -> Operand:
        tape = lay_out(entry, self._nesting)
        self.tapes.append(tape)
        block = tape.placeholder
        if tape.grows:
            # This runs once for each block that the forward sweep appended.
            with self._builder.inside(self._scopes[tape.home]):
                shape = tape.block_shape(self.get)
                cursor = Variable(block.type.shape[0], home=self._scopes[self._nesting.top])
                cursor.set(sizes.minus(cursor.get(), sizes.product(shape)))
                block = read_tape(block, cursor.get(), shape)
        return cast(slice_(block, tape.index(self.get)), to=entry.type.element)
