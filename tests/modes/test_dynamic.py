import copy
import gc
import pickle
import tracemalloc
import weakref

import numpy as np
import pytest

import ssagraph as paddle
from ssagraph.ops.pointwise import Cast


def leaf(data, dtype="float64"):
    return paddle.to_tensor(data, dtype, stop_gradient=False)


def test_repr_and_default_dtypes():
    assert repr(paddle.to_tensor([1.0, 2.0])) == (
        "Tensor(shape=[2], dtype=float32, place=Place(cpu), stop_gradient=True,\n       [1., 2.])"
    )
    whole = paddle.arange(3)
    made = [
        paddle.to_tensor(np.ones(2)),
        whole,
        whole / 2,
        whole * 0.5,
        paddle.ones([2]) * np.sqrt(2),
        paddle.to_tensor(1j),
    ]
    assert [x.dtype.name for x in made] == ["float64", "int64", "float32", "float32", "float32", "complex64"]
    assert (whole * paddle.ones([3])).dtype == paddle.float32


def test_gradients_accumulate_until_cleared():
    x = leaf([1.0, 2.0])
    assert x.grad is None
    (x * x).sum().backward()
    first = x.grad.numpy()
    (3 * x).backward()
    assert first.tolist() == [2, 4]
    assert x.grad.tolist() == [5, 7]
    x.clear_grad()
    assert x.grad.tolist() == [0, 0]
    x.clear_grad(set_to_zero=False)
    assert x.grad is None


def test_numpy_functions_are_on_the_tape():
    x = leaf([0.5, 1.5])
    y = np.sum(np.concatenate([np.sin(x), np.array([2.0, 3.0]) * x]))
    assert isinstance(y, paddle.Tensor)
    y.backward()
    np.testing.assert_allclose(x.grad, np.cos([0.5, 1.5]) + [2, 3])
    plain = np.zeros(2)
    with pytest.raises(TypeError, match="ndarray"):
        plain += x


def test_overwriting_what_the_backward_pass_needs():
    x = leaf([1.0, 2.0, 3.0])
    y = x.exp()
    z = y * y
    y[0] = 10
    view = y[1:]
    view *= x[1:]
    (z.sum() + y.sum()).backward()
    e = np.exp([1.0, 2.0, 3.0])
    np.testing.assert_allclose(y, [10, 2 * e[1], 3 * e[2]])
    np.testing.assert_allclose(x.grad, 2 * e * e + [0, 3 * e[1], 4 * e[2]])


def test_a_copy_does_not_see_later_writes():
    x = paddle.zeros([4])
    x[0] = 1
    kept, part = x.clone(), x[:2].clone()
    flat = x.reshape([2, 2]).clone()
    x[1] = 2
    x[2] = 3
    assert (kept.tolist(), part.tolist(), flat.tolist()) == ([1, 0, 0, 0], [1, 0], [[1, 0], [0, 0]])


def test_a_leaf_can_be_written_on_and_off_the_tape():
    x = leaf([1.0, 2.0])
    for _ in range(2):
        x[0] = leaf(10.0)
        (x * x).sum().backward()
        assert x.grad.tolist() == [0, 4]
        x.clear_grad()
    with paddle.no_grad():
        x -= 1
    (x * x).sum().backward()
    assert x.is_leaf
    assert x.grad.tolist() == [18, 2]


def test_detach_shares_memory_and_stops_gradients():
    x = leaf([1.0, 2.0])
    x.detach()[0] = 3
    (x.detach() * x).sum().backward()
    assert x.grad.tolist() == x.tolist() == [3, 2]


def test_second_backward_needs_retain_graph():
    x = leaf(2.0)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    assert float(x.grad) == 8
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()


@pytest.mark.parametrize("shape", [[-1], [2, -1]])
def test_element_writes_allocate_nothing_of_the_arrays_size(shape):
    x = leaf(np.full(1_000_000, 0.5))
    y = x.reshape(shape) * 1.5
    flat = y.reshape([-1])
    flat[0] = 1.0
    tracemalloc.start()
    try:
        for i in range(1, 50):
            flat[i] = paddle.sin(flat[i - 1]) * flat[i]
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_backward_through_element_writes_copies_the_adjoint_a_fixed_number_of_times(monkeypatch):
    def copies(steps):
        y = leaf(np.full(1000, 0.5)) * 1.5
        for i in range(1, steps):
            y[i] = paddle.sin(y[i - 1]) * y[i]
        loss, made = y.sum(), []
        with monkeypatch.context() as patch:
            for name in ("array", "zeros"):
                original = getattr(np, name)
                patch.setattr(np, name, lambda *a, f=original, **k: made.append(r := f(*a, **k)) or r)
            loss.backward()
        return sum(array.size == 1000 for array in made)

    assert 0 < copies(5) == copies(50)


def test_long_tape_is_freed_after_backward():
    x = leaf([1.0])
    y = x + 1
    early = weakref.ref(y.handle.cell.read().data)
    for _ in range(100_000):
        y = y + x
    gc.disable()
    try:
        y.backward()
        assert early() is None
    finally:
        gc.enable()
    assert x.grad.tolist() == [100_001]


def test_copies_and_pickles_are_independent():
    layer = paddle.nn.Linear(2, 2)
    for twin in (copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        twin.bias.set_value([1.0, 1.0])
        assert np.array_equal(twin.weight, layer.weight)
        assert [p.stop_gradient for p in twin.parameters()] == [False, False]
    assert layer.bias.tolist() == [0, 0]


X = np.array([[0.5, -1.5, 2.0], [1.0, 3.0, -2.5]])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: x.sum(axis=[0], keepdim=True), X.sum(0, keepdims=True)),
        (lambda x: paddle.std(x, 1), X.std(1, ddof=1)),
        (lambda x: x.logsumexp(1), np.log(np.exp(X).sum(1))),
        (lambda x: x.sigmoid(), 1 / (1 + np.exp(-X))),
        (lambda x: paddle.norm(x, 1), np.abs(X).sum()),
        (lambda x: x.clip(-1, 1), X.clip(-1, 1)),
        (lambda x: x.argmax(1), X.argmax(1)),
        (lambda x: paddle.matmul(x, x, transpose_y=True), X @ X.T),
        (lambda x: paddle.dot(x, x), (X * X).sum(1)),
        (lambda x: x.reshape([0, -1, 1]).squeeze([1, 2]), X),
        (lambda x: x.unsqueeze([0, 2]).flatten(1), X.reshape(1, 6)),
        (lambda x: x[0].expand([2, -1]), X[[0, 0]]),
        (lambda x: paddle.concat(paddle.split(x, [1, -1, 1], axis=1)[::-1], 1), X[:, ::-1]),
        (lambda x: paddle.gather(x, paddle.to_tensor([2, 0]), 1), X[:, [2, 0]]),
        (lambda x: paddle.where(x > 0, x, 0.0), np.maximum(X, 0)),
        (lambda x: x[x > 0], X[X > 0]),
        (lambda x: paddle.complex(x, 2 * x).conj().imag(), -2 * X),
        (lambda x: paddle.index_put(x, [paddle.to_tensor([1, 1])], x[0], True), X + [[0], [2]] * X[0]),
    ],
)
def test_functions_in_all_three_modes(function, expected):
    np.testing.assert_allclose(function(paddle.to_tensor(X)), expected)
    np.testing.assert_allclose(
        paddle.to_static(function, backend="interpreter")(paddle.to_tensor(X)), expected
    )
    paddle.enable_static()
    with paddle.static.program_guard(paddle.static.Program()):
        result = function(paddle.static.data("x", [None, 3], "float64"))
        (fetched,) = paddle.static.Executor(backend="interpreter").run(feed={"x": X}, fetch_list=[result])
    np.testing.assert_allclose(fetched, expected)


@pytest.fixture
def casts(monkeypatch):
    """The arrays that are cast to a complex dtype."""
    seen, run = [], Cast.run

    def counting(self, x, *, to):
        if np.ndim(x) and to.dtype.kind == "c":
            seen.append(x)
        return run(self, x, to=to)

    monkeypatch.setattr(Cast, "run", counting)
    return seen


def test_real_matrix_is_cast_once_in_a_training_run(casts, complex_training):
    model, inputs = complex_training.Model(10), complex_training.inputs(10)
    losses = complex_training.train(model, *inputs, steps=1000)
    assert losses[-1] < losses[0]
    assert sum(np.array_equal(x, inputs[0].numpy()) for x in casts) == 1
    assert inputs[0].grad.dtype == paddle.float32


def step(a):
    a.sum().backward()
    paddle.optimizer.SGD(0.5, [a]).step()


def load(a):
    layer = paddle.nn.Layer()
    layer.a = a
    layer.set_state_dict({"a": np.full((2, 2), 7.0)})


@pytest.mark.parametrize(
    "write",
    [
        lambda a: a.__setitem__((0, 0), 5.0),
        lambda a: a.T[1].__setitem__(0, 5.0),
        lambda a: a.__imul__(2),
        lambda a: a.detach().add_(1),
        paddle.to_static(lambda a: a[0].zero_(), backend="interpreter"),
        step,
        load,
    ],
)
def test_any_write_drops_the_promoted_copy(write):
    a, identity = paddle.create_parameter([2, 2], "float32"), paddle.eye(2, dtype="complex64")
    before = (a @ identity).numpy()
    write(a)
    assert not np.array_equal(a, before)
    np.testing.assert_array_equal(a @ identity, a)


def test_nothing_handed_over_makes_the_promoted_copy_stale():
    source = np.ones((2, 2), np.float32)
    a, identity = paddle.to_tensor(source), paddle.eye(2, dtype="complex64")
    a @ identity
    source[:] = a.numpy()[:] = np.asarray(a)[:] = 5
    a.astype("complex64")[:] = 5
    assert (a @ identity).tolist() == a.tolist() == [[1, 1], [1, 1]]


def test_promoted_copy_dies_with_its_tensor():
    a = paddle.ones([2, 2])
    a @ paddle.eye(2, dtype="complex64")
    (promoted,) = map(weakref.ref, a.handle.cell.read().casts.values())
    del a
    assert promoted() is None
