"""Which tensors a gradient reaches, after writes, views, `detach` and compiled calls."""

import tracemalloc

import numpy as np
import pytest

import ssagraph as paddle


def leaf(data):
    return paddle.to_tensor(data, "float64", stop_gradient=False)


def compiled(function):
    return paddle.to_static(function, backend="interpreter")


in_both_modes = pytest.mark.parametrize("prepare", [lambda f: f, compiled], ids=["dynamic", "to_static"])


def double_first(w):
    w[0] *= 2


@pytest.mark.parametrize(
    "write",
    [
        lambda w: w.__setitem__(slice(None), 1.0),
        lambda w: w.__setitem__(0, 5.0),
        lambda w: w.zero_(),
        lambda w: w.__imul__(2),
        double_first,
        lambda w: np.multiply(w, 2, out=w),
        lambda w: np.copyto(w, 3.0),
        lambda w: w.index_put_([paddle.to_tensor([1])], 4.0),
        compiled(lambda w: w.zero_()),
    ],
)
def test_a_parameter_stays_a_leaf_when_constants_are_written(write):
    w = paddle.create_parameter([2], "float64", default_initializer=paddle.nn.initializer.Assign([1.0, 2.0]))
    write(w)
    assert w.is_leaf
    assert w.tolist() != [1, 2]
    (w * 3).sum().backward()
    assert w.grad.tolist() == [3, 3]


@in_both_modes
def test_an_overwritten_element_of_a_leaf_gets_no_gradient(prepare):
    def function(x):
        x[0] = 10
        x[1:] *= 2
        return (x * x).sum()

    x = leaf([1.0, 2.0])
    prepare(function)(x).backward()
    assert (x.tolist(), x.grad.tolist()) == ([10, 4], [0, 16])


@in_both_modes
def test_a_detached_tensor_gets_a_history_of_its_own(prepare):
    def function(w):
        h = (w * 3).detach()
        h += w * 2
        y = (w * 7).detach()
        y[0:1] = w[1:] * 10
        return h.sum() + y.sum()

    w = leaf([1.0, 2.0])
    prepare(function)(w).backward()
    assert w.grad.tolist() == [2, 12]


def test_a_detached_tensor_with_a_history_still_shares_memory():
    base, v = paddle.zeros([1_000_000], "float64"), leaf(2.0)
    y = base.detach()
    y[0] = v
    tracemalloc.start()
    try:
        for i in range(1, 4):
            y[i] = y[i - 1] + v
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
    base[4] = 1
    y.sum().backward()
    assert base[:5].tolist() == y[:5].tolist() == [2, 4, 6, 8, 1]
    assert (float(v.grad), base.stop_gradient) == (10, True)


def test_views_made_under_no_grad_are_off_the_tape():
    y = leaf([1.0, 2.0]) * 2
    with paddle.no_grad():
        views = [y.reshape([-1]), y[:1], *[y.real() for _ in range(20)]]
        views[1][0] = 9
    assert all(view.stop_gradient for view in views)
    assert (y.tolist(), y.stop_gradient) == ([9, 4], False)


def test_a_write_under_no_grad_leaves_the_history_as_it_was():
    x, other = leaf([1.0, 2.0]), leaf(5.0)
    y = x * 3
    with paddle.no_grad():
        y += 1
        y[0] = other
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist(), other.grad) == ([5, 7], [3, 3], None)


def test_stop_gradient_of_a_view_is_its_own():
    w = leaf([1.0, 2.0])
    for view in (w.reshape(w.shape), w[:], compiled(lambda x: x[:])(w)):
        view.stop_gradient = True
        assert (view.stop_gradient, w.stop_gradient) == (True, False)
    data = paddle.ones([4])
    for _ in range(2):
        batch = data[0:2]
        batch.stop_gradient = False
        (batch * 3).sum().backward()
        assert batch.grad.tolist() == [3, 3]
    assert data.stop_gradient


def test_a_compiled_result_reaches_only_the_inputs_behind_it(backend):
    a, b, unused = leaf(1.0), leaf(2.0), leaf(3.0)
    p, q = paddle.to_static(lambda a, b, _: (a * a, b.exp()), backend=backend)(a, b, unused)
    p.backward()
    assert (float(a.grad), b.grad) == (2, None)
    q.backward()
    compiled(lambda a, _: a * 3)(a, unused).backward()
    assert (float(a.grad), float(b.grad), unused.grad) == (5, pytest.approx(np.exp(2)), None)
    with pytest.raises(RuntimeError, match="freed"):
        p.backward()


def test_no_grad_in_a_compiled_function_points_to_detach():
    def function(x):
        with paddle.no_grad():
            return x * 2

    with pytest.raises(paddle.CompileError, match="detach"):
        compiled(function)(leaf(1.0))


def test_detached_tensors_leave_a_compiled_function():
    layer = paddle.nn.Layer()

    def function(x):
        h = x * 2
        layer.h = h.detach()
        return h.detach(), h, x.detach()

    x = leaf([1.0])
    frozen, h, same = compiled(function)(x)
    h.backward()
    frozen[0], same[0] = 7, 8
    assert [y.stop_gradient for y in (frozen, h, same, layer.h)] == [True, False, True, True]
    assert [float(y) for y in (x.grad, h, layer.h, x)] == [2, 7, 7, 8]


def test_stop_gradient_in_a_compiled_function_points_to_detach():
    def function(x):
        x.stop_gradient = True

    with pytest.raises(paddle.CompileError, match="detach"):
        compiled(function)(leaf(1.0))


def test_grad_can_be_assigned():
    w = leaf([1.0, 2.0])
    w.sum().backward()
    w.grad *= 0.5
    w.sum().backward()
    assert w.grad.tolist() == [1.5, 1.5]
    w.grad = None
    assert w.grad is None
    w[1:].grad = [4.0]
    assert w.grad.tolist() == [0, 4]
    with pytest.raises(ValueError, match="shape"):
        w.grad = paddle.ones([3])


@in_both_modes
def test_a_numpy_scalar_on_the_left_widens_nothing(prepare):
    results = prepare(lambda x, s: (np.sqrt(2) * x, s - x, np.add(s, x)))(paddle.ones([2]), np.float64(3))
    assert [y.dtype for y in results] == [paddle.float32] * 3


@in_both_modes
def test_converting_to_an_ndarray_leaves_the_tape(prepare):
    x = leaf([3.0])
    prepare(lambda x: x * np.array(x) + x * np.asarray([x])[0])(x).backward()
    assert x.grad.tolist() == [6]


def test_grad_of_tensors_leaves_the_leaves_alone():
    x, w, unused = leaf([1.0, 2.0]), leaf(3.0), leaf(0.0)
    y = x * x * w
    by_x, nothing = paddle.grad(y, [x, unused], paddle.to_tensor([1.0, 10.0]), True, allow_unused=True)
    assert (by_x.tolist(), nothing, x.grad, w.grad) == ([6, 120], None, None, None)
    assert paddle.grad(y.sum(), y)[0].tolist() == [1, 1]
    assert float(paddle.grad(outputs=[y, w], inputs=w)[0]) == 6
    with pytest.raises(ValueError, match="allow_unused"):
        paddle.grad(x * 2, unused)
