"""The derivatives of elementwise functions keep the bounds that docs/accuracy.md publishes."""

import numpy as np
import pytest

from accuracy.elementwise import PRECISIONS, errors, published_bounds
from accuracy.table_elementwise import PYTHON_ROWS, ROWS

BOUNDS = published_bounds()
# Both back ends have the same rules. These rows have every composite op between them, which native code
# computes by formulas of its own.
NATIVE = """np.divide np.log np.tanh np.arcsin np.arctan np.arctan2 np.power np.logaddexp scipy.special.erf
    scipy.special.expit scipy.special.softmax scipy.special.log_softmax scipy.special.logsumexp"""
NATIVE_ROWS = [
    row for row in ROWS if row.name in (*NATIVE.split(), "np.arccosh, complex", "np.tanh, complex")
]


def assert_within_bounds(rows, precision, *options):
    for row, worst in zip(rows, errors(rows, precision, *options), strict=True):
        for error, bound in zip(worst, BOUNDS[row.name][precision], strict=True):
            assert error.size <= bound, f"{row.name}: {error.where}"


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_interpreter(row):
    for precision in PRECISIONS:
        assert_within_bounds([row], precision)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_native_code(precision):
    assert_within_bounds(NATIVE_ROWS, precision, "native", [("rev",), ("rev", "fwd")])


@pytest.mark.parametrize("row", PYTHON_ROWS, ids=lambda row: row.name)
def test_functions_of_python_numbers(row):
    (worst,) = errors([row], np.float64, modes=[("fwd",)])
    assert max(worst).size <= 10, max(worst).where


def test_the_page_has_every_row_and_no_large_bound():
    assert list(BOUNDS) == [row.name for row in ROWS]
    for row in ROWS:
        assert max(max(bounds[1 : row.order + 1]) for bounds in BOUNDS[row.name].values()) <= 5000, row.name
