"""Elements that a loop keeps coming back to stay in registers."""

from loops.nest_text import assert_gives
from ssagraph.loops.storage.invariants import hoist_loads
from ssagraph.loops.storage.promotion import promote


def test_a_total_gets_a_cell():
    assert_gives(
        promote,
        """
        def f(x: f64[100], y: f64[9]):
            for i < 100:
                v = x[i]
                y[3] += v
            return
        """,
        """
        def f(x: f64[100], y: f64[9]):
            y1: f64[]
            y1[] = -0.0
            for i < 100:
                v = x[i]
                y1[] += v
            v1 = y1[]
            y[3] += v1
            return
        """,
    )


def test_an_element_that_another_access_may_meet_stays_in_memory():
    assert_gives(
        promote,
        """
        def f(y: f64[100]):
            for i < 100:
                v = y[i]
                y[3] += v
            return
        """,
    )


def test_an_invariant_load_leaves_the_loop():
    assert_gives(
        hoist_loads,
        """
        def f(x: f64[100], y: f64[100]):
            for i < 100:
                v = x[3]
                y[i] = v
            return
        """,
        """
        def f(x: f64[100], y: f64[100]):
            v = x[3]
            for i < 100:
                y[i] = v
            return
        """,
    )


def test_a_load_that_may_be_out_of_bounds_stays_in_a_loop_that_may_not_run():
    assert_gives(
        hoist_loads,
        """
        def f(n: i64, k: i64, x: f64[100], y: f64[n]):
            for i < n:
                v = x[k]
                y[i] = v
            return
        """,
    )
