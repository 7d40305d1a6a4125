"""What programs cost, counted in operations and bytes, without a clock."""

import runpy
import textwrap
from unittest import mock

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.ir import Builder
from ssagraph.ops.planning import empty
from ssagraph.ops.slicing import append
from ssagraph.runtime.interpreter import Interpreter
from ssagraph.runtime.pipeline import Target, make_plan


def recurrence(x):
    for i in range(1, len(x)):
        x[i] = np.sin(x[i - 1]) * x[i]
    return x.sum()


def write_under_a_branch(x):
    for i in range(1, len(x)):
        if x[i] > 0.5:
            x[i - 1] *= x[i]
    return (x * x).sum()


def write_through_index_arrays(x):
    pair = np.array([0, 1])
    for i in range(1, len(x) - 1):
        x[pair + i] = np.sin(x[pair + i - 1])
    return x.sum()


def write_through_a_reshape(x):
    rows = x.reshape(-1, 2)
    for i in range(1, len(rows)):
        rows[i] = np.sin(rows[i - 1, ::-1]) * x[i]
    return x.sum()


def swapped_buffers(x):
    y = x * 0.5
    for i in range(1, len(x)):
        y[i] = np.sin(x[i - 1]) * y[i]
        x, y = y, x
    return (x * y).sum()


def lu_by_outer_products(a):
    for k in range(len(a)):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return (a * a).sum()


def lu_by_inner_products(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[:j, j]) / a[j, j]
        for j in range(i, len(a)):
            a[i, j] -= a[i, :i] @ a[:i, j]
    return (a * a).sum()


def diffuse(u, steps):
    for _ in range(steps):
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])
    return (u * u).sum()


@pytest.fixture
def measure(monkeypatch):
    """Runs a function, and gives the bytes that it copied and the bytes that it taped."""
    taped, run = [], append.run_in_place

    def counting(tape, value, size):
        taped.append(np.asarray(value).nbytes)
        return run(tape, value, size)

    def reserving(shape, *, like):
        block = np.zeros(shape, like.dtype)
        taped.append(block.nbytes)
        return block

    def measure(function, array, *rest, **options):
        interpreter = Interpreter(make_plan(function.program(array, *rest), {}, Target(), **options))
        taped.clear()
        interpreter([array])
        return interpreter.copied_bytes, sum(taped)

    monkeypatch.setattr(append, "run_in_place", counting)
    monkeypatch.setattr(empty, "run", reserving)
    return measure


@pytest.mark.parametrize("front", [sg.to_static, sg.grad])
@pytest.mark.parametrize(
    "function",
    [recurrence, write_under_a_branch, write_through_index_arrays, write_through_a_reshape, swapped_buffers],
)
def test_a_write_in_a_loop_costs_its_slice(function, front, measure):
    x = np.random.default_rng(0).random(200)
    copied, taped = measure(front(function), x)
    assert copied <= 8 * x.nbytes
    assert taped <= 4 * x.nbytes


def test_without_the_buffer_plan_a_write_costs_its_array(measure):
    x = np.ones(200)
    assert measure(sg.to_static(recurrence), x, always_copy=True)[0] >= 199 * x.nbytes


@pytest.mark.parametrize("function", [lu_by_outer_products, lu_by_inner_products])
def test_lu_keeps_a_quadratic_tape(function, measure):
    a = np.random.default_rng(0).random((36, 36)) + 36 * np.eye(36)
    assert 0 < measure(sg.grad(function), a)[1] <= 3 * a.nbytes


def test_a_linear_loop_tapes_nothing(measure):
    assert measure(sg.grad(diffuse), np.ones(50), 20)[1] == 0


@pytest.mark.parametrize("front", [sg.to_static, sg.grad])
def test_program_size_does_not_follow_the_trip_count(front):
    short, long = (str(front(diffuse).program(np.ones(50), steps)) for steps in (10, 100_000))
    assert len(short.splitlines()) == len(long.splitlines())


def operations_emitted(depth, folder):
    """To differentiate nested loops, at each level of which a total starts as an int and becomes a float."""
    body = f"total{depth} = np.sin(x[i0])"
    for level in reversed(range(depth)):
        inner = textwrap.indent(f"{body}\ntotal{level} += total{level + 1} * x[i{level}]", "    ")
        body = f"total{level} = 0\nfor i{level} in range(3):\n{inner}"
    path = folder / f"nested{depth}.py"
    path.write_text(
        f"import numpy as np\ndef f(x):\n{textwrap.indent(body, '    ')}\n    return total0 * 1.0"
    )
    with mock.patch.object(Builder, "append", autospec=True, side_effect=Builder.append) as emit:
        sg.grad(runpy.run_path(str(path))["f"]).program(np.ones(3))
    return emit.call_count


def test_tracing_nested_loops_is_not_exponential(tmp_path):
    assert operations_emitted(8, tmp_path) <= 4 * operations_emitted(4, tmp_path)


def growing_list(x):
    states = [x]
    for _ in range(100):
        states.append(np.sin(states[-1]))
    return np.stack(states).sum()


def curvature(function):
    return sg.grad(lambda x: (sg.grad(function)(x) ** 2).sum())


@pytest.mark.parametrize("front", [sg.grad, curvature])
@pytest.mark.parametrize(("function", "size", "written"), [(growing_list, 5, 500), (recurrence, 200, 200)])
def test_the_adjoint_of_a_tape_shrinks_in_place(function, size, written, front, measure):
    x = np.random.default_rng(0).random(size)
    assert measure(front(function), x)[0] <= 24 * written * x.itemsize


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_second_derivatives_through_a_growing_list(backend):
    x, function = np.array([0.3, 1.1]), sg.to_static(growing_list, backend=backend)
    slope = sg.grad(function)
    expected = (slope(x + 1e-6) ** 2 - slope(x - 1e-6) ** 2) / 2e-6
    np.testing.assert_allclose(curvature(function)(x), expected, rtol=1e-6)
