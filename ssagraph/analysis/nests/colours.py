"""The colours of a checkerboard: whether the subscripts of an element add up to an even or an odd number.

A red-black sweep writes one colour and reads the other, which no one of its subscripts shows.
"""

from __future__ import annotations

from ssagraph.ir.nests import ZERO, Block, If, Index, Load, Loop, Statement, Store, Var

from .bounds import at_most


def colours(loop: Loop) -> dict[Statement, Index]:
    """The parity of the sum of the subscripts, for each access that moves but keeps to one colour."""
    inside, found = loop.summary.defines, dict[Statement, Index]()

    def visit(block: Block, even: Index) -> None:
        for x in block:
            if isinstance(x, (Load, Store)) and inside.isdisjoint(x.buffer.size.variables):
                total = sum(x.subscripts, ZERO)
                for colour in map(_parity, (total, total + even)):
                    if inside & total.variables and inside.isdisjoint(colour.variables):
                        found[x] = colour
            evens = _even_in_arms(x) if isinstance(x, If) else (None, None)
            for nested, more in zip(x.blocks, evens, strict=False):
                visit(nested, more or even)

    if any(map(_halved, inside | loop.summary.uses)):
        visit(loop.body, ZERO)
    return found


def differ(first: Index | None, second: Index | None) -> bool:
    return first is not None and second is not None and _parity(first - second).constant == 1


def _parity(x: Index) -> Index:
    """A polynomial that is even where `x` is, with no remainders by two and no coefficient but 1."""
    x = x.substitute({var: _parity(whole) for var in x.variables if (whole := _halved(var))})
    return Index({factors: 1 for factors, coefficient in x.terms.items() if coefficient % 2})


def _even_in_arms(branch: If) -> tuple[Index | None, Index | None]:
    """For each arm, what is even there, if the branch compares a remainder by two."""
    test = branch.condition.definition if isinstance(branch.condition, Var) else None
    if test and test.op in ("equal", "not_equal"):
        a, b = test.arguments
        if isinstance(a, Index) and isinstance(b, Index) and any(map(_halved, (gap := a - b).variables)):
            if_unequal = gap + 1 if at_most(-1, gap) and at_most(gap, 1) else None
            return (gap, if_unequal) if test.op == "equal" else (if_unequal, gap)
    return None, None


def _halved(var: Var) -> Index | None:
    """The `x` of a variable that is `x % 2`."""
    match var.definition:
        case ("remainder", (Index() as whole, Index(constant=2))):
            return whole
    return None
