from loops.nest_text import assert_gives
from ssagraph.loops.scheduling import arrange


def test_the_loop_along_the_rows_goes_inside():
    assert_gives(
        arrange,
        """
        def f(n: i64, a: f64[n, n]):
            for j < n:
                for i < n:
                    a[i, j] = 0.0
        """,
        """
        def f(n: i64, a: f64[n, n]):
            for i < n:
                for j < n:
                    a[i, j] = 0.0
        """,
    )


def test_a_dependence_that_would_be_reversed_keeps_the_order():
    assert_gives(
        arrange,
        """
        def f(n: i64, a: f64[n, n]):
            for j < n - 1:
                for i < n - 1:
                    v = a[i + 1, j]
                    a[i, j + 1] = v
        """,
    )
