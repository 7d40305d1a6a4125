"""The most that a trip count or a size can be in a nest of loops, in terms of what is known before it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from ssagraph.analysis.costs import bound
from ssagraph.ir import INT, Operand, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.definition import made_by
from ssagraph.ops.sizes import Linear

# So many elements cost too little to be worth saving.
FEW = 16
# Each minimum or maximum doubles the size of a bound.
_MOST_CHOICES = 4
# Any steeper, and the bound could wrap for a count whose tape fits in memory.
_STEEPEST = 1 << 16


class _Choice(NamedTuple):
    choose: Callable[[Operand, Operand], Operand]
    first: _Bound
    second: _Bound


_Bound: TypeAlias = "Linear | _Choice"


class Extent(NamedTuple):
    """The length of an axis that has room for a size."""

    most: _Bound
    # Whether iterations leave a part of it unused that is more than `FEW`.
    is_padded: bool

    @property
    def constant(self) -> int | None:
        return max(self.most.offset, 0) if isinstance(self.most, Linear) and not self.most.variables else None

    def emit(self, get: Callable[[Value], Operand]) -> Operand:
        """As an operand. `get` gives what each value that it names has become."""
        return sizes.larger(_emitted(self.most, get), 0)


def extent_of(
    size: Operand, varies: Callable[[Value], bool], counts: Mapping[Value, Operand]
) -> Extent | None:
    """None unless `size` is small, or varies only with the counters that have these `counts`."""
    counters = []

    def highest(form: Linear, choices: int) -> _Bound | None:
        atom = max(filter(varies, form.variables), key=lambda value: value.serial, default=None)
        if atom is None:
            return form
        slope, rest = form.split(atom)
        factor = slope.offset
        if atom in counts and abs(factor) <= _STEEPEST:
            counters.append(atom)
            return highest(rest + (Linear.of(counts[atom]) - 1) * max(factor, 0), choices)
        choice = made_by(atom, ew.minimum, ew.maximum)
        if choice is None or atom.type != INT or not choices:
            return None
        first, second = (highest(rest + Linear.of(x) * factor, choices - 1) for x in (choice.lhs, choice.rhs))
        if first is None or second is None:
            return None
        is_least = (choice.kind is ew.minimum) == (factor > 0)
        if isinstance(first, Linear) and isinstance(second, Linear) and not (first - second).variables:
            return first if (first.offset < second.offset) == is_least else second
        return _Choice(sizes.smaller if is_least else sizes.larger, first, second)

    if isinstance(size, Value) and not varies(size):
        return Extent(Linear({(size,): 1}), False)
    if (most := bound(size, math.inf)) <= FEW:
        return Extent(Linear.of(int(most)), False)
    found = highest(Linear.of(size), _MOST_CHOICES)
    return None if found is None else Extent(found, bool(counters))


def _emitted(most: _Bound, get: Callable[[Value], Operand]) -> Operand:
    if isinstance(most, _Choice):
        return most.choose(_emitted(most.first, get), _emitted(most.second, get))
    return most.substitute({atom: get(atom) for atom in most.atoms}).emit()
