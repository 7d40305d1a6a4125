from loops.nest_text import assert_gives
from ssagraph.loops.ordering.pivots import cut_at_pivots


def test_a_load_leaves_the_loop_on_each_side_of_its_pivot():
    assert_gives(
        cut_at_pivots,
        """
        def f(n: i64, k: i64, d: f64[n]):
            for j < n:
                v = d[k]
                d[j] minimum= v
        """,
        """
        def f(n: i64, k: i64, d: f64[n]):
            for part < 2:
                v = minimum(k + part, n)
                v1 = less_equal(part, 0)
                v2 = where(v1, 0, v)
                v3 = minimum(k + part + 1, n)
                v4 = less_equal(2, part + 1)
                v5 = where(v4, n, v3)
                v6 = less_equal(v2 + 1, v5)
                if v6:
                    v7 = d[k]
                    for j < -v2 + v5:
                        d[v2 + j] minimum= v7
        """,
    )


def test_a_total_waits_for_the_end_of_each_part():
    assert_gives(
        cut_at_pivots,
        """
        def f(n: i64, k: i64, d: f64[n]):
            for j < n:
                v = d[j]
                d[k] += v
        """,
        """
        def f(n: i64, k: i64, d: f64[n]):
            for part < 2:
                v = maximum(k + part - 1, 0)
                v1 = minimum(v, n)
                v2 = less_equal(part, 0)
                v3 = where(v2, 0, v1)
                v4 = minimum(k + part, n)
                v5 = less_equal(2, part + 1)
                v6 = where(v5, n, v4)
                v7 = less_equal(v3 + 1, v6)
                if v7:
                    t: f64[]
                    t[] = -0.0
                    for j < -v3 + v6:
                        v8 = d[v3 + j]
                        t[] += v8
                    v9 = t[]
                    d[k] += v9
        """,
    )


def test_a_load_that_follows_the_store_stays():
    assert_gives(
        cut_at_pivots,
        """
        def f(n: i64, k: i64, d: f64[n], y: f64[n]):
            for j < n:
                d[j] = 1.0
                v = d[k]
                y[j] = v
        """,
    )
