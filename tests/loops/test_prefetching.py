from loops.nest_text import assert_gives
from ssagraph.loops.storage.prefetching import prefetch


def test_short_rows_are_fetched_in_the_direction_of_the_outer_loop():
    text = """
        def f(tape: f64[100000, 64], g: f64[64]):
            for t < 100000:
                for i < 64 in 8 lanes:
                    v = tape[-t + 99999, i]{}
                    g[i] += v
        """
    assert_gives(prefetch, text.format(""), text.format(", fetching -512 ahead"))


def test_only_the_foremost_access_of_a_stencil_fetches():
    text = """
        def f(a: f64[4000, 4000], b: f64[4000, 4000]):
            for i < 3999:
                for j < 4000 in 8 lanes:
                    v = a[i + 1, j]{0}
                    v1 = a[i, j]
                    v2 = add(v, v1)
                    b[i, j] = v2{0}
        """
    assert_gives(prefetch, text.format(""), text.format(", fetching 512 ahead"))


def test_a_walk_across_the_rows_is_left_alone():
    assert_gives(
        prefetch,
        """
        def f(a: f64[4000, 4000]):
            for i < 4000 in 8 lanes:
                a[i, 0] = 1.0
        """,
    )


def test_a_loop_that_looks_elements_up_fetches_smaller_arrays_too():
    text = """
        def f(n: i64, index: i64[n], pairs: f64[n, 2], g: f64[100]):
            for i < n in 8 lanes:
                v = index[i]{}
                v1 = pairs[i, 0]{}
                g[v] += v1
        """
    assert_gives(prefetch, text.format("", ""), text.format(*[", fetching 512 ahead"] * 2))


def test_a_long_body_fetches_the_rows_that_its_next_vector_looks_up():
    before = """
        def f(index: i64[1000], table: f64[9000, 3], y: f64[1000]):
            for i < 1000 in 8 lanes:
                v = index[i]
                v1 = table[v, 0]
                v2 = table[v, 1]
                v3 = power(v1, v2)
                y[i] = v3
        """
    after = """
        def f(index: i64[1000], table: f64[9000, 3], y: f64[1000]):
            for i < 1000 in 8 lanes:
                v = minimum(i + 8, 999)
                v1 = index[v]
                v2 = index[i]
                v3 = table[v2, 0], fetching -3*v2 + 3*v1 ahead
                v4 = table[v2, 1]
                v5 = power(v3, v4)
                y[i] = v5
        """
    assert_gives(prefetch, before, after)
    assert_gives(prefetch, before.replace("y[i] = v3", "y[i] = v3\n                index[i] = 0"))


def test_a_tape_is_fetched_from_a_smaller_size():
    text = """
        def f(a: f64[200000], tape: f64[200000]):
            for i < 200000 in 8 lanes:
                v = a[i]
                tape[i] = v{}
        """
    assert_gives(prefetch, text.format(""), text.format(", fetching 512 ahead"))
