"""Finds the elements that a write only gives back their own values, so that it can leave them alone.

y = where(m, v, x)                   ->    for i < n:
z = overwrite(x, [0:+n], y)                    if m[i]: x[i] = v[i]
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ssagraph.ir import Operand, Operation, Value
from ssagraph.ops.definition import made_by
from ssagraph.ops.elementwise import where
from ssagraph.ops.slicing import SetSlice, slice_, span_shape, whole


@dataclass
class Masking:
    # The values that are the very elements which the write replaces.
    kept: set[Value] = field(default_factory=set)
    # The results of `where` by way of which those reach it, operands first, each with its operands.
    choices: dict[Value, tuple[Operand, ...]] = field(default_factory=dict)

    @property
    def stored(self) -> list[Operand]:
        """What else it may write."""
        arms = (x for _, *pair in self.choices.values() for x in pair)
        return [x for x in arms if not (isinstance(x, Value) and (x in self.kept or x in self.choices))]


def masking(write: Operation, is_in_kernel: Callable[[Value], bool]) -> Masking | None:
    """None unless the write's own kernel chooses between new elements and those that are there."""
    if not isinstance(write.kind, SetSlice):
        return None
    target, index, value = write.args
    window, found, seen = target.type.with_shape(span_shape(index)), Masking(), set()

    def keeps(x: Operand) -> bool:
        if not isinstance(x, Value) or not window.shape or x.type != window:
            return False
        if x is target and index == whole(window.shape):
            found.kept.add(x)
        elif is_in_kernel(x) and x not in seen:
            seen.add(x)
            if (read := made_by(x, slice_)) and read.array is target and read.index == index:
                found.kept.add(x)
            elif (choice := made_by(x, where)) and keeps(choice.if_true) + keeps(choice.if_false):
                found.choices[x] = choice.args
        return x in found.kept or x in found.choices

    return found if keeps(value) and found.choices else None
