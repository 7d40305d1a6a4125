import numpy as np

import ssagraph as sg
from loops.nest_text import assert_gives
from loops.schedules import has_threads, scheduled
from ssagraph.loops.storage.flags import reduce_flags

SETTING = """
    def f(n: i64, x: f64[n], y: i64[]):
        t: i64[]
        t[] = 0
        for i < n:
            v = x[i]
            c = less(v, 0.0)
            if c:
                t[] = {}
        w = t[]
        y[] = w
    """


def test_a_flag_is_set_after_the_loop():
    assert_gives(
        reduce_flags,
        SETTING.format("1"),
        """
        def f(n: i64, x: f64[n], y: i64[]):
            t: i64[]
            t[] = 0
            is_set: bool[]
            is_set[] = False
            for i < n:
                v = x[i]
                v1 = less(v, 0.0)
                if v1:
                    is_set[] logical_or= True
            v2 = is_set[]
            if v2:
                t[] = 1
            v3 = t[]
            y[] = v3
        """,
    )


def test_the_last_of_several_values_needs_the_order():
    assert_gives(reduce_flags, SETTING.format("i"))


def excess(x, limit):
    total, is_within = 0.0, True
    for i in range(len(x)):
        if np.sin(x[i]) > limit:
            total += x[i]
            is_within = False
    return total, is_within


def test_neither_a_flag_nor_the_type_of_a_sum_keeps_a_loop_off_threads():
    x, compiled = np.arange(100_000.0), sg.to_static(excess, backend="native")
    assert has_threads(scheduled(compiled, x, 0.5))
    for limit in (0.5, 2.0):
        found, expected = compiled(x, limit), excess(x, limit)
        assert found == expected and list(map(type, found)) == list(map(type, expected))
