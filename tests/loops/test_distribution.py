from loops.nest_text import assert_gives
from ssagraph.loops.ordering.distribution import distribute


def cut(block, machine):
    [loop] = block
    return distribute(loop, machine)


def test_a_cell_that_two_parts_share_gets_an_element_for_each_iteration():
    assert_gives(
        cut,
        """
        def f(n: i64, a: f64[n, n], y: f64[n]):
            for i < n:
                t: f64[]
                t[] = 0.0
                for k < n:
                    v = a[k, i]
                    t[] += v
                v1 = t[]
                y[i] = v1
        """,
        """
        def f(n: i64, a: f64[n, n], y: f64[n]):
            t: f64[n]
            for i < n:
                t[i] = 0.0
            for i1 < n:
                for k < n:
                    v = a[k, i1]
                    t[i1] += v
            for i2 < n:
                v1 = t[i2]
                y[i2] = v1
        """,
    )


def test_parts_that_feed_each_other_stay_together():
    assert_gives(
        cut,
        """
        def f(n: i64, x: f64[n + 1], y: f64[n + 1]):
            for i < n:
                v = x[i]
                y[i + 1] = v
                v1 = y[i]
                x[i + 1] = v1
        """,
    )
