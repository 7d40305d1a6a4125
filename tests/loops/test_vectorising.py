"""Which loop runs in lanes."""

from loops.nest_text import assert_gives, parse
from ssagraph.loops.machine import Machine
from ssagraph.loops.parallel.vectorising import vectorise


def test_a_recurrence_runs_across_the_loop_around_it():
    assert_gives(
        vectorise,
        """
        def f(x: f64[1000]):
            for i < 1000:
                for t < 50:
                    v = x[i]
                    w = sin(v)
                    x[i] = w
            return
        """,
        """
        def f(x: f64[1000]):
            for i < 1000 in 4 lanes:
                for t < 50:
                    v = x[i]
                    v1 = sin(v)
                    x[i] = v1
            return
        """,
    )


def test_the_contiguous_loop_is_preferred():
    assert_gives(
        vectorise,
        """
        def f(a: f64[100, 100], b: f64[100, 100]):
            for i < 100:
                for j < 100:
                    v = a[i, j]
                    b[i, j] = v
            return
        """,
        """
        def f(a: f64[100, 100], b: f64[100, 100]):
            for i < 100:
                for j < 100 in 2 lanes:
                    v = a[i, j]
                    b[i, j] = v
            return
        """,
        vector_bytes=16,
    )


def test_an_iteration_that_needs_the_one_before_stays_scalar():
    assert_gives(
        vectorise,
        """
        def f(x: f64[1000]):
            for i < 999:
                v = x[i]
                w = sin(v)
                x[i + 1] = w
            return
        """,
    )


def test_fewer_vectors_take_turns_if_each_needs_many_registers():
    text = """
        def f(x: f64[1000], y: f64[1000], z: f64[1000]):
            for i < 1000:
                for t < 50:
                    a = x[i]
                    b = y[i]
                    c = z[i]
                    x[i] = b
                    y[i] = c
                    z[i] = a
            return
        """
    many, few = (vectorise(parse(text).body, Machine(registers=n))[0].interleave for n in (32, 4))
    assert (many, few) == (8, 2)
