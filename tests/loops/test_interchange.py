import itertools

import pytest

from loops.nest_runs import Run
from loops.nest_text import assert_gives, parse
from ssagraph.loops.interchange import interchange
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


def test_a_triangle_is_skewed_back_and_swapped():
    assert_gives(
        arrange,
        """
        def f(n: i64, a: f64[n, n], y: f64[n]):
            for j < n:
                for i < n - j:
                    v = a[j + i, j]
                    y[j + i] += v
        """,
        """
        def f(n: i64, a: f64[n, n], y: f64[n]):
            for i < n:
                for j < i + 1:
                    v = a[i, j]
                    y[i] += v
        """,
    )


@pytest.mark.parametrize("count", ["m + j", "m - j", "j - m"])
@pytest.mark.parametrize("row", ["i", "i + j", "i - j + n"])
def test_a_swapped_trapezium_has_the_same_iterations(count, row):
    before = parse(f"""
        def f(n: i64, m: i64, a: f64[2*n + m, n]):
            for j < n:
                for i < {count}:
                    a[{row}, j] += 1.0
        """)
    after = before._replace(body=interchange(before.body[0], triangles=True))
    assert after.body != before.body
    for n, m in itertools.product((0, 1, 4), (0, 2, 5)):
        assert Run(after, n=n, m=m).results == Run(before, n=n, m=m).results
