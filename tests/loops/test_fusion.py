from dataclasses import replace

from loops.nest_text import assert_gives, parse
from ssagraph.loops.machine import Machine
from ssagraph.loops.ordering.fusion import fuse
from ssagraph.loops.scheduling import arrange


def test_nests_are_shifted_until_they_write_one_element():
    assert_gives(
        fuse,
        """
        def f(g: f64[41], x: f64[40]):
            for i < 40:
                v = x[i]
                g[i] += v
            for j < 40:
                w = x[j]
                g[j + 1] += w
        """,
        """
        def f(g: f64[41], x: f64[40]):
            for i < 41:
                v = less_equal(i + 1, 40)
                if v:
                    v1 = x[i]
                    g[i] += v1
                v2 = less_equal(0, i - 1)
                if v2:
                    v3 = x[i - 1]
                    g[i] += v3
        """,
    )


def test_a_loop_of_the_same_length_reuses_what_the_first_has_computed():
    assert_gives(
        fuse,
        """
        def f(x: f64[40], y: f64[40], z: f64[40]):
            for i < 40:
                v = x[i]
                e = exp(v)
                y[i] += e
            for j < 40:
                w = x[j]
                g = exp(w)
                t = y[j]
                p = multiply(g, t)
                z[j] = p
        """,
        """
        def f(x: f64[40], y: f64[40], z: f64[40]):
            for i < 40:
                v = x[i]
                v1 = exp(v)
                y[i] += v1
                v2 = y[i]
                v3 = multiply(v1, v2)
                z[i] = v3
        """,
    )


def test_a_nest_that_needs_a_later_iteration_stays_apart():
    assert_gives(
        fuse,
        """
        def f(x: f64[41], y: f64[40]):
            for i < 41:
                x[i] = 1.0
            for j < 40:
                v = x[j]
                w = x[j + 1]
                s = add(v, w)
                y[j] = s
        """,
    )


def test_a_temporary_between_fused_nests_is_contracted():
    assert_gives(
        arrange,
        """
        def f(n: i64, x: f64[n], y: f64[n, 2]):
            t: f64[n]
            for i < n:
                v = x[i]
                e = exp(v)
                t[i] = e
            for j < n:
                for k < 2:
                    w = t[j]
                    y[j, k] = w
        """,
        """
        def f(n: i64, x: f64[n], y: f64[n, 2]):
            for i < n:
                t: f64[]
                v = x[i]
                v1 = exp(v)
                t[] = v1
                for k < 2:
                    v2 = t[]
                    y[i, k] = v2
        """,
    )


def test_a_body_may_grow_larger_if_that_keeps_a_long_array_out_of_memory():
    text = """
        def f(x: f64[1000], y: f64[1000]):
            for i < 1000:
                v = x[i]
                w = sin(v)
                y[i] = w
            for j < 1000:
                a = y[j]
                x[j] = a
            return
        """
    assert_gives(fuse, text, largest_body=4, strip=2000)
    assert len(fuse(parse(text).body, Machine(largest_body=4))) == 2


def test_a_loop_passes_a_statement_that_adds_to_the_same_array():
    text = """
        def f(n: i64, x: f64[n + 1], g: f64[n + 1]):
            s: f64[]
            s[] = 0.0
            for i < n:
                v = x[i]
                s[] += v
            total = s[]
            g[0] {}= total
            for j < n:
                w = x[j]
                g[j] += w
        """
    assert sum(bool(x.blocks) for x in fuse(parse(text.format("+")).body, Machine())) == 1
    assert_gives(fuse, text.format(""))


def test_an_array_is_shifted_in_place_unless_that_loses_threads():
    def count_loops(size, read, written):
        program = parse(f"""
            def f(x: f64[{size + 1}], t: f64[{size}]):
                for i < {size}:
                    v = x[{read}]
                    t[i] = v
                for j < {size}:
                    w = t[j]
                    x[{written}] = w
            """)
        return len(fuse(program.body, Machine()))

    assert count_loops(100, "i + 1", "j") == 1
    assert count_loops(100, "i", "j + 1") == count_loops(10**6, "i + 1", "j") == 2


def test_the_bound_for_a_check_does_not_keep_two_gathers_apart():
    text = """
        def f(x: f64[100], edges: i64[1000, 2], y: f64[1000], z: f64[100], top: i64[]):
            for i < 1000:
                a = edges[i, 0]
                b = x[a]
                y[i] = b
            for j < 1000:
                c = edges[j, 1]
                top[] maximum= c
            d = top[]
            e = less(d, 100)
            check e
            for k < 1000:
                g = edges[k, 1]
                h = y[k]
                z[g] += h
        """
    *block, check, last = parse(text).body
    fused = fuse((*block, replace(check, is_ordered=False), last), Machine())
    assert [len(x.summary.writes) for x in fused if x.blocks] == [1, 2]


def test_nests_that_walk_backward_are_lined_up():
    program = parse(
        """
        def f(x: f64[100], g: f64[101]):
            for i < 100:
                v = x[i]
                g[-i + 99] += v
            for i < 100:
                v = x[i]
                g[-i + 100] += v
        """
    )
    (loop,) = fuse(program.body, Machine())
    assert loop.count.constant == 101


def test_a_sum_joins_the_nest_whose_arrays_it_reads_rather_than_another_term_of_its_total():
    program = parse(
        """
        def f(x: f64[100], y: f64[100], z: f64[98], w: f64[98], s: f64[]):
            for i < 100:
                v = x[i]
                y[i] = v
            for i < 98:
                v = x[i + 1]
                s[] += v pairwise
            for i < 98:
                v = z[i]
                w[0] += v
                s[] += v pairwise
        """
    )
    first = next(x for x in fuse(program.body, Machine()) if x.blocks)
    assert {x.name for x in first.summary.writes} >= {"y", "s"}
