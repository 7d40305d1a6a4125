"""Which loop runs on threads, and how its totals are put together."""

from loops.nest_text import assert_gives
from ssagraph.loops.parallel.parallelising import parallelise


def test_each_chunk_has_a_partial_sum():
    assert_gives(
        parallelise,
        """
        def f(x: f64[1000], s: f64[]):
            for i < 1000:
                v = x[i]
                s[] += v
            return
        """,
        """
        def f(x: f64[1000], s: f64[]):
            partial: f64[64]
            for chunk < 4 on threads:
                t: f64[]
                t[] = -0.0
                for i < 250:
                    v = x[250*chunk + i]
                    t[] += v
                v1 = t[]
                partial[chunk] = v1
            for i1 < 4:
                v2 = partial[i1]
                v3 = not_equal(v2, -0.0)
                if v3:
                    s[] += v2
            return
        """,
        chunk_work=200,
    )


def test_a_sum_in_order_stays_on_one_thread():
    assert_gives(
        parallelise,
        """
        def f(x: f64[1000], s: f64[]):
            for i < 1000:
                v = x[i]
                s[] += v in order
            return
        """,
        chunk_work=200,
    )


def test_little_work_stays_on_one_thread():
    assert_gives(
        parallelise,
        """
        def f(x: f64[1000], s: f64[]):
            for i < 1000:
                v = x[i]
                s[] += v
            return
        """,
    )
