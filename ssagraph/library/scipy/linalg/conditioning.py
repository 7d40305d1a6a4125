"""Leaves to SciPy the systems that may be ill-conditioned, so that it warns or raises as it would."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ssagraph.ir import BOOL, Operand, Span, Value, current_builder, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.control import Branch
from ssagraph.ops.foreign import call_foreign
from ssagraph.ops.markers import stop_gradient, straight_through
from ssagraph.ops.matrices import any_of, block, from_blocks, shape_of
from ssagraph.ops.pointwise import cast
from ssagraph.ops.reductions import all_axes, max_, sum_
from ssagraph.ops.warning import library_call
from ssagraph.trace.state.warning import call_site
from ssagraph.transforms.autodiff.directions import arbitrary

_PROBES = 2


def solve_and_probe(solver: Callable[[Operand], Operand], b: Operand) -> tuple[Operand, Operand]:
    """The solution for `b`, and that for a few arbitrary columns, which is about as large as the inverse."""
    n, width = shape_of(b)
    probes = arbitrary(type_of(b).with_shape((n, _PROBES)), 0)
    widened = type_of(b).with_shape((n, sizes.plus(width, _PROBES)))
    both = solver(from_blocks(widened, (0, 0, b), (0, width, probes)))
    return block(both, Span(0, n), Span(0, width)), block(both, Span(0, n), Span(width, _PROBES))


def is_doubtful(a: Operand, inverse: Operand) -> Operand:
    """Whether any matrix is within a wide margin of SciPy's limit, given its inverse or an estimate of it."""
    condition = ew.multiply(_norm(a), _norm(inverse))
    limit = float(np.finfo(type_of(a).dtype).eps) ** (-2 / 3)
    return cast(any_of(ew.logical_not(ew.less(condition, limit))), to=BOOL)


def _norm(a: Operand) -> Operand:
    columns = sum_(ew.absolute(a), axes=all_axes(a)[-2:-1])
    return ew.maximum(max_(columns, axes=all_axes(columns)[-1:]), 0)


def recomputed_if(
    condition: Operand, x: Operand, function: Callable[..., object], *args: Operand, **options: object
) -> Operand:
    """`x`, or if the condition holds, the same by `function(*args, **options)`."""

    def recomputed() -> Operand:
        called, given = call_site().calling(function), list(map(stop_gradient, args))
        (value,) = call_foreign(called, given, [type_of(x)], kwargs=options, op=library_call)
        return straight_through(value, x)

    if not isinstance(condition, Value):
        return recomputed() if condition else x
    branch = Branch(condition)
    with current_builder().inside(branch.arms[0]):
        value = recomputed()
    return branch.finish([(value, x)])[0]
