"""Functions under Numba's decorators. Numba itself gives the values."""

import functools
import sys

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import assert_same

numba = pytest.importorskip("numba")
interpreted = functools.partial(sg.to_static, backend="interpreter")
X = np.array([[0.5, -1.5, 2.25], [1.0, 3.5, -0.75]])


@numba.njit
def typed(x):
    kept = numba.typed.List()
    total = np.zeros(1, dtype=numba.float32)
    for i in numba.prange(x.shape[1]):
        kept.append(x[0, i] ** 2)
        total[0] += numba.float32(x[1, i])
    return kept[1] * total[0]


@numba.njit("f8(f8, i8)")
def declared(a, n):
    return a * n


@numba.vectorize(["f4(f4, f4)", "f8(f8, f8)"])
def above(a, b):
    return a * a - b if a > b else 0


@numba.vectorize
def ramp(a):
    return 0 if a < 0 else a**3


@numba.guvectorize(["void(f8[:], f8[:], f8[:], f8[:])"], "(n),()->(n),()")
def running(x, scale, sums, last):
    total = 0.0
    for i in range(len(x)):
        total += scale[0] * x[i] ** 2
        sums[i] = total
    last[0] = total


@numba.guvectorize("(n),()->()")
def added(x, power, total):
    for item in x:
        total[0] += item**power


def into(x):
    out = np.ones(2)
    added(x, 2, out)
    return out


PROGRAMS = {
    "declared": lambda x: declared(x[0, 0], x[1, 1]) + declared(2, n=x[0, 2]),
    "vectorized": lambda x: above(x, x[0]) + above(x[0, 0], 0),
    "in float32": lambda x: above(x.astype(np.float32), 0.25),
    "inferred": lambda x: ramp(x[0, 1:]),
    "generalized": lambda x: running(x, x[:, 0])[0] * running(x[0], 2)[1],
    "into": into,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_value_and_gradient(name):
    program = PROGRAMS[name]
    assert_same(np.asarray(interpreted(program)(X)), np.asarray(program(X)))
    gradient = sg.grad(interpreted(lambda x: np.sum(program(x))))(X)
    step = 1e-2 * np.cos(np.arange(6.0)).reshape(2, 3)
    slope = np.sum(program(X + step) - program(X - step)) / 2
    assert np.vdot(gradient, step) == pytest.approx(slope, rel=2e-3)


def test_the_names_that_code_under_njit_uses():
    value, gradient = sg.value_and_grad(interpreted(typed))(X)
    assert value == 2.25 * 3.75
    np.testing.assert_allclose(gradient, [[0, -3 * 3.75, 0], [2.25] * 3])


def test_a_typed_list_from_outside_is_read_at_every_call():
    first = interpreted(lambda items: items[0] * len(items))
    assert [first(numba.typed.List(items)) for items in ([1.5, 2.0], [4.0, 1.0], [3.0])] == [3.0, 8.0, 3.0]


def test_a_function_that_numba_has_run_under_a_profiler():
    ramp_up = numba.njit(lambda x: x * x)
    ramp_up(1.0)
    sys.setprofile(lambda *_: None)
    try:
        ramp_up(1.0)
    finally:
        sys.setprofile(None)
    assert sg.grad(interpreted(ramp_up))(3.0) == 6.0
