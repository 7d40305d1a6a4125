import numpy as np

import ssagraph as sg
from loops.nest_text import assert_gives
from ssagraph.loops.storage.transposing import transpose


def test_the_part_of_an_array_that_is_read_again_and_again_is_copied():
    assert_gives(
        transpose,
        """
        def f(n: i64, m: i64, a: f64[m, m], y: f64[n]):
            for r < 100:
                for j < n:
                    for i < n:
                        v = a[i, j]
                        y[i] += v
        """,
        """
        def f(n: i64, m: i64, a: f64[m, m], y: f64[n]):
            a1: f64[m, m]
            v = minimum(n, m)
            for i < v:
                for i1 < v:
                    v1 = a[i1, i]
                    a1[i, i1] = v1
            for r < 100:
                for j < n:
                    for i2 < n:
                        v2 = a1[j, i2]
                        y[i2] += v2
        """,
    )


def test_one_pass_does_not_repay_a_copy():
    assert_gives(
        transpose,
        """
        def f(n: i64, m: i64, a: f64[m, m], y: f64[n]):
            for r < 2:
                for j < n:
                    for i < n:
                        v = a[i, j]
                        y[i] += v
        """,
    )


def test_a_band_does_not_repay_a_copy_of_the_square_however_often_it_is_read():
    assert_gives(
        transpose,
        """
        def f(n: i64, m: i64, a: f64[n + 9, n], y: f64[n + 9]):
            for r < 100000:
                for j < n:
                    for i < 9:
                        v = a[j + i, j]
                        y[j + i] += v
        """,
    )


def test_only_the_elements_that_changed_are_stored_back_for_the_caller():
    assert_gives(
        transpose,
        """
        def f(n: i64, a: f64[n, n]):
            for r < n:
                for j < n:
                    for i < j:
                        a[i, j] += 1.0
        """,
        """
        def f(n: i64, a: f64[n, n]):
            a1: f64[n, n]
            a2: f64[n, n]
            v = less_equal(1, n)
            if v:
                for i < n - 1:
                    for i1 < n:
                        v1 = a[i, i1]
                        a2[i, i1] = v1
            if v:
                for i2 < n:
                    for i3 < n - 1:
                        v2 = a2[i3, i2]
                        a1[i2, i3] = v2
            for r < n:
                for j < n:
                    for i4 < j:
                        a1[j, i4] += 1.0
            v3 = less_equal(1, n)
            if v3:
                for i5 < n - 1:
                    for i6 < n:
                        v4 = a1[i6, i5]
                        v5 = a2[i5, i6]
                        v6 = not_equal(v4, v5)
                        if v6:
                            a[i5, i6] = v4
        """,
    )


def test_an_array_is_not_copied_in_a_shape_that_a_check_in_the_loop_has_yet_to_allow():
    def smooth(x, y, n):
        for t in range(100):
            if y[t] > 0:
                grid = x.reshape(n, n)
                for j in range(n):
                    for i in range(1, n):
                        y[j] = y[j - 1] * 0.5 + grid[i, j]

    compiled = sg.to_static(smooth, backend="native", input_spec=[sg.InputSpec([None], "f8")] * 2)
    compiled(np.ones(5), y := -np.ones(5000), 5000)
    assert (y == -1).all()
