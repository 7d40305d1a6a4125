from loops.nest_text import assert_gives
from ssagraph.loops.ordering.recurrences import isolate_recurrences


def test_a_costly_function_of_the_state_gets_a_loop_of_its_own():
    assert_gives(
        isolate_recurrences,
        """
        def f(x: f64[512], h: f64[], y: f64[512]):
            for t < 512:
                v = h[]
                v1 = x[t]
                v2 = subtract(v1, v)
                h[] = v2
                v3 = log(v)
                y[t] = v3
        """,
        """
        def f(x: f64[512], h: f64[], y: f64[512]):
            for strip < 2:
                t: f64[256]
                for t1 < 256:
                    v = h[]
                    t[t1] = v
                    v1 = x[256*strip + t1]
                    v2 = subtract(v1, v)
                    h[] = v2
                for t2 < 256:
                    v3 = t[t2]
                    v4 = log(v3)
                    y[256*strip + t2] = v4
        """,
    )


def test_one_that_the_next_step_needs_stays():
    assert_gives(
        isolate_recurrences,
        """
        def f(x: f64[512], h: f64[], y: f64[512]):
            for t < 512:
                v = h[]
                v1 = sin(v)
                h[] = v1
                y[t] = v1
        """,
    )
