"""Long pairwise sums are taken in strips."""

from loops.nest_text import assert_gives
from ssagraph.loops.parallel.summation import block_sums


def test_the_error_of_each_strip_is_carried():
    assert_gives(
        block_sums,
        """
        def f(x: f64[1000], s: f64[]):
            for i < 1000:
                v = x[i]
                s[] += v pairwise
            return
        """,
        """
        def f(x: f64[1000], s: f64[]):
            total: f64[]
            partial: f64[]
            total[] = 0.0
            partial[] = 0.0
            for strip < 20:
                for i < 50:
                    v = x[50*strip + i]
                    partial[] += v pairwise
                v1 = total[]
                v2 = partial[]
                v3 = add(v1, v2)
                v4 = subtract(v3, v1)
                v5 = subtract(v3, v4)
                v6 = subtract(v1, v5)
                v7 = subtract(v2, v4)
                v8 = add(v6, v7)
                v9 = equal(v8, v8)
                total[] = v3
                v10 = where(v9, v8, 0.0)
                partial[] = v10
            v11 = total[]
            v12 = partial[]
            v13 = add(v11, v12)
            v14 = not_equal(v13, 0.0)
            if v14:
                s[] += v13 pairwise
            return
        """,
        plain_terms=50,
    )


def test_a_short_sum_is_plain():
    assert_gives(
        block_sums,
        """
        def f(x: f64[1000], s: f64[]):
            for i < 1000:
                v = x[i]
                s[] += v pairwise
            return
        """,
        plain_terms=500,
    )
