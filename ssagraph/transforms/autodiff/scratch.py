"""Gives each iteration its own copy of a small array that it overwrites before reading it.

    d = np.empty(3)
    for j in range(n):                  for j in range(n):
        for k in range(3):      ->          d = np.zeros(3)
            d[k] = ...                      for k in range(3):
                                                d[k] = ...

The array then depends on no earlier iteration, so the backward sweep can compute it again without a tape.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product

from ssagraph.analysis.uses import User, users
from ssagraph.ir import Operand, Operation, Region, Value
from ssagraph.ops.control import LoopOperation, for_
from ssagraph.ops.definition import Index, IndexedOperation, applies
from ssagraph.ops.shapes import static_size, zeros
from ssagraph.ops.sizes import Linear
from ssagraph.ops.slicing import add_slice, as_span, set_slice, slice_

from ..regions import region_of
from ..rewrite import Rewriter
from ..simplify import remove_dead_code
from .nesting import Nesting

_MOST_ELEMENTS = 32
_MOST_STEPS = 256


def with_private_scratch(region: Region) -> Region:
    carried = [x for op in region.walk() if isinstance(op, LoopOperation) for x in op.params]
    small = [x for x in carried if x.type.shape and 0 < static_size(x.type) <= _MOST_ELEMENTS]
    if not small:
        return region
    uses, nesting = users(region), Nesting(region)
    scratch = [x for x in small if _Overwriting(x, uses, nesting).is_complete]
    if not scratch:
        return region
    private = region_of(region.params, lambda: _Privatising(scratch, uses).inline(region))
    remove_dead_code(private)
    return private


class _Overwriting:
    """Follows the writes to an array one by one, until all is written or something may see an old element."""

    def __init__(self, array: Value, uses: Mapping[Value, Sequence[User]], nesting: Nesting) -> None:
        self._uses, self._nesting, self._steps = uses, nesting, _MOST_STEPS
        self._old = set(product(*(range(size) for size in array.type.shape if isinstance(size, int))))
        if len(uses[array]) == 1:
            self._follow(array, {})
        self.is_complete = not self._old

    def _follow(self, version: Value, counters: Mapping[Value, int]) -> Value | None:
        """The version that its region yields, if that is reached with old elements left and none seen."""
        home = self._nesting.home(version)
        while self._old and self._steps > 0:
            self._steps -= 1
            others = [user for user in self._uses[version] if not self._reads_new(user, counters)]
            if others == [home]:
                return version
            user = others[0] if len(others) == 1 else None
            if not isinstance(user, Operation) or user not in home.operations:
                return None
            if applies(user, set_slice, add_slice) and user.array is version:
                written = _elements(user.index, counters)
                if written is None or (user.kind is add_slice and written & self._old):
                    return None
                self._old -= written
                version = user.result
            elif applies(user, for_) and (count := _constant(user.count, counters)) is not None:
                k = user.inits.index(version)
                for counter in range(count):
                    if (
                        self._follow(user.params[k], {**counters, user.counter: counter})
                        is not user.updates[k]
                    ):
                        return None
                    if self._uses[user.updates[k]].count(user.body) > 1:
                        return None
                version = user.finals[k]
            else:
                return None
        return None

    def _reads_new(self, user: User, counters: Mapping[Value, int]) -> bool:
        if not isinstance(user, IndexedOperation) or user.kind is not slice_:
            return False
        read = _elements(user.index, counters)
        return read is not None and not read & self._old


def _elements(index: Index, counters: Mapping[Value, int]) -> set[tuple[int, ...]] | None:
    axes = []
    for span in map(as_span, index):
        start, size, step = (_constant(x, counters) for x in span)
        if start is None or size is None or step is None or size > _MOST_ELEMENTS:
            return None
        axes.append([start + k * step for k in range(size)])
    return set(product(*axes))


def _constant(x: Operand, counters: Mapping[Value, int]) -> int | None:
    return Linear.of(x).substitute(counters).constant


class _Privatising(Rewriter):
    def __init__(self, scratch: Sequence[Value], uses: Mapping[Value, Sequence[User]]) -> None:
        super().__init__()
        self._scratch = set(scratch)
        self._first_writers = {uses[x][0] for x in scratch}

    def emit(self, operation: Operation) -> list[Operand]:
        if operation not in self._first_writers:
            return super().emit(operation)
        carried = {x: self.get(x) for x in self._scratch.intersection(operation.operands)}
        self.replacements.update({x: zeros(x.type) for x in carried})
        results = super().emit(operation)
        self.replacements.update(carried)
        return results
