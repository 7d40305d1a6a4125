"""What it costs to tape a value, and to compute it again.

An unknown size is a symbol, here a number that outweighs every constant. What is known of one size against
another is kept: a window is far smaller than its array, and a branch is taken rarely. If that is wrong, a
tape is a few times larger than it need be. The opposite mistake would copy a whole array in every iteration.
"""

from __future__ import annotations

import math
from collections import defaultdict

from ssagraph.analysis.costs import bound, space
from ssagraph.ir import (
    INT,
    Function,
    Operand,
    Operation,
    Region,
    Shape,
    Span,
    Value,
    once_per_function,
    type_of,
)
from ssagraph.ops import sizes
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.control import LoopOperation, for_
from ssagraph.ops.definition import IndexedOperation, UpdateOperation, WriteOperation
from ssagraph.ops.products import Matmul

from .extents import FEW
from .nesting import Nesting
from .tapes import Entry

_SYMBOL = 1 << 40
# The trips of a loop that has nothing to do with the size of any array.
_SOME = 32

# Writing a byte of tape and reading it back. A double then costs about a nanosecond.
_BYTE = 32
# An addition in a recurrence, and in a lane of a vector. One that reads only live arrays is cheaper still,
# since the forward sweep may then do without it.
_SERIAL, _VECTOR, _LIVE = 32, 4, 1


class Prices:
    """Each is for all the runs of a region together."""

    def __init__(self, nesting: Nesting) -> None:
        self._nesting = nesting
        self._estimates: dict[Value, int] = {}
        self._lengths = {size for home in nesting.top.tree() for x in home.defined() for size in x.type.shape}
        self._axes = _axes_by_size(nesting.top)
        # For each value, the loops whose carried values it depends on.
        self._carriers: dict[Value, frozenset[Operation]] = {}
        for operation in nesting.top.walk():
            carriers = frozenset().union(*(self._carriers.get(x, ()) for x in operation.inputs))
            self._carriers.update(dict.fromkeys(operation.results, carriers))
            if isinstance(operation, LoopOperation):
                self._carriers.update(dict.fromkeys(operation.params, carriers | {operation}))

    def of_taping(self, entry: Entry) -> int:
        return self._elements(entry.type.shape, entry.region) * entry.type.dtype.itemsize * _BYTE

    def of_recomputing(self, operation: Operation) -> int:
        """Simple arithmetic is free: it hides behind the loads and stores of the backward sweep."""
        shapes = [result.type.shape for result in operation.results]
        if operation.regions or isinstance(operation, (UpdateOperation, CallOperation)):
            # An array that is changed may have to be copied first.
            work = _work(operation) + sum(_most(shape) for shape in shapes if shape)
        elif operation.kind.is_costly or _step(operation) > 1 or isinstance(operation.kind, Matmul):
            work = _work(operation)
        else:
            return 0
        shape, first = max(shapes, key=_most), operation.results[0]
        home, carriers = self._nesting.home(first), self._carriers[first]
        is_serial = not shape and carriers.issuperset(self._nesting.loops_around(home))
        rate = _LIVE if not carriers else _SERIAL if is_serial else _VECTOR
        return self._elements(shape, home) * work * rate // _most(shape)

    def _elements(self, shape: Shape, region: Region) -> int:
        count = math.prod(map(self._estimate, shape))
        for _, operation, _ in self._nesting.outward(region):
            if isinstance(operation, LoopOperation):
                count *= self._estimate(operation.count)
            elif count > FEW:
                count = FEW + _part_of(count) // 2
        return count

    def _estimate(self, size: Operand) -> int:
        if not isinstance(size, Value):
            return max(int(size), 1)
        if size not in self._estimates:
            # It is set first, since two sizes may each range over the other.
            most = self._estimates[size] = _most([size])
            shares = [
                self._estimate(axis) if _nearly_fills(size, axis) else _part_of(self._estimate(axis))
                for axis in self._axes[size]
            ]
            guess = min(shares, default=_SYMBOL if size in self._lengths else _SOME)
            self._estimates[size] = min(most, guess)
        return self._estimates[size]


def _axes_by_size(region: Region) -> defaultdict[Operand, dict[Operand, None]]:
    """For the size of a window, or the count of a loop: the lengths of the axes that it ranges over."""
    axes: defaultdict[Operand, dict[Operand, None]] = defaultdict(dict)
    counts = {}
    for operation in region.walk():
        if isinstance(operation, LoopOperation):
            counts[operation.counter] = operation.count
        elif isinstance(operation, IndexedOperation):
            for entry, length in zip(operation.index, type_of(operation.array).shape, strict=True):
                if isinstance(entry, Span):
                    axes[entry.size][length] = None
                elif type_of(entry) == INT:
                    for atom in filter(counts.__contains__, sizes.Linear.of(entry).atoms):
                        axes[counts[atom]][length] = None
                elif isinstance(operation, WriteOperation):
                    for size in type_of(entry).shape:
                        axes[size][length] = None
    return axes


def _nearly_fills(size: Value, length: Operand) -> bool:
    return size is length or sizes.at_most(length, sizes.Linear.of(size) + FEW)


def _part_of(count: int) -> int:
    return max(math.isqrt(count), count >> 10)


def _most(shape: Shape | list[Operand]) -> int:
    return math.prod(max(int(bound(size, _SYMBOL)), 1) for size in shape)


def _work(operation: Operation) -> int:
    """The most additions that one run of it takes the time of."""
    if isinstance(operation, CallOperation):
        return _work_of_function(operation.callee)
    if not operation.regions:
        is_address = all(result.type == INT for result in operation.results) and not operation.kind.is_costly
        return 0 if is_address else _step(operation) * _most(space(operation))
    work = max(sum(map(_work, region.operations)) for region in operation.regions)
    if isinstance(operation, LoopOperation):
        return work * (_most([operation.count]) if operation.kind is for_ else _SYMBOL)
    return work


@once_per_function
def _work_of_function(function: Function) -> int:
    return sum(map(_work, function.body.operations))


def _step(operation: Operation) -> int:
    """In additions, each of which takes the time of about two simple operations."""
    return operation.kind.price // 2 + 1
