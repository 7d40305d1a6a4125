"""Says, ahead of each operation that may fail, what the caller must then see of the changes so far."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Operation, Region, Scope, Value
from ssagraph.ops.checks import raise_
from ssagraph.ops.control import if_, when
from ssagraph.ops.unwinding import INPUTS, OBJECTS, report, unwinding
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.state.context import Trace

from .changes import Changes, changes_of
from .outside import Outside
from .results import Exporter


class Cleanups:
    def __init__(self, trace: Trace, outside: Outside) -> None:
        self._trace = trace
        self._outside = outside
        # By the number in its report: each state in which a failure may leave the caller's objects.
        self.states: list[Changes] = []
        # For the condition of each cleanup of inputs: its scope, and what `Variable.last_set` said there.
        self._moments: dict[Operation, tuple[Scope, dict[Cell, tuple[Scope, Operand]]]] = {}

    def emit(self) -> None:
        trace = self._trace
        if trace.open[0].journal:
            when(unwinding(of=OBJECTS), self._report_objects)
        # A staged call writes to no input.
        if not any(construct.is_call for construct in trace.open[1:]):
            self._note_inputs()

    def finish(self, body: Region) -> None:
        """Add the cleanups of inputs. Only now is it known which of those each loop goes on to write."""
        written = {cell: param for cell, param in self._outside.params.items() if cell.is_written}
        for region in body.tree() if written and self._moments else ():
            operations, region.operations = region.operations, []
            for operation in operations:
                region.operations.append(operation)
                if operation in self._moments:
                    scope, known = self._moments[operation]
                    reports = [
                        Operation(report, ((held,),), {"of": INPUTS, "number": body.params.index(param)})
                        for cell, param in written.items()
                        if (
                            held := cell.variable.held_in(scope, known.get(cell, (cell.variable.home, param)))
                        )
                        is not param
                    ]
                    cleanup = Operation(if_, (operation.result, Region([], reports), Region()), {})
                    region.operations += [cleanup] * bool(reports)

    def _note_inputs(self) -> None:
        scope = self._trace.builder.scope
        known = {cell: cell.variable.last_set() for cell in self._outside.params if cell.is_written}
        if known or any(outer.is_loop for outer in scope.outward()):
            condition: Value = unwinding(of=INPUTS)
            assert condition.operation is not None
            self._moments[condition.operation] = scope, known

    def _report_objects(self) -> None:
        state = Region(self._trace.open[0].scope.region.params)
        exporter = Exporter(state, self._outside.params, self._outside.origins, self._read_as_caller)
        try:
            with self._without_private_changes():
                changes = changes_of(self._trace, self._outside, exporter)
        except CompileError as refusal:
            # What cannot leave the function may be gone again by its end.
            raise_(error=refusal.with_traceback(None))
        else:
            report(tuple(state.results), of=OBJECTS, number=len(self.states))
            self.states.append(changes)

    def _read_as_caller(self, cell: Cell) -> Operand:
        """A staged call keeps to itself its writes to older arrays."""
        for construct in self._trace.open[1:]:
            outer = construct.scope.parent
            if construct.is_call and outer is not None and cell.variable.home in outer.outward():
                with self._trace.builder.inside(outer):
                    return cell.read()
        return cell.read()

    @contextlib.contextmanager
    def _without_private_changes(self) -> Iterator[None]:
        """It also keeps to itself its changes to its arguments."""
        with contextlib.ExitStack() as stack:
            for construct in reversed(self._trace.open):
                for place, before in construct.journal.items():
                    if construct.is_argument(place.holder):
                        stack.callback(place.set, place.get())
                        place.set(before)
            yield
