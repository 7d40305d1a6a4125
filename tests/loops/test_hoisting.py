"""Members that do not interact leave their time loops."""

from loops.nest_text import assert_gives
from ssagraph.loops.ordering.hoisting import hoist_members


def test_a_tape_becomes_a_member_s_own():
    assert_gives(
        hoist_members,
        """
        def f(x: f64[100], g: f64[100]):
            tape: f64[50, 100]
            for t < 50:
                for i < 100:
                    v = x[i]
                    tape[t, i] = v
                    w = sin(v)
                    x[i] = w
            for s < 50:
                for j < 100:
                    a = tape[49 - s, j]
                    b = g[j]
                    c = subtract(a, b)
                    g[j] = c
            return
        """,
        """
        def f(x: f64[100], g: f64[100]):
            for i < 100:
                tape: f64[50]
                for t < 50:
                    v = x[i]
                    tape[t] = v
                    v1 = sin(v)
                    x[i] = v1
                for s < 50:
                    v2 = tape[-s + 49]
                    v3 = g[i]
                    v4 = subtract(v2, v3)
                    g[i] = v4
            return
        """,
    )


def test_a_sweep_that_reads_another_member_s_tape_stays():
    assert_gives(
        hoist_members,
        """
        def f(x: f64[100], g: f64[100]):
            tape: f64[50, 100]
            for t < 50:
                for i < 100:
                    v = x[i]
                    tape[t, i] = v
                    w = sin(v)
                    x[i] = w
            for s < 50:
                for j < 100:
                    a = tape[49 - s, 99 - j]
                    b = g[j]
                    c = subtract(a, b)
                    g[j] = c
            return
        """,
    )


def test_each_member_adds_its_share_of_a_sum():
    assert_gives(
        hoist_members,
        """
        def f(x: f64[100], y: f64[100], total: f64[]):
            for t < 50:
                s: f64[]
                s[] = 0.0
                for i < 100:
                    v = x[i]
                    w = sin(v)
                    y[i] = w
                    s[] += w pairwise
                for j < 100:
                    a = y[j]
                    x[j] = a
                u = s[]
                total[] += u
            return
        """,
        """
        def f(x: f64[100], y: f64[100], total: f64[]):
            for i < 100:
                for t < 50:
                    v = x[i]
                    v1 = sin(v)
                    y[i] = v1
                    v2 = add(0.0, v1)
                    x[i] = v1
                    total[] += v2 pairwise
            return
        """,
    )


def test_a_sum_that_is_needed_whole_keeps_the_members_in_step():
    assert_gives(
        hoist_members,
        """
        def f(x: f64[100], y: f64[100], total: f64[]):
            for t < 50:
                s: f64[]
                s[] = 0.0
                for i < 100:
                    v = x[i]
                    w = sin(v)
                    y[i] = w
                    s[] += w pairwise
                for j < 100:
                    a = y[j]
                    x[j] = a
                u = s[]
                q = sin(u)
                total[] += q
            return
        """,
    )


def test_a_state_that_only_a_swap_writes_is_stepped_member_by_member():
    assert_gives(
        hoist_members,
        """
        def f(x: f64[100]):
            for t < 50:
                y: f64[100]
                z: f64[100]
                for i < 100:
                    v = x[i]
                    w = sin(v)
                    y[i] = w
                for j < 100:
                    a = y[j]
                    z[j] = a
                swap z, x
            return
        """,
        """
        def f(x: f64[100]):
            for i < 100:
                for t < 50:
                    v = x[i]
                    v1 = sin(v)
                    x[i] = v1
            return
        """,
    )
