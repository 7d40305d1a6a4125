"""The body of a function under `njit` has Numba's meaning. Numba compiles slowly, so each has many cases."""

import functools
import math
import random

import numpy as np
import pytest

import ssagraph as sg

numba = pytest.importorskip("numba")
interpreted = functools.partial(sg.to_static, backend="interpreter")
BYTES = np.array([200, 250, 3], np.uint8)
WORDS = np.array([2**30, -7, 2], np.int32)
SINGLES = np.array([0.1, 1e8, -3], np.float32)


def assert_agree(compiled, plain):
    assert len(compiled) == len(plain)
    for position, (ours, theirs) in enumerate(zip(compiled, plain, strict=True)):
        assert (type(ours), np.asarray(ours).dtype) == (type(theirs), np.asarray(theirs).dtype), position
        np.testing.assert_array_equal(ours, theirs, err_msg=f"result {position}")


@numba.njit
def scalars(u, w, f):
    count, total, state, code = 0, 0.0, 1, 7
    for i in range(3):
        count += u[i]
        total += f[i]
        state = state * 6364136223846793005 + 1
    for i in range(40):
        code = code * 31 + i
    stored = u.copy()
    stored[0] += u[1]
    stored[1] = count
    either = 1 if w[1] < 0 else total
    loops = count, total, state, code, stored, either, sum((u[0], u[1]))
    whole = u[0] + u[1], u[0] * 2, w[0] * w[0], -w[1], u[0] << 4, w[1] // u[2], w[1] % 3, u[0] / w[2]
    real = f[0] * 0.1, f[0] * 3, f[0] * f[2], f[0] + u[0], f[0] == 0.1, f[2] ** 2, w[2] ** w[1], w[0] ** 3
    casts = np.uint8(count), np.uint8(200) + np.uint8(100), max(u[0], 0.5), abs(w[1]), float(f[0]) * f[0]
    others = math.sqrt(f[2]), math.log(total * 0), (u[0] > 1) + (u[1] > 1), ~(count > 1), int(f[2])
    return loops + whole + real + casts + others


@numba.njit
def arrays(u, w, f):
    return f * 0.1, w * f, (u + u) // 2, u + u


@pytest.mark.parametrize("function", [scalars, arrays])
def test_types(function):
    assert_agree(interpreted(function)(BYTES, WORDS, SINGLES), function(BYTES, WORDS, SINGLES))


@numba.njit
def inverse(x):
    return 1 / x[0]


plain_inverse = inverse.py_func
quiet_inverse = numba.njit(error_model="numpy")(plain_inverse)


def inverses(x):
    try:
        return quiet_inverse(x), plain_inverse(x), inverse(x)
    except ZeroDivisionError:
        return quiet_inverse(x), plain_inverse(x), -1.0


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_division_by_zero_follows_the_error_model():
    compiled = interpreted(inverses)
    for x in (np.array([4.0]), np.zeros(1)):
        assert_agree(compiled(x), inverses(x))


@numba.extending.register_jitable
def doubled(a):
    return a + a


@numba.njit
def doubles(u):
    total = 0
    for item in u:
        total += doubled(item)
    return total


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_helper_has_the_meaning_of_its_caller():
    def both(u):
        return doubled(u[0]), doubles(u), doubled(u[1])

    assert_agree(interpreted(both)(BYTES), both(BYTES))


def test_a_rare_wrap_around_is_compiled_when_it_happens():
    def tripled(n):
        state = 1
        for _ in range(n):
            state = 3 * state + 1
        return state

    compiled = interpreted(numba.njit(tripled))
    assert compiled(200) == (tripled(200) + 2**63) % 2**64 - 2**63


@numba.njit
def noise(scale):
    np.random.seed(5)
    random.seed(6)
    return np.random.normal(0.0, scale) + np.random.randint(9) + random.random()


def test_draws_come_from_the_generators_of_numba():
    def draws(scale):
        np.random.seed(0)
        random.seed(1)
        return noise(scale), np.random.rand(), random.random()

    assert_agree(interpreted(draws)(2.0), draws(2.0))
    assert sg.grad(interpreted(noise))(2.0) == pytest.approx(noise(3.0) - noise(2.0))
