"""What can be proved of the subscripts and sizes of the loop IR."""

from __future__ import annotations

import math

from ssagraph.ir.nests import Buffer, Index, Var

# No run lasts until a counter is larger.
_LARGEST_COUNTER = 2**48


def at_most(a: Index | int, b: Index | int) -> bool:
    """Whether `a <= b` is proved."""
    return (Index.of(b) - a).is_nonnegative()


def is_nonzero(x: Index) -> bool:
    """Whether it is proved to be: by its bounds, by the common divisor of its terms, or by a remainder."""
    divisor = math.gcd(*[coefficient for factors, coefficient in x.terms.items() if factors])
    if not divisor:
        return x.offset != 0
    return x.offset % divisor != 0 or at_most(1, x) or at_most(x, -1) or _has_remainder(x)


def _has_remainder(x: Index) -> bool:
    """Whether it is whole rows and part of one, like a distance between subscripts `i * m + j`."""
    widths = {var for factors in x.terms if len(factors) > 1 for var in factors[:1]}
    divisions = [(var.index, x.split(var)[1]) for var in sorted(widths, key=lambda var: var.serial)]
    width = max(abs(c) for factors, c in x.terms.items() if factors)
    part = Index({factors: c for factors, c in x.terms.items() if factors and c % width})
    if part.variables:
        divisions.append((Index.of(width), part + (x.offset - round(x.offset / width) * width)))
    return any(at_most(1, y) and at_most(y + 1, row) for row, rest in divisions for y in (rest, -rest))


def is_in_bounds(buffer: Buffer, subscripts: tuple[Index, ...]) -> bool:
    """Whether the element is proved to exist, even where the program does not touch it."""
    pairs = zip(subscripts, buffer.shape, strict=True)
    return not buffer.storage.may_be_smaller and all(at_most(0, x) and at_most(x + 1, n) for x, n in pairs)


def delinearised(buffer: Buffer, offset: Index) -> tuple[Index, ...] | None:
    """The subscripts of the element at an offset, if they are polynomials: `(i, j)` for `i * m + j`."""
    subscripts: tuple[Index, ...] = ()
    for size in buffer.shape[:0:-1]:
        rows = _quotient(offset, size)
        offset, subscripts = rows, (offset - rows * size, *subscripts)
    return (offset, *subscripts) if is_in_bounds(buffer, (offset, *subscripts)) else None


def _quotient(x: Index, size: Index) -> Index:
    """A guess at `x // size`, from the leading term of the size."""
    leading = max(size.terms, key=len, default=())
    for var in leading:
        x = x.split(var)[0]
    divisor = size.terms.get(leading, 1)
    return Index({factors: times for factors, c in x.terms.items() if (times := int(c / divisor))})


highest = Index.highest


def cannot_wrap(x: Index) -> bool:
    """Whether it stays well within 64 bits, so that proofs about it hold for the machine's integers."""

    def magnitude(var: Var) -> float:
        found = var.index.magnitude()
        return min(found, _LARGEST_COUNTER) if var.is_counter else found

    return sum(abs(c) * math.prod(map(magnitude, factors)) for factors, c in x.terms.items()) < 7 * 2**60
