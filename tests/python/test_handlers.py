"""Errors that depend on data reach their handlers, and a loop that does not run changes no dead variable."""

import math

import numpy as np
import pytest

import ssagraph as sg

GOOD, BAD = np.array([2.0, 0.5, 0.7, 3.0]), np.array([-1.0, 0.0, 0.7, 0.0])


def jitter(x):
    m = x.reshape(2, 2)
    a, extra = m + m.T, 0.1
    while True:
        try:
            return np.log(np.diag(np.linalg.cholesky(a + extra * np.eye(2)))).sum()
        except np.linalg.LinAlgError:
            extra *= 3


def few_tries(x):
    a = np.outer(x, x) + x[0] * np.eye(4)
    for attempt in range(5):
        try:
            factor = np.linalg.cholesky(a)
            break
        except np.linalg.LinAlgError:
            a = a + 0.3 * 10.0**attempt * np.eye(4)
    else:
        raise RuntimeError("not positive definite")
    return factor.sum()


def singular(x):
    try:
        y = np.linalg.solve(np.diag(x * (x > 0.1)), x + 1)
    except np.linalg.LinAlgError:
        y = x**2
    return y.sum()


def domain(x):
    total = 0.0
    for k in range(4):
        try:
            total += x[k]
            total += math.sqrt(x[k] - 0.2) + math.log(x[k] - 0.6)
        except ValueError:
            continue
        else:
            total *= 2
    return total


def writes_so_far(x):
    y, state = x.copy(), {"step": 1.0}
    try:
        y[0] *= 2
        state["step"] = 2.0
        y[1] = y[int(x[0] * 3 + 0.5)]
        state["step"] = 3.0
        y[2] = 1 / float(round(x[3]))
    except IndexError:
        y[3] *= 5
    except ZeroDivisionError:
        y[2] *= 7
    return y @ y * state["step"]


def checked(v):
    if v < 0.2:
        raise ValueError(f"{v} is too small")
    if v < 2.5:
        v = v * v
    else:
        raise KeyError(v)
    return v


def raised_by_a_callee(x):
    total = x[2]
    try:
        total = total + checked(x[0])
        total = total + checked(x[3])
    except ValueError:
        return -total
    except KeyError:
        total = total * 3
    return total


def assigns_a_nonlocal(x):
    root = x[2]

    def update():
        nonlocal root
        root = math.sqrt(x[0])

    try:
        update()
    except ValueError:
        root = root * 2
    return root


def changed_unless_it_raises(x):
    state = {"n": x[2]}
    if x[2] > 0:
        state["n"] += x[1]
    else:
        raise KeyError
    state["n"] *= 2
    return state["n"]


def changed_and_chosen(x):
    first, second = {"n": x[2]}, {"n": x[0]}
    if x[0] > 0:
        first["n"] += x[1]
        chosen = (first, 1)
    else:
        chosen = (second, 2)
    return chosen[0]["n"]


def dead_variable(x):
    root = x * x
    todo = np.nonzero(x > 1)[0]
    while todo.sum() > 0:
        root[todo] *= 0.5
        todo = root > 1.1
    return root.sum()


@pytest.mark.parametrize(
    "f",
    [
        jitter,
        few_tries,
        singular,
        domain,
        writes_so_far,
        raised_by_a_callee,
        assigns_a_nonlocal,
        changed_unless_it_raises,
        changed_and_chosen,
        dead_variable,
    ],
)
def test_values_and_gradients(f):
    compiled = sg.to_static(f, backend="interpreter")
    gradient, direction = sg.grad(compiled), np.array([0.3, -0.2, 0.9, 0.4])
    for x in (GOOD, BAD):
        assert compiled(x) == pytest.approx(f(x))
        slope = (f(x + 1e-6 * direction) - f(x - 1e-6 * direction)) / 2e-6
        assert gradient(x) @ direction == pytest.approx(slope, rel=1e-5)


def test_native():
    gradient = sg.grad(sg.to_static(jitter, backend="native"))
    np.testing.assert_allclose(gradient(BAD), sg.grad(sg.to_static(jitter, backend="interpreter"))(BAD))


def test_a_handler_shows_the_error_and_raises_it_again(capsys):
    def f(x, k):
        try:
            return x[k]
        except IndexError as error:
            print(error)
            raise

    with pytest.raises(IndexError, match="index 7 is out of bounds"):
        sg.to_static(f, backend="interpreter")(GOOD, np.int64(7))
    assert "index 7 is out of bounds" in capsys.readouterr().out
