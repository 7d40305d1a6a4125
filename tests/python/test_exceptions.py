"""Errors that depend on data, wherever they arise, reach `except`, `finally` and `__exit__`."""

import contextlib
import math

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import assert_same, observe

GOOD, BAD, LATE = (
    np.array([2.0, 0.5, 0.7, 3.0]),
    np.array([-1.0, 0.1, 0.7, 0.2]),
    np.array([1.0, 0.6, -0.7, 2.0]),
)


def in_a_loop(x):
    total, last = 0.0, -1
    try:
        for k in range(4):
            total += x[k]
            total += math.sqrt(x[k])
            last = k
    except ValueError:
        total *= last
    return total


def in_nested_loops(x):
    y = x.copy()
    try:
        for i in range(3):
            j = 0
            while j <= i:
                y[j] *= 1.5
                if y[i] < 1:
                    y[i] += math.log(x[i])
                j += 1
    except ValueError:
        y[3] *= i + 2 * j
    return y @ y


def root(v):
    for _ in range(3):
        if v < 0:
            raise ArithmeticError(f"{v:.1f} is negative")
        v = v * v + 0.1
    return v


def in_a_callee(x):
    total = 0.0
    for k in range(4):
        try:
            if x[k] < 1.5:
                total += root(x[k])
        except ArithmeticError as error:
            print(k, error)
            total -= x[k] ** 2
    return total


def past_another_try(x):
    y = x[2]
    try:
        try:
            y = y * 2
            y = y + math.sqrt(x[0]) + x[int(x[3] + 1.5)]
        except IndexError:
            y = y * 3
        finally:
            y = y * x[1]
    except ValueError:
        y = y + 5
    return y


def translated(x):
    try:
        try:
            y = math.sqrt(x[0])
        except ValueError as error:
            raise KeyError("negative") from error
    except KeyError as error:
        y = x[2] * isinstance(error.__cause__, ValueError)
    return y * x[2]


def suppressed(x):
    y = x[1]
    with contextlib.suppress(ValueError):
        for k in range(4):
            y = y * math.sqrt(x[k])
    return y


class Counting:
    def __init__(self):
        self.failures = 0

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        if kind is not None:
            self.failures += 1
        return kind is ValueError


def seen_by_exit(x):
    counter, y = Counting(), 0.0
    for k in range(4):
        with counter:
            y += math.sqrt(x[k])
    return y * (1 + counter.failures)


def of_python_code(x):
    try:
        y = math.gamma(float(round(x[0])) + 0 * x[0])
    except ValueError as error:
        print(error)
        y = x[1]
    return y * x[2]


def returns_from_the_loop(x):
    try:
        for k in range(4):
            if math.sqrt(x[k]) > 1.5:
                return x[k] * x[0]
    except ValueError:
        return x[k] ** 3
    return x[1]


def grows_a_list(x):
    roots = []
    try:
        for k in range(4):
            roots.append(math.sqrt(x[k]))
    except ValueError:
        roots.append(x[0] * 3.0)
    return np.sum(np.array(roots))


def another_rank(x):
    try:
        y = math.sqrt(x[0])
    except ValueError:
        y = x
    return np.sum(y)


@pytest.mark.parametrize(
    "f",
    [
        in_a_loop,
        in_nested_loops,
        in_a_callee,
        past_another_try,
        translated,
        suppressed,
        seen_by_exit,
        of_python_code,
        returns_from_the_loop,
        grows_a_list,
        another_rank,
    ],
)
def test_values_and_gradients(f):
    compiled = sg.to_static(f, backend="interpreter")
    gradient, direction = sg.grad(compiled), np.array([0.3, -0.2, 0.9, 0.4])
    for x in (GOOD, BAD, LATE, GOOD):
        assert_same(observe(compiled, [x]), observe(f, [x]))
        slope = (f(x + 1e-6 * direction) - f(x - 1e-6 * direction)) / 2e-6
        assert gradient(x) @ direction == pytest.approx(slope, rel=1e-5)


def with_effects(x, log):
    rng = np.random.default_rng(0)
    try:
        for k in range(4):
            print("step", k)
            x[k] += 0.01 * rng.random()
            x[k] = math.sqrt(x[k])
            log["done"] = k
    finally:
        print("leaving")
        log["closed"] = True


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_no_effect_happens_twice(backend):
    compiled = sg.to_static(with_effects, backend=backend)
    for x in (GOOD, LATE, BAD):
        args = x, {"done": -1, "closed": False}
        assert_same(observe(compiled, args), observe(with_effects, args))


def test_a_native_gradient():
    native, reference = (sg.grad(sg.to_static(in_a_loop, backend=b)) for b in ("native", "interpreter"))
    for x in (GOOD, GOOD, GOOD, LATE, LATE, LATE, GOOD):
        np.testing.assert_allclose(native(x), reference(x))
