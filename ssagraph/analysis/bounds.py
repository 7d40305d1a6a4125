"""Proves inequalities between the polynomials of the loop IR, by putting bounds in place of variables."""

from __future__ import annotations

import math
from collections.abc import Iterator, Set
from operator import attrgetter

from ssagraph.ir.nests import Buffer, Index, Var

# A proof that takes more steps fails.
_STEPS = 48
# No run lasts until a counter is larger.
_LARGEST_COUNTER = 2**48
_serial = attrgetter("serial")


def at_most(a: Index | int, b: Index | int) -> bool:
    """Whether `a <= b` is proved."""
    return _is_nonnegative(Index.of(b) - a, iter(range(_STEPS)))


def _is_nonnegative(x: Index, steps: Iterator[int]) -> bool:
    if not x.variables:
        return x.offset >= 0
    if next(steps, None) is None:
        return False
    var = max(x.variables, key=_serial)
    slope, rest = x.split(var)
    bounds = (
        var.lower if _is_nonnegative(slope, steps) else var.upper if _is_nonnegative(-slope, steps) else ()
    )
    if any(_is_nonnegative(rest + slope * bound, steps) for bound in bounds):
        return True
    return bool(var.choices) and all(_is_nonnegative(rest + slope * one, steps) for one in var.choices)


def is_nonzero(x: Index) -> bool:
    """Whether it is proved to be: by its bounds, or by the common divisor of its terms."""
    divisor = math.gcd(*[coefficient for factors, coefficient in x.terms.items() if factors])
    if not divisor:
        return x.offset != 0
    return x.offset % divisor != 0 or at_most(1, x) or at_most(x, -1)


def is_in_bounds(buffer: Buffer, subscripts: tuple[Index, ...]) -> bool:
    return all(at_most(0, x) and at_most(x + 1, n) for x, n in zip(subscripts, buffer.shape, strict=True))


def lower_bound(x: Index, unwanted: Set[Var] | None = None) -> Index | None:
    """One that holds none of the `unwanted` variables; by default, a constant."""
    return _lower_bound(x, unwanted, iter(range(_STEPS)))


def _lower_bound(x: Index, unwanted: Set[Var] | None, steps: Iterator[int]) -> Index | None:
    var = max(x.variables if unwanted is None else x.variables & unwanted, key=_serial, default=None)
    if var is None or next(steps, None) is None:
        return None if var else x
    slope, rest = x.split(var)
    bounds = var.lower if at_most(0, slope) else var.upper if at_most(slope, 0) else ()
    found = [y for bound in bounds if (y := _lower_bound(rest + slope * bound, unwanted, steps))]
    if found or not var.choices:
        return max(found, key=lambda y: (not y.variables, y.offset), default=None)
    found = [y for one in var.choices if (y := _lower_bound(rest + slope * one, unwanted, steps))]
    if len(found) < len(var.choices) or any((y - found[0]).variables for y in found):
        return None
    return min(found, key=attrgetter("offset"))


def highest(x: Index) -> float:
    """A constant upper bound, or infinity."""
    bound = lower_bound(-x) if x.variables else -x
    return -bound.offset if bound else math.inf


def cannot_wrap(x: Index) -> bool:
    """Whether it stays well within 64 bits, so that proofs about it hold for the machine's integers."""

    def magnitude(var: Var) -> float:
        found = max(highest(var.index), highest(-var.index))
        return min(found, _LARGEST_COUNTER) if var.is_counter else found

    return sum(abs(c) * math.prod(map(magnitude, factors)) for factors, c in x.terms.items()) < 7 * 2**60
