"""After a check on data fails, the caller sees exactly the changes that came before it."""

import math
import warnings

import numpy as np
import pytest
import scipy.linalg

import ssagraph as sg
from loops.schedules import has_threads, scheduled

calls = 0
X, PLACES = np.array([1.0, 2.0, 0.0, 4.0]), np.array([0, 3, 7, 1])


class State:
    def __init__(self):
        self.steps, self.log, self.table, self.last = 0, [], {"best": 0.0}, np.zeros(4)
        self.grid, self.strided, self.single = np.zeros(4), np.zeros((4, 2))[:, 0], np.zeros(())


def bad_index(s, x, places):
    global calls
    calls += 1
    s.log.append(x.sum())
    s.table["picked"] = "some"
    y = x[places]
    s.steps = calls = -1
    return y.sum()


def in_a_loop(s, x, places):
    total = 0.0
    for i in places:
        s.steps += 1
        total += x[i]
        s.log.append(total)
        s.last = x * total
    return total


def on_a_branch(s, x, places):
    for value in x:
        if value > 1:
            s.table["best"] = value
        else:
            s.steps += 1
            s.log.append(1.0 / float(value))
            s.steps += 10
    return x.sum()


def factorisation(s, x, places):
    s.log.append(x * 2)
    root = np.linalg.cholesky(np.diag(x))
    s.log.clear()
    return root.sum()


def library_call(s, x, places):
    for value in x:
        s.steps += 1
        s.grid[0] = value
        s.log.append(scipy.linalg.cholesky_banded(x[None] * 0 + value).sum())
    return x.sum()


def math_domain(s, x, places):
    for value in x:
        s.steps += 1
        s.log.append(math.gamma(value))
    return x.sum()


def formatted(s, x, places):
    s.last = x + 1
    if x[2] == 0:
        s.steps = 5
        raise ValueError(f"{x[2]} is zero")
    return x.sum()


def writes_later_in_the_loop(s, x, places):
    for k, i in enumerate(places):
        value = x[i]
        s.grid[k] = s.strided[k] = s.single[...] = value
    return x.sum()


def whole_writes(s, x, places):
    for i in places:
        s.grid += 1
        s.strided[:] = s.grid * x[i]
        s.grid[s.grid > 1] *= 2
    s.grid[:] = 0
    return x.sum()


def exchange(s, x, places):
    s.grid += 1
    s.grid[:], s.last[:] = s.last.copy(), s.grid.copy()
    s.log.append(s.grid)
    total = x[places].sum()
    s.grid[0] = s.last[0] = 9
    return total


CHANGING = [bad_index, in_a_loop, on_a_branch, factorisation, library_call, math_domain, formatted]
WRITING = [writes_later_in_the_loop, whole_writes, exchange]


def outcome(call):
    global calls
    calls, state = 0, State()
    with pytest.raises(Exception) as caught:
        call(state)
    assert not isinstance(caught.value, sg.CompileError), caught.value
    return caught.type, calls, vars(state)


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize("function", CHANGING + WRITING)
def test_compiled(function, backend):
    compiled, expected = sg.to_static(function, backend=backend), outcome(lambda s: function(s, X, PLACES))
    for _ in range(3):
        np.testing.assert_equal(outcome(lambda s: compiled(s, X, PLACES)), expected)


DERIVATIVES = {
    "grad": lambda f: sg.grad(f)(X),
    "checkpointed": lambda f: sg.grad(f, memory_limit=10_000)(X),
    "jvp": lambda f: sg.jvp(f, (X,), (X,)),
    "vjp": lambda f: sg.vjp(f, X),
    "hessian": lambda f: sg.hessian(f)(X),
}


@pytest.mark.parametrize("derivative", DERIVATIVES)
@pytest.mark.parametrize("function", [bad_index, in_a_loop, on_a_branch, factorisation, formatted])
def test_captured_objects_under_a_derivative(function, derivative, monkeypatch):
    monkeypatch.setenv("SSAGRAPH_BACKEND", "native" if derivative == "grad" else "interpreter")
    found = outcome(lambda s: DERIVATIVES[derivative](lambda x: function(s, x, PLACES)))
    np.testing.assert_equal(found, outcome(lambda s: function(s, X, PLACES)))


@pytest.mark.parametrize("function", [in_a_loop, *WRITING])
def test_a_derivative_leaves_its_arguments_alone(function):
    def step(s, x):
        s.steps = 100
        s.grid[1] = 5
        return sg.grad(function, 1)(s, x, PLACES)

    expected = State()
    expected.steps, expected.grid[1] = 100, 5
    found = outcome(lambda s: sg.to_static(step, backend="interpreter")(s, X))
    np.testing.assert_equal(found, (IndexError, 0, vars(expected)))


def test_changes_before_vmap_and_in_a_loop_around_a_gradient():
    def descend(s, x, places):
        for i in places:
            s.log.append(s.grid.sum())
            s.grid -= sg.vmap(sg.grad(lambda w, i: w * x[i]), (0, None))(s.grid, i)

    _, _, found = outcome(lambda s: sg.to_static(descend, backend="interpreter")(s, X, PLACES))
    assert found["log"] == [0, -4, -20]
    assert found["grid"].tolist() == [-5] * 4


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_a_warning_that_is_an_error(backend):
    def narrow(log, z):
        log.append(1)
        warnings.warn("narrowed", np.exceptions.ComplexWarning, stacklevel=1)
        log.append(2)
        return z.real

    log = []
    with warnings.catch_warnings(action="error"), pytest.raises(np.exceptions.ComplexWarning):
        sg.to_static(narrow, backend=backend)(log, X + 1j)
    assert log == [1]


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_tensors(backend):
    def record(log, t, buffer, array, places):
        log["plain"], log["twice"], log["detached"] = t, t * 2, (t * 3).detach()
        buffer[0] = array[0] = 1.0
        total = t[places].sum()
        log["late"] = buffer[1] = array[1] = 2.0
        return total

    log, t, buffer, array = {}, sg.to_tensor(X, stop_gradient=False), sg.zeros([2]), np.zeros(2)
    with pytest.raises(IndexError):
        sg.to_static(record, backend=backend)(log, t, buffer, array, PLACES)
    assert {key: x.numpy().tolist() for key, x in log.items()} == {
        "plain": X.tolist(),
        "twice": (X * 2).tolist(),
        "detached": (X * 3).tolist(),
    }
    assert buffer.numpy().tolist() == array.tolist() == [1, 0]
    assert log["detached"].stop_gradient
    with pytest.raises(sg.CompileError, match="then raised"):
        log["twice"].sum().backward()


def test_what_cannot_leave_matters_only_to_a_failure():
    def borrow(table, x, i):
        table["rows"] = (row for row in x)
        y = x[i]
        del table["rows"]
        return y

    compiled = sg.to_static(borrow, backend="interpreter")
    assert compiled({}, X, np.int64(1)) == 2
    with pytest.raises(sg.CompileError, match="cannot leave"):
        compiled({}, X, np.int64(9))


def test_writes_in_place_cost_nothing_more():
    def scatter(out, x, places):
        for k, i in enumerate(places):
            out[k] = x[i]

    args = np.zeros(4), X, PLACES
    executable = sg.to_static(scatter, backend="native")._specialise(args, {})[0].executable
    assert executable.direct is not None
    assert not executable.plan.copies


def test_a_loop_that_threads_share():
    def gather(out, x, places):
        for k in range(len(out)):
            out[k] = np.sin(x[places[k]])

    compiled, places = sg.to_static(gather, backend="native"), np.arange(200_000) % 4
    out = np.zeros(len(places))
    compiled(out, X, places)
    np.testing.assert_allclose(out, np.sin(X[places]))
    assert has_threads(scheduled(compiled, out, X, places))
    out[:], places[70_001] = 9, 4
    with pytest.raises(IndexError):
        compiled(out, X, places)
    np.testing.assert_allclose(out, np.r_[np.sin(X[places[:70_001]]), np.full(129_999, 9)])


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_writes_to_a_copy_do_not_show_before_it_is_assigned(backend):
    def update(x, i):
        y = x.copy()
        y[0] += 1
        y[3] = y[i]
        x[:] = y

    compiled, x = sg.to_static(update, backend=backend), X.copy()
    with pytest.raises(IndexError):
        compiled(x, PLACES[2])
    np.testing.assert_array_equal(x, X)
    compiled(x, PLACES[0])
    np.testing.assert_array_equal(x, [2, 2, 0, 2])
