import pytest

from loops.nest_text import assert_gives
from ssagraph.loops.ordering.tiling import tile_for_cache


def test_a_transpose_goes_in_tiles():
    assert_gives(
        tile_for_cache,
        """
        def f(a: f64[1000, 640], b: f64[640, 1000]):
            for i < 640:
                for j < 1000:
                    v = a[j, i]
                    b[i, j] = v
        """,
        """
        def f(a: f64[1000, 640], b: f64[640, 1000]):
            for strip < 10:
                for strip1 < 63:
                    v = minimum(-16*strip1 + 1000, 16)
                    for i < 64:
                        for j < v:
                            v1 = a[16*strip1 + j, 64*strip + i]
                            b[64*strip + i, 16*strip1 + j] = v1
        """,
    )


@pytest.mark.parametrize("element", ["a[i, j]", "b[j, i]"], ids=["same order", "dependence"])
def test_other_nests_stay(element):
    assert_gives(
        tile_for_cache,
        f"""
        def f(n: i64, a: f64[n, n], b: f64[n, n]):
            for i < n:
                for j < n:
                    v = {element}
                    b[i, j] = v
        """,
    )
