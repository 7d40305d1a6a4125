"""`iter` of an array, such that a loop over the rows that `next` has left stays a loop."""

from __future__ import annotations

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Value
from ssagraph.ops import sizes
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.flow.iteration import Indexed, Once, indexed
from ssagraph.trace.flow.runs import FEWEST_ITEMS
from ssagraph.trace.state.context import current_trace


class Cursor(Once):
    """If anything is asked of it after one loop, the trace starts again with a plain iterator."""

    def __init__(self, array: Array) -> None:
        self._rows, self._start, self._site = indexed(array), 0, current_trace().site()
        super().__init__(type(iter(())), self._rows.length, self._row)

    @staticmethod
    def suits(x: Array) -> bool:
        trace = current_trace()
        is_long = bool(x.sizes) and not isinstance(x.sizes[0], Value) and x.sizes[0] >= FEWEST_ITEMS
        return is_long and trace.site() not in trace.hints.unrolled

    def take(self) -> Indexed:
        try:
            return super().take()
        except CompileError as reason:
            current_trace().unroll([self._site], reason)

    def __next__(self) -> object:
        if self.stepper is not None or self.length == 0:
            return super().__next__()
        self.take()
        current_trace().spend()
        row = self._row(0)
        self._start, self.length, self._is_taken = self._start + 1, self.length - 1, False
        return row

    def _row(self, position: Operand) -> object:
        return self._rows.item(sizes.plus(position, self._start))
