"""`for` and `while`. A loop stays a loop unless its body needs the Python value of something that varies."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Value, is_literal
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import while_
from ssagraph.trace.arrays.handles import Choice, wrap
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.frames import is_in_library
from ssagraph.trace.state.known import depends_on_data, known
from ssagraph.trace.values.operands import condition

from .bookkeeping import MOST_CONSTANTS, counts_items, idle_iterations, keeps_books, table_iterations
from .branches import choose
from .emitter import LoopEmitter
from .iteration import can_push, indexed, is_indexed
from .runs import Run, Split, run_at
from .variables import Variables


def run_for(
    iterable: Any,
    body: Callable[[Any], None],
    assigned: Sequence[str] = (),
    live: Sequence[str] = (),
    stop: str | None = None,
    internal: Sequence[str] = (),
    works_on: Sequence[object] = (),
) -> None:
    """`works_on` is what a body of our own reaches, which its variables do not show."""
    loop = LoopEmitter(Variables([body], assigned, live), stop, internal)
    iterable = iterable.unless_none(TypeError) if isinstance(iterable, Choice) else iterable
    if can_push(iterable) and not loop.unrolled:
        return loop.receive(iterable, body)
    if not is_indexed(iterable):
        return loop.unroll(iterable, body)
    sequence = indexed(iterable)
    if sequence.now is not None and not loop.unrolled:
        return loop.follow(sequence.now, lambda position: body(sequence.item(position)))
    length = sequence.length
    if isinstance(length, Value) and loop.unrolled:
        try:
            length = known(wrap(length), "unrolling")
        except CompileError:
            raise current_trace().hints.unrolled[loop.site].reason from None
    if sequence.is_constant and is_literal(length) and counts_items(length, body, *works_on):
        loop.unrolled = math.inf
    peeled = int(min(loop.unrolled, max(length, 0))) if loop.unrolled else 0
    loop.unroll(map(sequence.item, range(peeled)), body)
    if not is_literal(length):
        return loop.count(sequence, body, Run(peeled, 1, ew.subtract(length, peeled)))
    is_small = sequence.is_constant and 0 < length <= MOST_CONSTANTS
    if is_small and not loop.unrolled and keeps_books(body, *works_on):
        for position in idle_iterations(loop.site):
            if position == length or loop.goes_on() is not True:
                break
            body(sequence.item(position))
            peeled += 1
    while peeled < length and loop.goes_on() is not False:
        kinds = current_trace().hints.kinds.get((loop.site, length))
        run = run_at(peeled, kinds) if kinds else Run(peeled, 1, length - peeled)
        if kinds and run.count == 1:
            loop.unroll(map(sequence.item, [peeled]), body)
        else:
            try:
                loop.count(sequence, body, run, may_unroll=not kinds and sequence is not iterable)
            except Split as split:
                if split.site != loop.site:
                    raise
                continue
        peeled = run.stop


def run_while(
    test: Callable[[], object],
    body: Callable[[], None],
    assigned: Sequence[str] = (),
    live: Sequence[str] = (),
    stop: str | None = None,
    internal: Sequence[str] = (),
) -> None:
    loop = LoopEmitter(Variables([test, body], assigned, live), stop, internal)

    def holds() -> Operand:
        return condition(choose(wrap(loop.goes_on()), lambda: wrap(condition(test())), lambda: False))

    def decided(proceed: Operand) -> Operand:
        """To unroll the loop, a test of constants and integer inputs is worked out now."""
        is_known = isinstance(proceed, Value) and loop.unrolled == math.inf and not depends_on_data(proceed)
        return known(wrap(proceed), "unrolling") if is_known else proceed

    def iterate(counter: Value) -> Operand:
        body()
        return holds()

    proceed, peeled = decided(holds()), 0
    while proceed is True and peeled < loop.unrolled:
        current_trace().spend(loop.site)
        body()
        proceed, peeled = decided(holds()), peeled + 1

    def peel() -> None:
        nonlocal proceed
        body()
        proceed = holds()

    # A library's loop often counts axes, beside the arrays that have them.
    if proceed is True and (is_in_library() or keeps_books(test, body)):
        for _ in idle_iterations(loop.site):
            if proceed is not True:
                break
            peel()
    for _ in table_iterations(test, body):
        if proceed is not True:
            break
        peel()
    loop.run(lambda: loop.emit(while_, proceed, iterate), peel)
