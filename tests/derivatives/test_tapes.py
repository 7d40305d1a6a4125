"""What a gradient tapes, how its tapes are laid out, and what happens if they do not fit."""

import functools
import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ssagraph as sg
from ssagraph.ir import type_of
from ssagraph.ops.planning import empty
from ssagraph.ops.slicing import append
from ssagraph.support import memory
from ssagraph.transforms.autodiff import checkpoints
from ssagraph.transforms.autodiff.activity import is_inexact

X = np.linspace(0.5, 1.5, 40)


@pytest.fixture(autouse=True)
def taped(monkeypatch):
    """The bytes of each block that the interpreter tapes. What is left unwritten is NaN."""
    counts, run = [], append.run_in_place

    def reserve(shape, *, like):
        block = np.full(shape, np.nan if like.dtype.kind in "fc" else 1, like.dtype)
        counts.append(block.nbytes)
        return block

    def extend(tape, value, size):
        counts.append(np.asarray(value).nbytes)
        return run(tape, value, size)

    monkeypatch.setattr(empty, "run", reserve)
    monkeypatch.setattr(append, "run_in_place", extend)
    return counts


def with_open_size(function):
    return sg.to_static(function, input_spec=[sg.InputSpec([None], float)])


def layout(function, *args):
    """The type of each indexed block, and with a plus that of each thing that is appended."""
    operations = list(sg.grad(function).program(*args).body.walk())
    blocks = [str(op.result.type) for op in operations if op.kind.name == "tape"]
    return blocks + [f"+{type_of(op.value)}" for op in operations if op.kind is append]


def assert_agrees_with_forward_mode(function, x):
    direction = np.cos(np.arange(x.size)).reshape(x.shape)
    assert_allclose((sg.grad(function)(x) * direction).sum(), sg.jvp(function, (x,), (direction,))[1], 1e-9)


def rectangle(x):
    s = x[0]
    for i in range(30):
        for _ in range(20):
            s = s * (1 - s) * x[i]
    return s


def rows(x):
    for _ in range(30):
        x = np.sin(x)
    return x.sum()


def triangle(x):
    s = x[0]
    for i in range(30):
        for j in range(i):
            s = s * (1 - s) * x[j] + 0.1
    return s


def band(x):
    s = x[0]
    for i in range(len(x)):
        for j in range(max(i - 10, 0), min(i + 10, len(x))):
            s = s * (1 - s) * x[j] + 0.1
    return s


def inside_a_while(x):
    s = x[0]
    while s < 5:
        for j in range(20):
            s = s + 0.01 * s * x[j]
    return s


def ragged(x):
    s = x[0]
    for i in range(30):
        for _ in range(int(20 * x[i]) - 15):
            s = s * (1 - s) * x[i] + 0.1
    return s


def scalar_under_a_branch(x):
    y = x.copy()
    for i in range(30):
        if x[i] > 1:
            y[0] = y[0] * y[0] * 0.5 + x[i]
    return y[0]


def array_under_a_branch(x):
    y = x.copy()
    for i in range(30):
        if i % 7 == 0:
            y = y * y * 0.5
    return y.sum()


def loop_under_a_branch(x):
    s = x[0]
    if s > 0:
        for i in range(30):
            s = s * (1 - s) * x[i]
    return s * s


def pairs(x):
    points, total = x[:39].reshape(13, 3), 0.0
    for i in range(13):
        for j in range(i):
            square = np.float64(0)
            for k in range(3):
                square += (points[i, k] - points[j, k]) ** 2
            total += np.exp(-np.sqrt(max(square, 0.1))) / square
    return total


def pairs_with_scratch(x):
    points, offset, total = x[:39].reshape(13, 3), np.empty(3), 0.0
    for i in range(13):
        for j in range(i):
            for k in range(3):
                offset[k] = points[i, k]
                offset[k] -= points[j, k]
            total += 1 / (offset[0] ** 2 + offset[1] ** 2 + offset[2] ** 2)
    return total


def scratch_that_remembers(x):
    last, total = np.ones(3), 0.0
    for i in range(30):
        last[0] = x[i]
        last[1] = last[2] * x[i]
        last[2] = last[0]
        total += last[1]
    return total


def recurrence_into_an_array(x):
    y = x.copy()
    for i in range(1, len(x)):
        y[i] = y[i] * y[i - 1]
    return y.sum()


def stacked_stages(x):
    state = x.reshape(2, 20)
    for _ in range(30):
        middle = state + 0.1 * np.stack([state[1] * state[0], -state[0]])
        state = state + 0.1 * np.stack([middle[1] * middle[0], -middle[0]])
    return state.sum()


LAYOUTS = {
    rectangle: ["f64[30,20]"],
    rows: ["f64[30,40]"],
    triangle: ["f64[30,29]"],
    band: ["f64[40,20]"],
    inside_a_while: ["f64[20]", "+f64[20]"],
    ragged: ["f64[?]", "+f64[?]"],
    scalar_under_a_branch: ["f64[30]"],
    array_under_a_branch: ["+f64[40]"],
    loop_under_a_branch: ["f64[30]"],
    pairs: [],
    pairs_with_scratch: [],
    scratch_that_remembers: ["f64[30]"],
    recurrence_into_an_array: [],
    stacked_stages: ["f64[30,2,20]"],
}


@pytest.mark.parametrize("function", LAYOUTS)
def test_layout(function):
    assert layout(function, X) == LAYOUTS[function]
    assert_agrees_with_forward_mode(function, X)


@pytest.mark.parametrize("function", [triangle, ragged, scalar_under_a_branch, loop_under_a_branch])
def test_what_is_left_unwritten_reaches_no_result(function):
    gradient, direction = sg.grad(function), np.cos(np.arange(40.0))
    expected = (gradient(X + 1e-7 * direction) - gradient(X - 1e-7 * direction)) / 2e-7
    assert_allclose(sg.jvp(gradient, (X,), (direction,))[1], expected, rtol=1e-4, atol=1e-6)
    assert_allclose(sg.grad(lambda x: gradient(x) @ direction)(X), expected, rtol=1e-4, atol=1e-6)
    assert_allclose(sg.debug_nans(gradient)(X), gradient(X))
    assert_allclose(sg.vmap(gradient)(np.stack([X, -X]))[1], gradient(-X))
    assert_allclose(sg.vjp(function, X)[1](1.0)[0], gradient(X))


def likelihood(x):
    total, penalty = x[0], np.float64(1)
    for i in range(len(x)):
        if x[i] > 1:
            total -= np.log(x[i])
        penalty = x[i] ** 2 + penalty
    return (2 * total + penalty) / len(x)


def capped(x):
    total = np.float64(0)
    for i in range(len(x)):
        more = total + x[i] ** 2
        if x[i] > 1:
            total = more
    return total


def root_of_total(x):
    return np.sqrt(pairs(x))


@pytest.mark.parametrize(
    ("function", "loops"), [(pairs, 1), (likelihood, 1), (capped, 2), (root_of_total, 2)]
)
def test_a_sum_of_terms_and_its_gradient_take_one_loop(function, loops):
    both = sg.value_and_grad(function)
    assert_allclose(np.hstack(both(X)), np.hstack([function(X), sg.grad(function)(X)]), rtol=1e-13)
    loops_of_floats = [
        op
        for op in both.program(X).body.operations
        if op.kind.name == "for" and any(map(is_inexact, op.results))
    ]
    assert len(loops_of_floats) == loops


def shift(x):
    y = x.copy()
    for i in range(len(x)):
        y[i] = x[i] ** 2 + y[i] + 1
    return (y * x).sum()


def fill(x):
    y = np.zeros((20, 2))
    for i in range(20):
        y[i] = np.stack([x[i] ** 2, x[i] * x[i + 1]])
    return (y * y).sum()


def overlap(x):
    y = np.zeros(21)
    for i in range(20):
        y[i : i + 2] = x[i] ** 2
    return (y * y).sum()


@pytest.mark.parametrize(("function", "clears"), [(shift, False), (fill, False), (overlap, True)])
def test_an_adjoint_is_cleared_only_where_that_matters(function, clears):
    _, backward = (op for op in sg.grad(function).program(X).body.operations if op.regions)
    assert any(operation.kind.name == "set_slice" for operation in backward.body.walk()) == clears
    assert_agrees_with_forward_mode(function, X)


def test_a_tape_from_a_file_is_filled(tmp_path, taped):
    sg.save(sg.grad(triangle), tmp_path / "gradient.ssa", [X])
    loaded = sg.load(tmp_path / "gradient.ssa")(X)
    assert not taped
    assert_allclose(loaded, sg.grad(triangle)(X))


def counted(x, count):
    s = x[0]
    for i in range(count):
        for _ in range(count):
            s = s * (1 - s) * x[i + 39]
        s = s * x[i + 40]
    return s


def left_early(x, count):
    s = x[0]
    for i in range(count):
        s = s * s * x[i]
    return s


def test_counts_that_are_negative_or_never_reached(backend):
    assert sg.grad(counted)(X, np.int64(-3)).tolist() == [1] + [0] * 39
    gradient = sg.grad(left_early)
    for count in (np.int64(10**12), np.int64(2**61 + 1)):
        with pytest.raises(IndexError):
            gradient(X, count)


def blocks(x):
    y = x.copy()
    for i in range(4, len(x) - 3, 4):
        y[i : i + 4] *= np.sin(y[i - 4 : i])
    return y.sum()


def windows_of_any_width(x):
    y, width = x.copy(), int(4 * x[0])
    for i in range(width, len(x) - width):
        y[i : i + width] *= np.sin(y[i - width : i])
    return y.sum()


def short_inner_loops(x):
    y, width = x.copy(), int(4 * x[0])
    for i in range(width, len(x)):
        for j in range(i - width, i):
            y[j] *= np.sin(y[i])
    return y.sum()


def shooting(x):
    y = np.ones(len(x))
    for i in range(2, len(x)):
        y[i] = (2 - 1e-6 * x[i]) * y[i - 1] - y[i - 2]
        if abs(y[i]) > 1e10:
            y /= y[i]
    return y[-1]


def rescaled_convolution(x):
    y = np.ones(len(x))
    for i in range(1, len(x)):
        y[i] = y[:i] @ x[:i]
        if y[i] > 1e80:
            y[0] = y[1] * y[2]
            y = y * 1e-80
    return y[-1]


@pytest.mark.parametrize("front", [sg.to_static, with_open_size])
@pytest.mark.parametrize(
    "function", [blocks, windows_of_any_width, short_inner_loops, shooting, rescaled_convolution]
)
def test_a_tape_grows_no_faster_than_the_array(function, front, taped):
    x = np.linspace(0.5, 1.5, 1200)
    assert_agrees_with_forward_mode(front(function), x)
    assert sum(taped) <= 12 * x.nbytes


def lu(a):
    for k in range(len(a) - 1):
        for i in range(k + 1, len(a)):
            a[i, k] /= a[k, k]
            for j in range(k + 1, len(a)):
                a[i, j] -= a[i, k] * a[k, j]
    return (a * a).sum()


def test_lu_in_element_loops_keeps_a_quadratic_tape(taped):
    a = np.random.default_rng(0).random((20, 20)) + 20 * np.eye(20)
    assert_agrees_with_forward_mode(lu, a)
    assert sum(taped) <= a.nbytes


def random_nest(rng):
    """Two loops that read and write one array, and perhaps replace it or read an older version."""

    def element(name, *counters):
        subscripts = [f"{rng.choice([*counters, '0'])} + {rng.integers(3)}" for _ in range(2)]
        return f"{name}[{', '.join(subscripts)}]"

    def statement(*counters):
        first, second = (element(rng.choice(["a", "a", "a", "old"]), *counters) for _ in range(2))
        write = f"{element('a', *counters)} {rng.choice(['=', '+='])} np.sin({first} * {second} + x[0, 0])"
        condition = f"if {element('a', *counters)} > 0.6: "
        others = [condition + write, condition + "a = a * a[0, 0]", "old = a.copy()", "a = np.cos(a)", "pass"]
        return rng.choice([write, *others], p=[0.55, 0.1, 0.05, 0.05, 0.03, 0.22])

    return f"""
import numpy as np
def f(x):
    a, old = {rng.choice(["x * 1", "np.full(x.shape, 0.7)"])}, x * 1
    for i in range({rng.choice(["4", "3, -1, -1"])}):
        {statement("i")}
        for j in range({rng.choice(["4", "i", "i + 1, 4", "i + 3, 5"])}):
            {statement("i", "j")}
            {statement("i", "j")}
        {statement("i")}
    return np.sin(a).sum()
"""


@pytest.mark.parametrize("seed", range(12))
def test_reads_between_writes(seed, tmp_path):
    rng = np.random.default_rng(seed)
    (tmp_path / "nest.py").write_text(random_nest(rng))
    assert_agrees_with_forward_mode(runpy.run_path(str(tmp_path / "nest.py"))["f"], rng.random((7, 7)))


def relax(u, steps):
    for step in range(steps):
        u = u + 0.001 * np.sin(u)
        if step == 1:
            print("under way")
    return u.sum()


def relax_until(u, end, verbose=False):
    time = 0.0
    while time < end:
        u, time = u + 0.001 * np.sin(u), time + 1
        if verbose and time % 80 == 0:
            print(f"at {time:.0f}")
    return u.sum()


@pytest.mark.parametrize(
    ("function", "length", "printed"),
    [
        (relax, 200, "under way\n"),
        (relax, np.int64(200), "under way\n"),
        (relax_until, 200.0, ""),
        (functools.partial(relax_until, verbose=True), 200.0, "at 80\nat 160\n"),
    ],
    ids=["constant", "counted", "while", "printing"],
)
def test_tapes_that_do_not_fit_give_way_to_checkpoints(function, length, printed, taped, monkeypatch, capsys):
    expected = sg.grad(function)(X, length)
    capsys.readouterr()
    taped.clear()
    monkeypatch.setattr(checkpoints, "available_memory", lambda: 100 * X.nbytes)
    gradient = sg.grad(function)
    for _ in range(3):
        assert_allclose(gradient(X, length), expected)
        assert capsys.readouterr().out == printed
    assert max(taped) <= 50 * X.nbytes
    assert printed or len(gradient._programs.specialisations) == 2


def test_no_change_is_made_twice(monkeypatch):
    starts = []

    def announced(u, end):
        starts.append(end)
        return relax_until(u, end)

    @sg.to_static
    def doubling(u, end):
        u *= 2
        return sg.grad(relax_until)(u, end)

    monkeypatch.setattr(checkpoints, "available_memory", lambda: 100 * X.nbytes)
    sg.grad(announced)(X, 200.0)
    assert starts == [200.0]
    u = X.copy()
    with pytest.raises(MemoryError, match="memory_limit"):
        doubling(u, 200.0)
    assert (u == 2 * X).all()


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/jobs/mine", "jobs/memory.max"), ("4:memory:/mine", "memory/memory.limit_in_bytes")],
)
def test_the_limit_of_a_control_group(line, file, monkeypatch):
    texts = {"/proc/self/cgroup": f"2:cpu:/\n{line}", f"/sys/fs/cgroup/{file}": str(1 << 20)}
    monkeypatch.setattr(memory, "_read", lambda path: texts.get(path.as_posix(), ""))
    assert list(memory._group_limits()) == [1 << 20]


@pytest.mark.parametrize("extreme", [np.minimum, np.maximum, np.fmin, np.fmax])
def test_an_extreme_tapes_which_operands_it_took(extreme):
    def relax(x):
        for _ in range(5):
            x = extreme(x, x[::-1] + 1)
        return (x * X).sum()

    with_ties = np.arange(40.0) % 3
    assert layout(relax, with_ties) == ["bool[5,40]"] * 2
    assert_agrees_with_forward_mode(relax, with_ties)

    def against_fixed(x):
        for _ in range(5):
            x = extreme(x, X)
        return x.sum()

    with_ties[3] = np.nan
    assert_allclose(sg.grad(against_fixed)(with_ties), sg.grad(lambda x: extreme(x, X).sum())(with_ties))
