import numpy as np
import pytest

import ssagraph as sg
from generated.economies import without_llvm_optimiser
from generated.miniature import on_machine
from ssagraph.ir.nests.printer import format_nests
from ssagraph.loops.machine import Machine

WITH_MASKS = Machine(vector_bytes=64, registers=32, lone_product=1 << 12, small_product=1 << 17)


def run(function, *args):
    """The result, and the loops that gave it."""
    with on_machine(WITH_MASKS), without_llvm_optimiser():
        compiled = sg.to_static(function, backend="native")
        return compiled(*args), format_nests(compiled._specialise(args, {})[0].executable.loops)


@pytest.mark.parametrize(
    ("rows", "terms", "columns", "dtype"),
    [(7, 150, 37, "f8"), (19, 20, 3, "f4"), (1500, 9, 11, "f8"), (5, 3000, 18, "f4")],
    ids=["several panels", "narrow", "tall", "long sums"],
)
def test_tiles_and_strips_that_overhang(rows, terms, columns, dtype):
    def products(a, b, c, d):
        return a @ b, c.T @ d[::-1].T

    rng = np.random.default_rng(0)
    shapes = (rows, terms), (terms, columns), (terms, rows), (columns, terms)
    args = [rng.integers(-9, 9, shape).astype(dtype) for shape in shapes]
    found, loops = run(products, *args)
    np.testing.assert_array_equal(found, products(*args))
    assert "small_matmul" in loops
    assert ("strip" in loops) == (rows * terms * columns > WITH_MASKS.small_product)


def test_a_stack_of_products_keeps_one_matrix_of_its_temporaries():
    def layers(x, w):
        return np.abs((x - 1) @ w).max(axis=(1, 2))

    x, w = np.arange(5 * 30 * 20.0).reshape(5, 30, 20), np.arange(5 * 20 * 25.0).reshape(5, 20, 25)
    found, loops = run(layers, x, w)
    np.testing.assert_array_equal(found, layers(x, w))
    assert "f64[30, 20]" in loops and "f64[30, 25]" in loops
