"""Polynomials and their proofs, against every value that the variables can have."""

import random

import pytest

from ssagraph.ir.nests import Index, Var
from ssagraph.loops.building.builder import Builder
from ssagraph.loops.costs import slope

N = Var(lower=(Index.of(1),), upper=(Index.of(4),))
I = Var.counter(N.index)
J = Var.counter(I.index + 2)
LEAST = Var(upper=(I.index, J.index), choices=(I.index, J.index))
POINTS = [{N: n, I: i, J: j, LEAST: min(i, j)} for n in range(1, 5) for i in range(n) for j in range(i + 2)]


def draw(rng, depth):
    """A polynomial, and its value at each point."""
    if not depth:
        leaf = rng.choice([N, I, J, LEAST, rng.randint(-3, 3)])
        return leaf.index if isinstance(leaf, Var) else Index.of(leaf), [x.get(leaf, leaf) for x in POINTS]
    (a, xs), (b, ys), name = draw(rng, depth - 1), draw(rng, depth - 1), rng.choice(["add", "sub", "mul"])
    return getattr(a, f"__{name}__")(b), list(map(getattr(int, f"__{name}__"), xs, ys))


@pytest.mark.parametrize("seed", range(3))
def test_arithmetic_is_exact_and_bounds_hold(seed):
    rng, proved = random.Random(seed), 0
    for _ in range(60):
        x, values = draw(rng, 2)
        assert [x.substitute(point).constant for point in POINTS] == values
        assert x.lowest() <= min(values) <= max(values) <= x.highest()
        assert not (x - min(values) - 1).is_nonnegative()
        proved += (x - min(values)).is_nonnegative()
    assert proved >= 20


def test_a_long_chain_of_integers_keeps_its_range_and_needs_no_deep_recursion():
    builder = Builder()
    with builder.loop(Index.of(100)) as counter:
        x = counter
        for _ in range(1200):
            x = builder.integer("remainder", x + builder.integer("maximum", x, 5), 97)
            assert (x.lowest(), x.highest()) == (0, 96)
        assert slope(x, counter.variable) == 0
