"""`math.remainder`, which is exact and has a derivative."""

import itertools
import math

import pytest

import ssagraph as sg

SIZES = [
    0.0,
    5e-324,
    1e-323,
    1.5e-323,
    0.1,
    0.3,
    1.0,
    1.5,
    2.0,
    3.0,
    180.0,
    360.0,
    540.0,
    2.0**53 - 1,
    1.7e308,
]
NUMBERS = [math.nan, *(sign * x for x in (*SIZES, math.inf) for sign in (1, -1))]


def remainder(x, y):
    return math.remainder(x, y)


def outcome(f, x, y):
    try:
        return repr(f(x, y))
    except ValueError:
        return None


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_ties_zeros_and_errors_are_those_of_python(backend):
    compiled = sg.to_static(remainder, backend=backend)
    for x, y in itertools.product(NUMBERS, repeat=2):
        assert outcome(compiled, x, y) == outcome(remainder, x, y), (x, y)


def test_gradient():
    gradient = sg.to_static(sg.grad(remainder, argnums=(0, 1)), backend="interpreter")
    for x, y in itertools.product([0.0, 0.4, 1.7, -7.9, 6.2], [2.0, -3.0]):
        assert gradient(x, y) == (1, -round(x / y))
