from loops.nest_text import assert_gives
from ssagraph.loops.storage.privatising import privatise


def test_a_row_that_is_written_before_it_is_read_becomes_private():
    assert_gives(
        privatise,
        """
        def f(n: i64, a: f64[n, n]):
            t: f64[n]
            for i < n:
                for j < n:
                    v = a[i, j]
                    t[j] = v
                for k < n:
                    v1 = t[n - k - 1]
                    a[i, k] = v1
        """,
        """
        def f(n: i64, a: f64[n, n]):
            for i < n:
                t: f64[n]
                for j < n:
                    v = a[i, j]
                    t[j] = v
                for k < n:
                    v1 = t[n - k - 1]
                    a[i, k] = v1
        """,
    )


def test_the_last_iteration_works_on_an_array_that_is_read_afterwards():
    assert_gives(
        privatise,
        """
        def f(n: i64, a: f64[n, n], t: f64[n]):
            for i < n:
                for j < n:
                    v = a[i, j]
                    t[j] = v
                for k < n:
                    v1 = t[n - k - 1]
                    a[i, k] = v1
        """,
        """
        def f(n: i64, a: f64[n, n], t: f64[n]):
            for i < n - 1:
                t1: f64[n]
                for j < n:
                    v = a[i, j]
                    t1[j] = v
                for k < n:
                    v1 = t1[n - k - 1]
                    a[i, k] = v1
            v2 = less_equal(1, n)
            if v2:
                for j1 < n:
                    v3 = a[n - 1, j1]
                    t[j1] = v3
                for k1 < n:
                    v4 = t[n - k1 - 1]
                    a[n - 1, k1] = v4
        """,
    )


def test_what_no_iteration_writes_is_copied_in():
    assert_gives(
        privatise,
        """
        def f(n: i64, a: f64[n, n]):
            t: f64[n + 1]
            t[0] = 1.0
            for i < n:
                for j < n:
                    v = t[j]
                    t[j + 1] = v
                    a[i, j] = v
        """,
        """
        def f(n: i64, a: f64[n, n]):
            t: f64[n + 1]
            t[0] = 1.0
            for i < n:
                t1: f64[n + 1]
                for i1 < n:
                    v = t[i1]
                    t1[i1] = v
                for j < n:
                    v1 = t1[j]
                    t1[j + 1] = v1
                    a[i, j] = v1
        """,
    )


def test_a_value_that_passes_to_the_next_iteration_keeps_the_array_shared():
    assert_gives(
        privatise,
        """
        def f(n: i64, a: f64[n, n]):
            t: f64[n + 1]
            for i < n:
                for j < n:
                    v = t[j + 1]
                    t[j] = v
                    a[i, j] = v
        """,
    )


def test_so_does_a_write_that_some_iterations_leave_out():
    assert_gives(
        privatise,
        """
        def f(n: i64, a: f64[n, n]):
            t: f64[n]
            for i < n:
                for j < n - i:
                    t[j] = 1.0
                for k < n:
                    v = t[k]
                    a[i, k] = v
        """,
    )


def test_an_adjoint_that_each_iteration_leaves_zero_becomes_private():
    assert_gives(
        privatise,
        """
        def f(n: i64, a: f64[n, n]):
            t: f64[n]
            for q < n:
                t[q] = 0.0
            for i < n:
                for j < n:
                    v = a[i, j]
                    t[j] += v
                for k < n:
                    v1 = t[k]
                    t[k] = 0.0
                    a[i, k] = v1
        """,
        """
        def f(n: i64, a: f64[n, n]):
            t: f64[n]
            for q < n:
                t[q] = 0.0
            for i < n:
                t1: f64[n]
                for i1 < n:
                    v = t[i1]
                    t1[i1] = v
                for j < n:
                    v1 = a[i, j]
                    t1[j] += v1
                for k < n:
                    v2 = t1[k]
                    t1[k] = 0.0
                    a[i, k] = v2
        """,
    )


def test_not_if_it_starts_as_something_else():
    assert_gives(
        privatise,
        """
        def f(n: i64, a: f64[n, n]):
            t: f64[n]
            for q < n:
                t[q] = 1.0
            for i < n:
                for j < n:
                    v = a[i, j]
                    t[j] += v
                for k < n:
                    v1 = t[k]
                    t[k] = 0.0
                    a[i, k] = v1
        """,
    )


def test_nested_loops_each_get_their_own():
    assert_gives(
        privatise,
        """
        def f(n: i64, a: f64[n, n]):
            s: f64[n]
            t: f64[n]
            for i < n:
                for j < n:
                    for k < n:
                        v = a[i, k]
                        t[k] = v
                    v1 = t[n - j - 1]
                    s[j] = v1
                for m < n:
                    v2 = s[n - m - 1]
                    a[i, m] = v2
        """,
        """
        def f(n: i64, a: f64[n, n]):
            for i < n:
                s: f64[n]
                for j < n:
                    t: f64[n]
                    for k < n:
                        v = a[i, k]
                        t[k] = v
                    v1 = t[n - j - 1]
                    s[j] = v1
                for m < n:
                    v2 = s[n - m - 1]
                    a[i, m] = v2
        """,
    )


def test_a_row_may_be_cleared_by_another_loop_than_reads_it():
    assert_gives(
        privatise,
        """
        def f(n: i64, a: f64[n, n]):
            t: f64[n]
            for q < n:
                t[q] = 0.0
            for i < n:
                for j < n:
                    t[j] += 1.0
                for k < n:
                    v = t[n - k - 1]
                    a[i, k] = v
                for m < n:
                    t[m] = 0.0
        """,
        """
        def f(n: i64, a: f64[n, n]):
            t: f64[n]
            for q < n:
                t[q] = 0.0
            for i < n:
                t1: f64[n]
                for i1 < n:
                    v = t[i1]
                    t1[i1] = v
                for j < n:
                    t1[j] += 1.0
                for k < n:
                    v1 = t1[n - k - 1]
                    a[i, k] = v1
        """,
    )
