from loops.nest_text import assert_gives, parse
from ssagraph.ir.nests.printer import format_nests
from ssagraph.loops.machine import Machine
from ssagraph.loops.ordering.scatters import separate_scatters
from ssagraph.loops.scheduling import arrange


def gather(block, machine):
    return arrange(separate_scatters(block, machine), machine)


def test_neighbours_are_gathered():
    assert_gives(
        gather,
        """
        def f(g: f64[42], x: f64[40]):
            for i < 40:
                v = x[i]
                g[i] += v
                g[i + 2] += v
        """,
        """
        def f(g: f64[42], x: f64[40]):
            for i < 42:
                v = less_equal(i + 1, 40)
                if v:
                    v1 = x[i]
                    g[i] += v1
                v2 = less_equal(0, i - 2)
                if v2:
                    v3 = x[i - 2]
                    g[i] += v3
        """,
    )


def test_wrapped_subscripts_leave_the_ends_to_a_loop_of_their_own():
    assert_gives(
        separate_scatters,
        """
        def f(g: f64[40], x: f64[40]):
            for i < 40:
                v = x[i]
                k = remainder(i + 1, 40)
                g[i] += v
                g[k] += v
        """,
        """
        def f(g: f64[40], x: f64[40]):
            for i < 39:
                v = x[i]
                g[i] += v
            for i1 < 39:
                v1 = x[i1]
                g[i1 + 1] += v1
            for i2 < 1:
                v2 = x[i2 + 39]
                v3 = remainder(i2 + 40, 40)
                g[i2 + 39] += v2
                g[v3] += v2
        """,
    )


def test_a_window_is_skewed():
    assert_gives(
        separate_scatters,
        """
        def f(g: f64[46], x: f64[40], w: f64[7]):
            for i < 40:
                v = x[i]
                for k < 7:
                    c = w[k]
                    p = multiply(v, c)
                    g[i + k] += p
        """,
        """
        def f(g: f64[46], x: f64[40], w: f64[7]):
            for i < 46:
                for i1 < 7:
                    v = less_equal(0, i - i1)
                    v1 = less_equal(i - i1 + 1, 40)
                    v2 = logical_and(v, v1)
                    if v2:
                        v3 = x[i - i1]
                        v4 = w[i1]
                        v5 = multiply(v3, v4)
                        g[i] += v5
        """,
    )


def test_a_branch_is_taken_apart_and_its_clearing_goes_last():
    assert_gives(
        separate_scatters,
        """
        def f(g: f64[41], x: f64[40], y: f64[40]):
            for i < 40:
                u = y[i]
                c = less(0.0, u)
                if c:
                    v = x[i]
                    x[i] = 0.0
                    g[i] += v
                    g[i + 1] += v
        """,
        """
        def f(g: f64[41], x: f64[40], y: f64[40]):
            for i < 40:
                v = y[i]
                v1 = less(0.0, v)
                if v1:
                    v2 = x[i]
                    g[i] += v2
            for i1 < 40:
                v3 = y[i1]
                v4 = less(0.0, v3)
                if v4:
                    v5 = x[i1]
                    g[i1 + 1] += v5
            for i2 < 40:
                v6 = y[i2]
                v7 = less(0.0, v6)
                if v7:
                    x[i2] = 0.0
        """,
    )


def test_a_recurrence_is_left_alone():
    assert_gives(
        separate_scatters,
        """
        def f(g: f64[42]):
            for i < 40:
                v = g[i]
                g[i + 1] += v
                g[i + 2] += v
        """,
    )


def test_a_costly_term_is_computed_once():
    steps = "\n".join(f"        v{k + 1} = multiply(v{k}, v0)" for k in range(50))
    program = parse(
        f"""def f(x: f64[100], g: f64[101]):
    for i < 100:
        v0 = x[i]
{steps}
        g[i] += v50
        g[i + 1] += v50"""
    )
    found = format_nests(program._replace(body=separate_scatters(program.body, Machine())))
    assert (found.count("for "), found.count("multiply")) == (3, 50)
