import itertools
import random

import pytest

from loops.nest_runs import Run
from loops.nest_text import assert_gives, parse
from ssagraph.ir.nests import Loop
from ssagraph.loops.building.dead_code import remove_dead_code
from ssagraph.loops.ordering.interchange import sink
from ssagraph.loops.ordering.triangles import swap_triangle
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
    after = before._replace(body=swap_triangle(before.body[0], *before.body[0].body))
    assert after.body != before.body
    for n, m in itertools.product((0, 1, 4), (0, 2, 5)):
        assert Run(after, n=n, m=m).results == Run(before, n=n, m=m).results


def test_substitution_by_columns_becomes_substitution_by_rows():
    assert_gives(
        arrange,
        """
        def f(n: i64, a: f64[n, n], x: f64[n]):
            for j < n:
                x[j] multiply= 2.0 in order
                for i < n - j - 1:
                    v = a[j + i + 1, j]
                    x[j + i + 1] += v
        """,
        """
        def f(n: i64, a: f64[n, n], x: f64[n]):
            for i < n:
                for j < i:
                    v = a[i, j]
                    x[i] += v
                x[i] multiply= 2.0 in order
        """,
    )


def draw_triangle(rng):
    count, is_first = rng.choice([("n - j", True), ("n - j - 1", True), ("j", False), ("j + 2", False)])
    moving = ["i", "i + j", "i + j + 1", "i + 1", "n + i - j", "n + 1 - i"]
    fixed = ["j", "j", "j + 1", "n - j", "n - j - 1", "0"]
    few, row = rng.sample(fixed, 2), rng.choice(moving)
    diagonal = f"""
        u = x[{rng.choice(few)}]
        twice = add(u, u)
        x[{few[0]}] = twice"""
    inner = f"""
        early = x[{rng.choice(few)}]
        for i < {count}:
            v = x[{rng.choice([row, *few])}]
            w = add(v, {rng.choice(["v", "early", "twice" if is_first else "v"])})
            x[{rng.choice([row, row, *few])}] {rng.choice(["=", "+=", "+="])} w"""
    body = diagonal + inner if is_first else inner + diagonal
    return parse("def f(n: i64, x: f64[2*n + 3]):\n    for j < n:" + body)


def check_triangle(seed):
    """Whether it was swapped."""
    before = draw_triangle(random.Random(seed))
    [outer] = remove_dead_code(before.body)
    inner = [x for x in outer.body if isinstance(x, Loop)]
    after = before._replace(body=swap_triangle(outer, *inner))
    for n in (0, 1, 5) if after.body != (outer,) else ():
        assert Run(after, n=n).results == Run(before, n=n).results, seed
    return after.body != (outer,)


def test_a_triangle_may_read_its_diagonal_in_the_inner_loop():
    program = parse("""
        def f(n: i64, a: f64[n, n], x: f64[n]):
            for j < n:
                v = x[j]
                w = add(v, v)
                x[j] = w
                for i < n - j - 1:
                    p = a[j + i + 1, j]
                    q = x[j]
                    r = multiply(p, q)
                    x[j + i + 1] += r
        """)
    swapped = program._replace(body=swap_triangle(program.body[0], program.body[0].body[-1]))
    assert swapped.body != program.body
    assert Run(swapped, n=5).results == Run(program, n=5).results


def test_a_triangle_with_a_diagonal_is_swapped_only_if_that_changes_no_result():
    assert sum(map(check_triangle, range(150))) > 5


def test_a_tape_has_little_say_in_the_order():
    text = """
        def f(n: i64, a: f64[n, n], tape: f64[n, n]):
            for {} < n:
                for {} < n:
                    v = a[i, j]
                    tape[j, i] = v
        """
    assert_gives(arrange, text.format("j", "i"), text.format("i", "j"))


def test_a_private_array_is_not_expanded_for_a_loop_that_cannot_move():
    assert_gives(
        lambda block, machine: sink(*block, machine),
        """
        def f(u: f64[100, 100], edge: f64[100, 12, 2]):
            for step < 12:
                t: f64[100, 100]
                for i < 100:
                    for j < 100:
                        v = u[j, i]
                        t[i, j] = v
                for i1 < 100:
                    for j1 < 100:
                        v1 = t[i1, j1]
                        u[i1, j1] = v1
                for i2 < 100:
                    v2 = t[0, i2]
                    edge[i2, step, 0] = v2
        """,
    )
