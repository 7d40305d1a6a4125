import numpy as np

import ssagraph as sg
from generated.economies import without_llvm_optimiser
from loops.nest_text import assert_gives
from ssagraph.ir.nests.printer import format_nests
from ssagraph.loops.parallel.spreading import spread_sums


def test_an_array_that_the_loop_also_reads_stays():
    assert_gives(
        spread_sums,
        """
        def f(a: f64[5, 1000], y: f64[1000]):
            g: f64[5]
            for i < 1000 in 8 lanes:
                for k < 5:
                    v = a[k, i]
                    g[k] += v
                w = g[0]
                y[i] = w
        """,
    )


def test_the_coefficients_of_a_recurrence_get_their_gradient():
    def polynomials(c, x):
        total = 0.0
        for i in range(len(x)):
            y = 0.0
            for k in range(len(c)):
                y = y * x[i] + c[k]
            total += y
        return total

    args = np.arange(7.0), np.arange(1003.0) % 3
    with without_llvm_optimiser():
        gradient = sg.grad(sg.to_static(polynomials, backend="native"))
        np.testing.assert_array_equal(gradient(*args), np.vander(args[1], 7).sum(axis=0))
        assert "partial: f64[7, " in format_nests(gradient._specialise(args, {})[0].executable.loops)
