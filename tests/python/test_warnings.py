"""The warnings of libraries and of the user's code: the same as in plain Python, on every call."""

import threading
import warnings
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import ssagraph as sg
from loops.schedules import has_threads, scheduled
from ssagraph.ir import parse
from ssagraph.ops import OPS
from ssagraph.ops.warning import quietly

BACKENDS = ["interpreter", "native"]
REGULAR, SINGULAR = np.array([[2.0, 1.0], [1.0, 3.0]]), np.array([[1.0, 2.0], [2.0, 4.0]])
STACK = np.stack([SINGULAR, REGULAR, SINGULAR])


def given_by(function, *args, action="always"):
    with warnings.catch_warnings(record=True, action=action) as given:
        function(*args)
    return [(w.category, str(w.message), *line_of(w)) for w in given]


def line_of(warning):
    """Some versions of SciPy blame their own decorator for what `factor` does."""
    if "scipy" in Path(warning.filename).parts and "exactly zero" in str(warning.message):
        return __file__, factor.__code__.co_firstlineno + 1
    return warning.filename.removeprefix("<compiled ").removesuffix(">"), warning.lineno


def factor(a):
    return scipy.linalg.lu_factor(a)[0]


def unused(a):
    factor(a)
    factor(a)
    return a


def in_a_loop(a):
    total = 0.0
    for i in range(5):
        if i % 2:
            total += factor(a * i)[0, 0]
    return total


def filtered(a):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", scipy.linalg.LinAlgWarning)
        first = factor(a)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Diagonal number 1")
        second = factor(a)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Diagonal number 2")
        return first + second + factor(a)


def solved(a):
    close = a + np.diag([0, 1e-15])
    return (
        scipy.linalg.solve(close, a),
        scipy.linalg.solve(close, a[0], assume_a="pos"),
        scipy.linalg.inv(close),
    )


def opaque(a):
    for _ in range(2):
        scipy.linalg.sqrtm(a * (a > 3) + 0j)
    return scipy.linalg.sqrtm(np.diag([1.0, 0]) + 0j)


def stored(a):
    out = np.zeros(2)
    if a[0, 0] < 2:
        out[:] = a[0] * 1j
        out[0] = a[0, 0] * np.complex128(1j)
        out[a[0] > 1] = (a[0] * 1j)[:1]
        out[np.array([1, 0])] = a[0] * 1j
        out += (a[0] * 1j).astype(float)
    return out


def deprecated(a, level):
    if a[0, 0] < 2:
        for _ in range(2):
            warnings.warn(f"a corner of {a[0, 0]}", DeprecationWarning, stacklevel=level)
    return a


def own(a):
    if a[1, 1] > 0:
        a = deprecated(a, 1)
        a = deprecated(a, 2)
    return deprecated(a, 3)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("function", [factor, unused, in_a_loop, filtered, solved, opaque, stored, own])
def test_each_call_warns_as_python_does(function, backend):
    compiled = sg.to_static(function, backend=backend)
    assert given_by(function, SINGULAR)
    for a in (REGULAR, SINGULAR, SINGULAR, REGULAR, SINGULAR):
        assert given_by(compiled, a) == given_by(function, a)


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_callers_filters_apply(backend):
    def staged(out, a):
        factor(a)
        out[0] = 1

    compiled, out = sg.to_static(staged, backend=backend), np.zeros(1)
    with warnings.catch_warnings(action="error"), pytest.raises(scipy.linalg.LinAlgWarning):
        compiled(out, SINGULAR)
    assert out[0] == 0
    assert len(given_by(lambda: [compiled(out, SINGULAR) for _ in range(3)], action="default")) == 1
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", module=__name__)
        compiled(out, SINGULAR)
    assert out[0] == 1


def test_a_filter_inside_makes_an_error():
    def strict(a):
        with warnings.catch_warnings(action="error", category=scipy.linalg.LinAlgWarning):
            return factor(a)

    compiled = sg.to_static(strict, backend="interpreter")
    compiled(REGULAR)
    with pytest.raises(scipy.linalg.LinAlgWarning):
        compiled(SINGULAR)


def test_a_handler_catches_a_warning_that_the_caller_makes_an_error():
    def careful(a):
        try:
            return factor(a)
        except RuntimeWarning:
            return a

    compiled = sg.to_static(careful, backend="interpreter")
    assert given_by(compiled, SINGULAR) == given_by(careful, SINGULAR)
    with warnings.catch_warnings(action="error"):
        assert compiled(SINGULAR) is SINGULAR
    assert given_by(compiled, SINGULAR) == given_by(careful, SINGULAR)


def loss(x):
    total = 0.0
    for i in range(3):
        total += np.sum(factor(SINGULAR * (i + 1))[0] * np.sin(x) ** 2)
    return total


@pytest.mark.parametrize(
    "transform",
    [
        sg.grad,
        sg.hessian,
        lambda f: sg.jacobian(lambda x: f(x) * np.ones(5)),
        lambda f: lambda x: sg.jvp(f, (x,), (x,)),
        lambda f: lambda x: sg.vjp(f, x)[1](1.0),
        lambda f: sg.grad(f, memory_limit=1000),
    ],
)
def test_a_derivative_warns_as_often_as_the_function(transform, monkeypatch):
    monkeypatch.setenv("SSAGRAPH_BACKEND", "interpreter")
    assert given_by(transform(loss), np.ones(2)) == given_by(loss, np.ones(2))


def test_vmap_warns_for_each_item():
    mapped = sg.to_static(sg.vmap(factor), backend="interpreter")
    assert given_by(mapped, STACK) == given_by(lambda: list(map(factor, STACK)))


def test_vmap_counts_the_warnings_of_whole_batches():
    mapped, x = (
        sg.to_static(sg.vmap(np.nanmean), backend="interpreter"),
        np.where(STACK[:, 0] == 2, 1, np.nan),
    )
    x[0] = x[2] = np.nan
    assert "for(" not in str(mapped.program(x))
    assert [warning[:2] for warning in given_by(mapped, x)] == [(RuntimeWarning, "Mean of empty slice")] * 2


def smooth(out, x):
    for i in range(len(out)):
        if x[i, 0] != 0:
            out[i] = np.nanmean(x[i])
    return out


def test_a_loop_that_warns_is_still_shared_among_threads():
    x, out = np.ones((20_000, 30)), np.zeros(20_000)
    x[[7, 15_000]] = np.nan
    compiled = sg.to_static(lambda x: smooth(np.zeros(len(x)), x), backend="native")
    assert has_threads(scheduled(compiled, x))
    assert given_by(compiled, x) == given_by(smooth, np.zeros(8), x) * 2
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        sg.to_static(smooth, backend="native")(out, x)
    assert out[:7].all() and not out[7:].any()


def test_dynamic_mode_warns_at_the_line_that_runs():
    def root(x):
        return np.nanmean(x * np.nan), scipy.linalg.solve(x + np.diag([0, 1e-15]), x[0])

    for _ in range(10):
        assert given_by(root, sg.to_tensor(SINGULAR, stop_gradient=False)) == given_by(root, SINGULAR)


def test_a_file_warns_at_the_line_that_calls_it(tmp_path):
    sg.save(sg.to_static(filtered), tmp_path / "f.ssa", [SINGULAR])
    ((*warning, file, _),) = given_by(sg.load(tmp_path / "f.ssa"), SINGULAR)
    assert (*warning, file) == given_by(filtered, SINGULAR)[0][:3]


def test_the_text_reads_back():
    text = str(sg.to_static(filtered).program(SINGULAR))
    assert text.count("warn(") == 2
    assert str(parse(text, OPS)) == text


def test_a_silenced_call_leaves_other_threads_their_warnings():
    def call():
        thread = threading.Thread(target=warnings.warn, args=("theirs",))
        thread.start()
        thread.join()
        warnings.warn("ours", stacklevel=1)

    assert [message for _, message, *_ in given_by(quietly(call))] == ["theirs"]
