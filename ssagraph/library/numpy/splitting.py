"""Splitting an array into a list of parts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import TracedSequence, wrap
from ssagraph.trace.flow.iteration import indexed
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.typing import ArrayLike, IntLike, Numeric
from ssagraph.trace.rules import implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import depends_on_data, known, loops_behind
from ssagraph.trace.state.observations import can_pause
from ssagraph.trace.values.operands import as_array, as_axis, integer, operand

from ..containers import listed
from ..sequences import Computed
from .grids import arange
from .joining import along, concatenate
from .rearranging import moveaxis


class _Parts(Computed):
    """Views. Any other use has the trace start again, with a list that grows on data."""

    kind = list

    def __init__(self, length: Operand, item: Callable[[Operand], object], site: Hashable) -> None:
        super().__init__(length, item)
        self._site = site

    def in_python(self) -> NoReturn:
        self.refuse()

    def give_up(self, reason: CompileError) -> NoReturn:
        current_trace().unroll([self._site], reason)


@implements(np.array_split)
def array_split(ary: ArrayLike, indices_or_sections: Any, axis: IntLike = 0) -> object:
    x, given = as_array(ary), as_array(indices_or_sections)
    axis = as_axis(axis, len(x.sizes))
    size = x.sizes[axis]
    if given.sizes:
        count = sizes.plus(given.sizes[0], 1)
    else:
        count = integer(call(int, indices_or_sections))
        ensure(sizes.is_at_most(1, count), ValueError, "number sections must be larger than 0.")
    if not _is_open(count):
        count = known(wrap(count), "a number of sections")
        cuts = indices_or_sections if given.sizes else [_even_cut(size, count, k) for k in range(1, count)]
        return [x[along(axis, start, stop)] for start, stop in pairwise([None, *cuts, None])]
    if given.sizes:
        is_list = isinstance(indices_or_sections, TracedSequence)
        ends: Numeric = concatenate([[0], indices_or_sections.as_index() if is_list else given, [wrap(size)]])
    else:
        ends = _even_cut(size, count, arange(wrap(sizes.plus(count, 1))).read())
    whole = x.viewed(x.view)  # A later `x.shape = ...` must not reach the parts.
    trace, site = current_trace(), ("views", current_trace().site())
    parts = _Parts(count, lambda k: whole[along(axis, ends[wrap(k)], ends[wrap(sizes.plus(k, 1))])], site)
    return listed(parts) if site in trace.hints.unrolled else parts


def _is_open(count: Operand) -> bool:
    """Whether a number of parts is left to the run, since a program for each number would not serve."""
    return (
        isinstance(count, Value) and depends_on_data(count) and bool(loops_behind(count) or not can_pause())
    )


def _even_cut(size: Operand, count: Operand, position: Operand) -> Numeric:
    """Where a part starts. The first ones are longer, if not all can be equal."""
    length, longer = ew.floor_divide(size, count), ew.remainder(size, count)
    return wrap(ew.add(ew.multiply(length, position), ew.minimum(longer, position)))


@implements(np.split)
def split(ary: ArrayLike, indices_or_sections: IntLike | Sequence[IntLike], axis: IntLike = 0) -> object:
    x = as_array(ary)
    if not as_array(indices_or_sections).sizes:
        left_over = wrap(x.sizes[known(axis, "an axis")]) % indices_or_sections
        ensure(operand(left_over == 0), ValueError, "array split does not result in an equal division")
    return array_split(x, indices_or_sections, axis)


def _split_of_rank(rank: int, ary: ArrayLike, indices_or_sections: IntLike | Sequence[IntLike]) -> object:
    """Split along the last of the first `rank` axes, which the array must have."""
    ensure(len(as_array(ary).sizes) >= rank, ValueError, f"this split needs at least {rank} dimensions")
    return split(ary, indices_or_sections, rank - 1)


@implements(np.hsplit)
def hsplit(ary: ArrayLike, indices_or_sections: IntLike | Sequence[IntLike]) -> object:
    return _split_of_rank(2 if len(as_array(ary).sizes) > 1 else 1, ary, indices_or_sections)


@implements(np.vsplit)
def vsplit(ary: ArrayLike, indices_or_sections: IntLike | Sequence[IntLike]) -> object:
    ensure(len(as_array(ary).sizes) >= 2, ValueError, "vsplit only works on arrays of 2 or more dimensions")
    return split(ary, indices_or_sections, 0)


implements(np.dsplit)(partial(_split_of_rank, 3))
implements(np.unstack)(lambda x, *, axis=0: tuple(indexed(moveaxis(x, axis, 0))))
