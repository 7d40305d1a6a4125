"""Which loops LLVM is asked to write out."""

import pytest

from loops.nest_text import parse
from ssagraph.codegen.unrolling import worth_unrolling

PRODUCT = """
def f(a: f64[4, 4], b: f64[4, 4], c: f64[4, 4]):
    for t < {steps}:
        for i < 4:
            for j < 4:
                for k < 4:
                    u = a[i, k]
                    v = b[k, j]
                    w = multiply(u, v)
                    c[i, j] = w
"""


@pytest.mark.parametrize(("steps", "counters"), [(1, "jk"), (1000, "ijk")])
def test_the_more_often_a_nest_runs_the_more_of_it_is_written_out(steps, counters):
    loops = worth_unrolling(parse(PRODUCT.format(steps=steps)).body)
    assert "".join(loop.counter.name for loop in loops) == counters
