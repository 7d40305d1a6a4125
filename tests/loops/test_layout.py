from loops.nest_text import assert_gives
from ssagraph.loops.storage.layout import permute_temporaries


def test_the_axis_across_a_recurrence_goes_last_and_other_nests_follow():
    assert_gives(
        permute_temporaries,
        """
        def f(n: i64, m: i64, y: f64[n]):
            t: f64[n, m]
            for i < n:
                for j < m:
                    t[i, j] = 1.0
            for i1 < n:
                for j1 < m - 1:
                    v = t[i1, j1]
                    t[i1, j1 + 1] += v
                    y[i1] = v
        """,
        """
        def f(n: i64, m: i64, y: f64[n]):
            t: f64[m, n]
            for j < m:
                for i < n:
                    t[j, i] = 1.0
            for i1 < n:
                for j1 < m - 1:
                    v = t[j1, i1]
                    t[j1 + 1, i1] += v
                    y[i1] = v
        """,
    )


def test_an_array_that_is_returned_keeps_its_axes():
    assert_gives(
        permute_temporaries,
        """
        def f(n: i64, m: i64, y: f64[n]):
            t: f64[n, m]
            for i < n:
                for j < m:
                    t[i, j] = 1.0
            for i1 < n:
                for j1 < m - 1:
                    v = t[i1, j1]
                    t[i1, j1 + 1] += v
                    y[i1] = v
            return t
        """,
    )


def test_rows_that_are_looked_up_stay_rows():
    assert_gives(
        permute_temporaries,
        """
        def f(n: i64, p: i64[n], y: f64[n]):
            t: f64[n, n]
            for i < n:
                v = p[i]
                v1 = t[i, v]
                y[i] = v1
        """,
    )
