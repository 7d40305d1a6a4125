from loops.nest_text import assert_gives
from ssagraph.loops.ordering.recomputation import recompute


def test_a_large_cheap_temporary_is_never_stored():
    assert_gives(
        recompute,
        """
        def f(x: f64[4000000], y: f64[3999999]):
            t: f64[4000000]
            for i < 4000000:
                v = x[i]
                w = multiply(v, v)
                t[i] = w
            for j < 3999999:
                a = t[j]
                b = t[j + 1]
                s = add(a, b)
                y[j] = s
        """,
        """
        def f(x: f64[4000000], y: f64[3999999]):
            for j < 3999999:
                v = x[j]
                v1 = multiply(v, v)
                v2 = x[j + 1]
                v3 = multiply(v2, v2)
                v4 = add(v1, v3)
                y[j] = v4
        """,
    )


def test_a_temporary_is_kept_if_its_source_changes():
    assert_gives(
        recompute,
        """
        def f(x: f64[4000000], y: f64[3999999]):
            t: f64[4000000]
            for i < 4000000:
                v = x[i]
                w = multiply(v, v)
                t[i] = w
            x[5] = 0.0
            for j < 3999999:
                a = t[j]
                b = t[j + 1]
                s = add(a, b)
                y[j] = s
        """,
    )


def test_a_temporary_that_stays_in_the_cache_is_kept():
    assert_gives(
        recompute,
        """
        def f(x: f64[400], y: f64[399]):
            t: f64[400]
            for i < 400:
                v = x[i]
                w = multiply(v, v)
                t[i] = w
            for j < 399:
                a = t[j]
                b = t[j + 1]
                s = add(a, b)
                y[j] = s
        """,
    )


def test_a_nest_that_does_more_is_left_with_the_rest():
    assert_gives(
        recompute,
        """
        def f(x: f64[4000000], y: f64[4000000], s: f64[]):
            t: f64[4000000]
            for i < 4000000:
                v = x[i]
                w = multiply(v, v)
                t[i] = w
                s[] += w
            for j < 4000000:
                a = t[j]
                y[j] = a
        """,
        """
        def f(x: f64[4000000], y: f64[4000000], s: f64[]):
            for i < 4000000:
                v = x[i]
                v1 = multiply(v, v)
                s[] += v1
            for j < 4000000:
                v2 = x[j]
                v3 = multiply(v2, v2)
                y[j] = v3
        """,
    )
