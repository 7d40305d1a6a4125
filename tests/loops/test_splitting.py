from loops.nest_text import assert_gives
from ssagraph.loops.ordering.splitting import split


def test_the_interior_neither_wraps_nor_tests():
    assert_gives(
        split,
        """
        def f(x: f64[64], y: f64[64]):
            for i < 64 in 4 lanes:
                k = remainder(i - 1, 64)
                c = less(i, 62)
                if c:
                    v = x[k]
                    y[i] = v
        """,
        """
        def f(x: f64[64], y: f64[64]):
            for i < 64 in 4 lanes:
                v = remainder(i - 1, 64)
                v1 = less(i, 62)
                if v1:
                    v2 = x[v]
                    y[i] = v2
            but from 1 to 62 in 4 lanes:
                v3 = x[i - 1]
                y[i] = v3
        """,
    )
