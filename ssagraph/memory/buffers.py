"""Buffer assignment: an update takes over its operand's buffer, after a copy if the old value lives on.

y = set_slice(x, [0], 1.0)    ->    y = set_slice(copy(x), [0], 1.0)
z = add(x, y)                       z = add(x, y)
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from ssagraph.analysis.ownership import arrays_in, in_place_operands, root_of
from ssagraph.errors import Location
from ssagraph.ir import Function, Operand, Operation, Program, Region, Value
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.control import LoopOperation, if_
from ssagraph.ops.definition import ArrayOperation
from ssagraph.ops.planning import copy
from ssagraph.ops.shapes import constant, reshape
from ssagraph.support.graphs import postorder


@dataclass
class Plan:
    """A program in which every update may run in place, and when each buffer falls free."""

    program: Program
    # The parameters that the program may overwrite, by position, each with the result that it turns into.
    # The passes narrow them down to those that it will.
    donated: Mapping[int, int]
    always_copy: bool = False
    # If not, any check that fails may be the one to raise, and what the run wrote is thrown away.
    checks_in_order: bool = True
    # The buffers that are dead after an operation, or on entry to a region.
    releases: dict[Operation | Region, list[Value]] = field(default_factory=dict)
    # Why each copy was inserted.
    copies: dict[Operation, str] = field(default_factory=dict)
    # Whether it is a function's. That writes no argument of the user's, and may use up what it updates.
    is_function: bool = False
    # The plans of the functions that it calls.
    callees: dict[Function, Plan] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The body and the written parameters as they were before any pass.
        self.source, self.written = self.program.body, self.donated

    def with_callees(self) -> list[Plan]:
        """The plans of all the functions that it may reach, and then itself."""
        return postorder([self], lambda plan: plan.callees.values())


def assign_buffers(plan: Plan) -> None:
    """Insert copies into a fused program, in place."""
    body = plan.program.body
    _Assignment(plan).visit(body, {body.params[position] for position in plan.donated})


class _Assignment:
    def __init__(self, plan: Plan) -> None:
        self._releases = plan.releases
        self._copies = plan.copies
        self._always_copy = plan.always_copy

    def visit(self, region: Region, given: set[Value]) -> None:
        """Walk `region` backward. `given` are the arrays from outside that it may use up."""
        made = [operation.results for operation in region.operations if operation.kind is not constant]
        owned = given | set(arrays_in(made))
        live: set[Value] = set()
        backward: list[Operation] = []

        def why_copy(x: Value, *, is_read: bool) -> str | None:
            if x not in owned:
                return "it is an input, a constant or a value from outside the loop, and must stay as it is"
            if x in live:
                return "its old value is read later"
            if is_read:
                return "the same step needs it twice"
            return "nothing is done in place" if self._always_copy else None

        def hand_over(
            operands: list[Operand], kept: set[Value], location: Location | None
        ) -> list[Operation]:
            """Replace by copies the operands that cannot be given away. Returns the copies."""
            copies, remaining = [], Counter(arrays_in(operands))
            for position, x in enumerate(operands):
                if arrays_in(x):
                    remaining[x] -= 1
                    if reason := why_copy(x, is_read=x in kept or remaining[x] > 0):
                        copies.append(Operation(copy, (x,), {}, location))
                        self._copies[copies[-1]] = reason
                        operands[position] = copies[-1].result
                        owned.add(copies[-1].result)
            return copies

        def place(operation: Operation, moved: list[Value]) -> None:
            inputs = list(dict.fromkeys(arrays_in(operation.inputs)))
            dying = [x for x in inputs if x in owned and x not in live]
            if operation.kind is if_:
                for arm in operation.regions:
                    self.visit(arm, set(dying))
                dying = []
            elif isinstance(operation, LoopOperation):
                self.visit(operation.body, set(arrays_in(operation.body.params)))
            unused = [x for x in arrays_in(operation.results) if x in owned and x not in live]
            self._releases[operation] = [x for x in dying if x not in moved] + unused
            live.update(inputs)
            backward.append(operation)

        copies = hand_over(region.results, set(), None)
        live.update(arrays_in(region.results))
        for operation in reversed([*_with_late_reshapes(region.operations), *copies]):
            operands = in_place_operands(operation)
            copies = hand_over(operands, _also_read(operation), operation.location) if operands else []
            set_in_place_operands(operation, operands)
            place(operation, arrays_in(operands))
            for inserted in reversed(copies):
                place(inserted, [])
        region.operations = backward[::-1]
        self._releases[region] = sorted(given - live, key=lambda value: value.serial)


def set_in_place_operands(operation: Operation, operands: list[Operand]) -> None:
    root = root_of(operation)
    if isinstance(root, LoopOperation):
        root.inits = tuple(operands)
    elif isinstance(root, CallOperation):
        replaced = dict(zip(root.updates, operands, strict=True))
        root.args = tuple(replaced.get(position, x) for position, x in enumerate(root.args))
    elif operands:
        assert isinstance(root, ArrayOperation)
        (root.array,) = operands


def _with_late_reshapes(operations: list[Operation]) -> list[Operation]:
    """A reshape takes over its operand's buffer, so it waits for its first user while others read that."""
    ordered: list[Operation] = []
    waiting: dict[Value, Operation] = {}
    for operation in operations:
        if waiting:
            ordered += [waiting.pop(x) for x in operation.inputs if x in waiting]
        if operation.kind is reshape and in_place_operands(operation):
            waiting[operation.result] = operation
        else:
            ordered.append(operation)
    return [*ordered, *waiting.values()]


def _also_read(operation: Operation) -> set[Value]:
    """What an operation reads besides taking it over. Fusion has vetted the reads inside a kernel."""
    if isinstance(operation, LoopOperation):
        return set(operation.body.captures())
    if isinstance(operation, CallOperation):
        return set(arrays_in([x for k, x in enumerate(operation.args) if k not in operation.updates]))
    return set(arrays_in(root_of(operation).args[1:]))
