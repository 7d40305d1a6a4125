from loops.nest_text import assert_gives
from ssagraph.loops.ordering.collapsing import collapse
from ssagraph.loops.ordering.unrolling import unroll


def test_whole_rows_become_one_run():
    assert_gives(
        collapse,
        """
        def f(n: i64, a: f64[n, 3]):
            for i < n:
                for j < 3:
                    a[i, j] = 0.0
        """,
        """
        def f(n: i64, a: f64[n, 3]):
            for j < 3*n:
                a[j] = 0.0
        """,
    )


def test_the_axes_of_the_loops_around_are_kept():
    assert_gives(
        collapse,
        """
        def f(n: i64, m: i64, a: f64[n, m, 3]):
            for i < n:
                for j < m - 1:
                    for k < 3:
                        a[i, j, k] = 0.0
        """,
        """
        def f(n: i64, m: i64, a: f64[n, m, 3]):
            for i < n:
                for k < 3*m - 3:
                    a[i, k] = 0.0
        """,
    )


def test_parts_of_rows_do_not():
    assert_gives(
        collapse,
        """
        def f(n: i64, a: f64[n, 3]):
            for i < n:
                for j < 2:
                    a[i, j] = 0.0
        """,
    )


def test_a_loop_that_branches_on_its_counter_is_written_out():
    assert_gives(
        unroll,
        """
        def f(n: i64, a: f64[n, 11]):
            for i < n:
                for j < 11:
                    v = less(j, 2)
                    if v:
                        a[i, j] = 0.0
        """,
        """
        def f(n: i64, a: f64[n, 11]):
            for i < n:
                a[i, 0] = 0.0
                a[i, 1] = 0.0
        """,
    )


def test_the_state_of_each_member_s_recurrence_is_written_out():
    assert_gives(
        unroll,
        """
        def f(n: i64, a: f64[n, 3]):
            for i < n:
                for t < 50:
                    for j < 2:
                        v = a[i, j + 1]
                        a[i, j] = v
        """,
        """
        def f(n: i64, a: f64[n, 3]):
            for i < n:
                for t < 50:
                    v = a[i, 1]
                    a[i, 0] = v
                    v1 = a[i, 2]
                    a[i, 1] = v1
        """,
        short_loop=1,
    )
