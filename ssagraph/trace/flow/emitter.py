"""Emits one loop: traces its body until what it carries settles, and peels or unrolls where it does not."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Value, is_literal
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import Loop, LoopOp, for_, while_
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.objects.places import Place
from ssagraph.trace.objects.standins import Function
from ssagraph.trace.state.context import UNROLL_BUDGET, Construct, LoopSummary, Retry, current_trace
from ssagraph.trace.state.hints import Identities, Unrolling
from ssagraph.trace.state.known import assumed, can_assume, loops_behind
from ssagraph.trace.state.leniency import outcomes_met
from ssagraph.trace.values.forms import Absent, Fixed, Mismatch, adapt, as_case
from ssagraph.trace.values.operands import condition

from .branches import branch_on, choose
from .choices import for_each_choice
from .exits import Exits, has_exits
from .failures import Unreachable, attempt
from .iteration import Guarded, Indexed
from .junction import Junction
from .mismatches import refusal
from .runs import FEWEST_ITEMS, Rounds, Run, Split, unrolling
from .swaps import settle
from .traps import expect, is_foreseen, speculate, trap_unless
from .unrolling import HintsBefore, UnrollHere
from .variables import Variables

# A variable often takes its lasting form in the first iterations, as when a sum starts at 0 and gains arrays.
_MOST_PEELED = 2
# How many loops, each inside the next, may have iterations peeled.
_DEEPEST_PEELED = 3
# An array whose dtype never settles is an oversight, and not worth minutes of compiling.
_MOST_RETYPED = 100
# Forms only widen, so a fixed point comes quickly. This is a backstop.
_MOST_PASSES = 50


class LoopEmitter:
    def __init__(self, variables: Variables, stop: str | None, internal: Sequence[str]) -> None:
        self._trace = current_trace()
        self._variables = variables
        self._stop = stop
        # The variables that nothing reads after the loop.
        self._internal = internal
        self.site = self._trace.site()
        unrolling = self._trace.hints.unrolled.get(self.site)
        self.unrolled = unrolling.iterations if unrolling else 0
        self._peeled = 0

    def goes_on(self) -> Operand:
        """Whether no `break` or `return` has ended the loop."""
        return self._stop is None or ew.logical_not(condition(self._variables[self._stop]))

    def receive(self, generator: Guarded, body: Callable[[object], None]) -> None:
        """Run the body wherever the generator yields, so that the generator's loops stay loops."""
        trace, variables, push = self._trace, self._variables, generator.push
        assert push is not None
        trace.allow_change(generator, "an iterator")
        # Any other use of it needs the generator itself to have run.
        self._freeze(generator)
        depth = len(trace.open)

        def emit(item: object) -> object:
            for name in variables.live:
                trace.record(variables.places[name], name, since=trace.open[depth:])
            body(item)
            return wrap(ew.logical_not(self.goes_on()))

        push(Function(lambda: emit))

    def follow(self, length: Callable[[], Operand], body: Callable[[Operand], None]) -> None:
        """Go over the positions in a sequence whose length the body may change."""

        def has(position: Operand) -> Operand:
            return condition(
                choose(wrap(self.goes_on()), lambda: wrap(ew.less(position, length())), lambda: False)
            )

        def iterate(position: Operand) -> Operand:
            body(position)
            return has(ew.add(position, 1))

        first, starts = 0, has(0)

        def peel() -> None:
            nonlocal first, starts
            first, starts = first + 1, iterate(first)

        self.run(lambda: self.emit(while_, starts, lambda counter: iterate(ew.add(counter, first))), peel)

    def unroll(self, iterable: Iterable[object], body: Callable[[object], None]) -> None:
        iterator, is_finished = iter(iterable), False
        if isinstance(iterator, Guarded):
            self._trace.allow_change(iterator, "an iterator")
        # Each step may be under a branch, but a step that is skipped is also the last.
        source = iterator.iterator if isinstance(iterator, Guarded) else iterator

        def step() -> None:
            nonlocal is_finished
            item = next(source, Absent.UNSET)
            is_finished = item is Absent.UNSET
            if not is_finished:
                self._trace.spend(self.site)
                count = self._trace.builder.count
                body(item)
                if self._trace.builder.count == count:
                    self._trace.refund()

        with unrolling(self.site):
            while not is_finished and (goes_on := self.goes_on()) is not False:
                is_finished = True  # Unless the step is traced: a program may leave that arm out.
                branch_on(goes_on, (step, lambda: None), self._variables)
        if isinstance(self.goes_on(), Value):
            self._trace.freeze(iterator)  # How far it has come depends on data.

    def count(
        self, sequence: Indexed, body: Callable[[object], None], run: Run, *, may_unroll: bool = False
    ) -> None:
        """Make one loop of the iterations in a run. If it `may_unroll`, that takes no other attempt."""
        start, period, count = run.start, run.period, run.count
        self._peeled = 0
        may_fail, fewest = has_exits(), 0 if self.site in self._trace.hints.rolled else FEWEST_ITEMS
        may_stop = self._stop is not None or may_fail

        def go_round(first: Operand, rounds: Rounds | None) -> None:
            def step(phase: int) -> None:
                if rounds:
                    rounds.phase = phase
                body(sequence.item(ew.add(first, phase) if phase else first))

            step(0)
            for phase in range(1, period):
                branch_on(self.goes_on(), (partial(step, phase), lambda: None), self._variables)

        def iterate(counter: Value) -> Operand:
            construct = self._trace.open[-1]
            if is_literal(sequence.length) and run.count * period >= fewest and count > 1 and not may_fail:
                rest = Run(start, period, count)
                construct.rounds = Rounds(rest, sequence.length, construct, may_break=may_stop)
            go_round(ew.add(ew.multiply(counter, period) if period > 1 else counter, start), construct.rounds)
            return ew.logical_and(self.goes_on(), ew.less(ew.add(counter, 1), count)) if may_stop else None

        def emit() -> Operand:
            before = HintsBefore(self.site) if may_unroll else None
            try:
                if not may_stop:
                    return self.emit(for_, count, iterate, before=before)
                starts = ew.logical_and(self.goes_on(), ew.less(0, count))
                return self.emit(while_, starts, iterate, count, before)
            except UnrollHere:
                self.unroll(map(sequence.item, range(start, run.stop)), body)
                return False
            except Split as split:
                # The iterations that have been peeled cannot be taken back.
                raise (Retry if split.site == self.site and start != run.start else split) from None

        def peel() -> None:
            nonlocal start, count
            go_round(start, None)
            start, count = start + period, ew.subtract(count, 1)

        self.run(emit, peel)

    def run(self, emit: Callable[[], Operand], peel: Callable[[], None]) -> None:
        """Trace iterations by themselves, with `peel`, until `emit` can make a loop of the rest."""
        while (starts := emit()) is True:
            peel()
        if starts is False:
            return
        # Data decides whether it runs at all. Only what is read afterwards must agree between the two paths.
        lasting = self._variables.without(self._internal)
        ran: dict[Hashable, object] = {}
        skipping = self._peeled

        def enter() -> None:
            peel()
            self.run(emit, peel)
            ran.update(lasting.live_state())

        def skip() -> None:
            try:
                Junction({name: Fixed(thing) for name, thing in ran.items()}).widen(lasting.live_state())
            except Mismatch as mismatch:
                expect(skipping)
                trap_unless(False, _unsettled(mismatch), skipping)
                raise Unreachable from None

        self._trace.has_forked = True
        branch_on(starts, (enter, skip), lasting)

    def emit(
        self,
        kind: LoopOp,
        head: Operand,
        iterate: Callable[[Value], Operand],
        limit: Operand = None,
        before: HintsBefore | None = None,
    ) -> Operand:
        """Trace the body until what it carries has room for what it produces.

        Gives False if that is done. If the first iteration must be traced by itself, gives whether it runs.
        Given the hints from `before`, it may raise `UnrollHere`.
        """
        if is_literal(head) and head <= 0:
            return False
        trace, variables = self._trace, self._variables
        summary, exits = self._summary(), Exits() if has_exits() else None
        # The places that it changed last time, if they are still those of the present pass.
        places = [name for name in summary.forms if isinstance(name, Place) and trace.is_alive(name.holder)]
        for place in places:
            trace.record(place, str(place))
        entry: dict[Hashable, object] = variables.live_state()
        entry.update({name: as_case(entry[name]) for name in summary.cases if is_literal(entry.get(name))})
        junction = Junction({}, owners=summary.owners, otherwise=self._unroll)

        def restore(state: dict[Hashable, object]) -> None:
            variables.restore(state)
            for place in places:
                place.set(state[place])

        mismatch = None
        for attempts in range(_MOST_PASSES):
            entry.update({place: place.get() for place in places if place not in entry})
            for name in entry.keys() - junction.forms.keys():
                junction.forms[name] = adapt(summary.forms.get(name, Fixed(None)), Fixed(entry[name]))
            junction.forms = {name: junction.forms[name] for name in entry}
            junction.relate(entry)
            if attempts == 0:
                junction.aliases.assume(summary.aliases, junction.arrays(entry))
            loop = Loop(kind, head)
            loop.counter.limit = loop.counter.limit if limit is None else limit
            pairs = zip(junction.flatten(entry), junction.shapes(), strict=True)
            params = [loop.scope.carry(init, shape) for init, shape in pairs]
            summary.visits.clear()
            with trace.inside(construct := Construct(loop.scope, self.site, summary=summary)):
                restore(first := junction.rebuild(params))
                iteration = partial(iterate, loop.counter)
                try:
                    proceed = attempt(partial(exits.iterate, iteration, variables) if exits else iteration)
                except (Split, Retry) as stop:
                    construct.undo()
                    restore(entry)
                    if before and attempts == 0 and not construct.rounds and before.only_unrolls(stop):
                        raise UnrollHere from None
                    raise
                end = variables.live_state() | {place: place.get() for place in places}
                if trace.hints.identities == Identities.OLDER and proceed is not Absent.UNSET:
                    end = _with_new_cases_merged(end)
                found = [place for place in construct.undo() if place not in entry]
                rounds: Rounds | None = construct.rounds
                if proceed is Absent.UNSET:
                    if rounds and rounds.has_items:
                        rounds.give_up("its body fails")
                    updates, proceed = list(params), False
                    break
                places += found
                try:
                    # A sum of uint64 that starts at 0 has one type after the first iteration, if that runs.
                    is_wider = junction.widen(end, may_mix_signs=not is_literal(head))
                except Mismatch as error:
                    if self._is_kept_as_case(entry.get(error.holder)):
                        summary.cases.add(error.holder)
                        entry[error.holder] = as_case(entry[error.holder])
                        junction.forms[error.holder] = Fixed(entry[error.holder])
                        continue
                    mismatch = error
                    break
                if is_wider:
                    junction.find_owners(entry, end)
                if not is_wider and not junction.relate(end) and not found:
                    updates = junction.flatten(end)
                    if rounds and rounds.selection:
                        rounds.selection.close(junction, entry, first, end)
                    break
        else:
            raise CompileError(
                "the variables of this loop do not settle on one type each", "Simplify the loop."
            )
        if mismatch is not None:
            restore({place: place.get() for place in places} | entry)
            starts = ew.less(0, head) if kind is for_ else head
            if starts is True and rounds and rounds.has_items and self._peeled < _MOST_PEELED:
                self._peeled += 1
                return True
            return self._starts(starts, mismatch, is_counted=kind is for_ or limit is not None)
        summary.forms, summary.aliases = dict(junction.forms), junction.aliases.sketch()
        finals = loop.finish(dict(zip(params, updates, strict=True)), proceed)
        # After at least one iteration, what each one ends with is known if it is a constant.
        has_run = is_literal(head)
        if has_run:
            junction.ownership.forget_earlier_paths()
        restore(
            after := junction.rebuild(
                [u if has_run and is_literal(u) else finals[p] for p, u in zip(params, updates, strict=True)]
            )
        )
        for cell, conditions in junction.alias_candidates().items():
            settle(cell, loop.parts, conditions)
        if rounds and rounds.selection:
            rounds.selection.finish(lambda known: restore(after | known))
        if exits:
            exits.resume()
        return False

    def _is_kept_as_case(self, start: object) -> bool:
        """Whether a number that turns into an array is carried as a choice: each peeling doubles a nest."""
        hints, site = self._trace.hints, self.site
        assert isinstance(site, tuple)
        inner = (
            x for x, how in hints.unrolled.items() if how.iterations <= _MOST_PEELED and isinstance(x, tuple)
        )
        depths = {len(x) for x in inner if len(x) > len(site) and x[-len(site) :] == site}
        is_kept = is_literal(start) and len(depths) >= _DEEPEST_PEELED and hints.may_roll
        self._trace.has_rolled |= is_kept
        return is_kept

    def _starts(self, condition: Operand, mismatch: Mismatch, *, is_counted: bool) -> Operand:
        """Whether a loop that changes the kind of something runs at all, which decides that kind."""
        reason = _changing(mismatch)
        self._peeled += 1
        if isinstance(condition, Value) and self._peeled <= _MOST_PEELED:
            if can_assume(condition):
                return assumed(condition)
            # A count that follows another loop may become a constant once that is unrolled.
            with contextlib.suppress(CompileError):
                self._trace.unroll(loops_behind(condition) if is_counted else [], reason)
            # A branch on whether it runs has been tried if a run has met the trap in `skip`.
            outcomes, has_branched = outcomes_met(self._peeled), is_foreseen(self._peeled)
            if not has_branched and len(outcomes) == 2 and mismatch.is_of_numbers:
                self._trace.traps.joins_variants = True
                return condition
            if (
                not (has_branched or outcomes)
                and mismatch.holder in self._internal
                and self._trace.hints.may_fork
            ):
                return condition
            return speculate(condition, _unsettled(mismatch), self._peeled, usually=not has_branched)
        if self.unrolled < _MOST_PEELED and condition is True:
            # This attempt can go on. The hint spares the next visit a pass over the body.
            self.unrolled += 1
            reason.location = reason.location or self._trace.builder.location
            self._trace.hints.unrolled[self.site] = Unrolling(self.unrolled, reason)
            self._trace.spend(self.site)
            return True
        if self.unrolled < _MOST_PEELED:
            self._trace.unroll([self.site], reason, self.unrolled + 1)
        cost = UNROLL_BUDGET // _MOST_RETYPED if mismatch.is_of_numbers else 1
        self._trace.unroll([self.site], reason, cost=cost)

    def _freeze(self, thing: object) -> None:
        self._trace.freeze(thing, self._unroll)

    def _unroll(self, reason: CompileError) -> None:
        self._trace.unroll([self.site], reason)

    def _summary(self) -> LoopSummary:
        outer = next(
            (construct.summary for construct in reversed(self._trace.open) if construct.summary), None
        )
        if outer is None:
            return LoopSummary()
        outer.visits[self.site] += 1
        return outer.inner.setdefault((self.site, outer.visits[self.site]), LoopSummary())


def _with_new_cases_merged(end: dict[Hashable, object]) -> dict[Hashable, object]:
    """The objects that an iteration has made keep their identity only while it lasts."""
    hints = current_trace().hints
    hints.identities = Identities.LASTING
    try:
        return {name: for_each_choice(lambda case: case, [thing]) for name, thing in end.items()}
    finally:
        hints.identities = Identities.OLDER


def _changing(mismatch: Mismatch) -> CompileError:
    return refusal(mismatch, "as this loop goes round", "before the loop and throughout it")


def _unsettled(mismatch: Mismatch) -> CompileError:
    reason = _changing(mismatch)
    return CompileError(f"{reason.cause}, and this time the loop ends before that settles. {reason.way_out}")
