import pytest

from loops.nest_text import assert_gives
from ssagraph.loops.parallel.jamming import unroll_and_jam


def test_rows_share_their_loads_and_their_additions():
    assert_gives(
        unroll_and_jam,
        """
        def f(n: i64, a: f64[n, n], x: f64[n], y: f64[n], z: f64[n]):
            for i < n:
                for j < n in 4 lanes:
                    v = a[i, j]
                    w = x[j]
                    term = multiply(v, w)
                    y[i] += term
                    z[j] += v
        """,
        """
        def f(n: i64, a: f64[n, n], x: f64[n], y: f64[n], z: f64[n]):
            v = floor_divide(n, 2)
            for i < v:
                for j < n in 4 lanes:
                    v1 = a[2*i, j]
                    v2 = a[2*i + 1, j]
                    v3 = x[j]
                    v4 = multiply(v1, v3)
                    v5 = multiply(v2, v3)
                    y[2*i] += v4
                    y[2*i + 1] += v5
                    v6 = add(v1, v2)
                    z[j] += v6
            v7 = remainder(n, 2)
            for i1 < v7:
                for j1 < n in 4 lanes:
                    v8 = a[n - v7 + i1, j1]
                    v9 = x[j1]
                    v10 = multiply(v8, v9)
                    y[n - v7 + i1] += v10
                    z[j1] += v8
        """,
        jam=2,
    )


@pytest.mark.parametrize(
    ("count", "element"),
    [("i", "x[j]"), ("n", "a[i, j]"), ("n", "y[j]")],
    ids=["triangle", "nothing shared", "dependence"],
)
def test_other_nests_stay(count, element):
    assert_gives(
        unroll_and_jam,
        f"""
        def f(n: i64, a: f64[n, n], x: f64[n], y: f64[n]):
            for i < n:
                for j < {count} in 4 lanes:
                    v = {element}
                    y[i] += v
        """,
    )
