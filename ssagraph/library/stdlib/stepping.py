"""`next` in a loop or a branch on data, of an iterator that was made outside it.

Such an iterator is a sequence and a position, which junctions carry. That is a last resort, since Python's
own iterators give constants.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ir import Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.flow.iteration import Indexed, Once, Range, indexed, is_indexed
from ssagraph.trace.state.context import Retry, current_trace
from ssagraph.trace.state.frames import user_frames
from ssagraph.trace.state.known import depends_on_data

from ..containers import item_at

# No loop gets this far.
ENDLESS = 2**62


def can_step(iterator: Once) -> bool:
    """Whether `next` is left to the run."""
    if not is_indexed(iterator):
        return False
    # Such a loop is unrolled instead, if the list may change in it.
    if iterator.now is not None and current_trace().is_carried(iterator):
        return False
    if isinstance(iterator.length, Value) and depends_on_data(iterator.length):
        return True
    # A StopIteration of the program would not end a loop over the object whose method this is.
    is_ready = _is_wanted() and iterator.now is None
    return is_ready and all(frame.f_code.co_name != "__next__" for frame in user_frames())


@contextmanager
def or_by_position(iterator: object) -> Iterator[None]:
    """If advancing it is refused for where it was made, start the trace again with positions."""
    trace = current_trace()
    try:
        yield
    except CompileError:
        if _is_wanted() or not trace.is_carried(iterator):
            raise
        trace.hints.steps_by_position = True
        trace.hints.unrolled.clear()
        raise Retry from None


def by_position(kind: type, iterable: Any, *, is_cyclic: bool = False) -> Once | None:
    """An iterator that goes over a sequence once, or for ever. None if Python's own is to serve."""
    if not _is_wanted() or type(iterable) not in (list, tuple, str, range, Range, Array):
        return None
    if is_cyclic and isinstance(iterable, Array) and len(iterable.sizes) == 1:
        return None  # It keeps each number as it was in the first round, whatever is written later.
    rows = indexed(iterable) if is_indexed(iterable) else _unchanging(iterable)
    if not is_cyclic:
        return Once(kind, rows.length, rows.item)
    length, period = ew.where(sizes.is_at_most(1, rows.length), ENDLESS, 0), sizes.larger(rows.length, 1)
    return Once(kind, length, lambda position: rows.item(ew.remainder(position, period)))


def _unchanging(sequence: Any) -> Indexed:
    trace = current_trace()
    changes = trace.changes[id(sequence)]

    def confirm() -> None:
        if trace.changes[id(sequence)] != changes:
            raise CompileError("a list changes while data steps through it", "Iterate over a copy.")

    trace.final_checks.append(confirm)
    return Indexed(len(sequence), lambda position: item_at(sequence, wrap(position)))


def _is_wanted() -> bool:
    return current_trace().hints.steps_by_position
