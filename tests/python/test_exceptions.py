"""Errors that depend on data, wherever they arise, reach `except`, `finally` and `__exit__`."""

import contextlib
import math
import warnings

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, assert_same, compiled, observe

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


class TooSmall(ValueError):
    unit = "m"

    def __init__(self, value, limit=0.0):
        super().__init__(f"{value:.2f} is below {limit}")
        self.value, self.limit = value, limit

    @property
    def gap(self):
        return self.limit - self.value

    def __str__(self):
        return f"{super().__str__()} {self.unit}"


def require_positive(x):
    for v in x:
        if v < 0:
            raise TooSmall(v)


def with_its_own_class(x):
    try:
        require_positive(x)
    except TooSmall as error:
        print(error, error.args)
        return error.gap**2
    return x.sum()


@contextlib.contextmanager
def counted(counts, swallowed):
    counts["entered"] += 1
    try:
        yield counts["entered"]
    except swallowed:
        counts["failed"] += 1
    finally:
        counts["left"] += 1


def under_a_contextmanager(x):
    counts, y = {"entered": 0, "failed": 0, "left": 0}, 1.0
    with counted(counts, ValueError) as n:
        y = y * x[1]
        for k in range(4):
            y = y * n * (1 + math.sqrt(x[k]))
    try:
        with counted(counts, KeyError):
            y = y + x[3]
            y = y + math.sqrt(x[2])
    except ValueError:
        y = y * 2
    return y * (1 + counts["failed"]) + counts["left"]


def roots(x):
    for v in x:
        try:
            yield math.sqrt(v)
        except ValueError:
            yield v * v


def over_a_generator(x):
    total = 0.0
    for v in roots(x):
        total = total * 0.5 + v
    return total


def jumps_out_of_finally(x):
    total = 0.0
    for k in range(4):
        try:
            total += math.sqrt(x[k])
            if x[k] > 2.5:
                return -total
        finally:
            if x[k] < 0.55:
                continue  # noqa: B012
        total *= 2
    return total


def strict(x):
    try:
        with np.errstate(invalid="raise"):
            return np.sqrt(x).sum()
    except FloatingPointError as error:
        print(error)
        return x @ x


def strict_by_a_filter(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return np.log(x).sum()
        except RuntimeWarning as warning:
            print(warning)
            return x @ x


@pytest.mark.parametrize(
    "f",
    [
        with_its_own_class,
        under_a_contextmanager,
        over_a_generator,
        jumps_out_of_finally,
        strict,
        strict_by_a_filter,
    ],
)
def test_more_of_python(f):
    test_values_and_gradients(f)


def test_what_the_caller_catches_has_its_attributes_and_its_cause():
    def f(x):
        try:
            require_positive(x)
        except TooSmall as error:
            raise RuntimeError("bad input") from error

    with pytest.raises(RuntimeError, match="bad input") as raised:
        sg.to_static(f, backend="interpreter")(LATE)
    assert (raised.value.__cause__.value, str(raised.value.__cause__)) == (-0.7, "-0.70 is below 0.0 m")


@pytest.mark.parametrize(
    "body",
    [
        "return 1 / (x + 3)",
        "return np.exp(-300 * x).sum()",
        "x *= 10.0 ** (154 * min(k, 2))\nreturn x",
        "return np.exp(300 * x.min())",
        "return 5 // (k - 3), np.arange(3) % k",
        "return k * 2**62",
        "return x[x > 0].mean()",
        "return (x * 1e19 * (k - 1)).astype(int)",
        "with np.errstate(all='ignore'): y = np.log(x)\nreturn np.log(x + 2)",
        "old = np.seterr(all='ignore')\ny = np.log(x)\nnp.seterr(**old)\nreturn np.geterr(), np.sqrt(x + 2)",
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_the_callers_modes(body):
    for _ in range(2):
        agree(body)
    with np.errstate(all="raise"):
        agree(body, raises=True)
    programs = len(compiled(body)._programs.specialisations)
    agree(body)
    assert len(compiled(body)._programs.specialisations) == programs


@pytest.mark.parametrize("is_inside", [True, False])
def test_a_filter_that_lasts(is_inside):
    body = "try:\n return np.log(x + 2)\nexcept RuntimeWarning:\n return x"
    with warnings.catch_warnings(action="default" if is_inside else "error"):
        agree("warnings.simplefilter('error')\n" * is_inside + body)


def test_seterr_lasts_beyond_the_call():
    with np.errstate():
        compiled("np.seterr(over='raise')\nreturn x[0]", "native")(*INPUTS[0])
        assert np.geterr()["over"] == "raise"
        with pytest.raises(FloatingPointError, match="overflow encountered in exp"):
            compiled("return np.exp(x * 1000)", "native")(*INPUTS[0])


def test_the_last_error_is_kept_and_raised():
    body = "last = None\nfor t in range(3):\n try: return math.sqrt(x[t] + t)\n"
    body += " except ValueError as e: last = e\n"
    for _ in range(2):
        agree(body + "raise last", raises=True)


def test_a_contextmanager_made_inside():
    manager = "@contextlib.contextmanager\ndef c():\n print('in')\n yield 2\n print('out')\n"
    agree(manager + "with c() as n:\n if x[0] < 0: return n\nreturn -n")
