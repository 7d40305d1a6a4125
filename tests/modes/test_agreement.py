"""Three modes, one answer."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

import ssagraph as paddle
from ssagraph import static


def assign(x, key, value):
    x[key] = value
    return x


def eagerly(function, arrays, prepare=lambda f: f):
    """The result, and the gradient of the loss for each input."""
    inputs = [paddle.to_tensor(array, stop_gradient=False) for array in arrays]
    result, loss = prepare(function)(assign, *inputs)
    loss.backward()
    return [result.numpy(), *(np.zeros(x.shape) if x.grad is None else x.grad.numpy() for x in inputs)]


def compiled(function, arrays, backend):
    return eagerly(function, arrays, lambda f: paddle.to_static(f, backend=backend))


def statically(function, arrays, backend):
    paddle.enable_static()
    try:
        with static.program_guard(static.Program(), static.Program()):
            inputs = [
                static.data(f"x{k}", [None, *array.shape[1:]], array.dtype) for k, array in enumerate(arrays)
            ]
            result, loss = function(static.setitem, *inputs)
            found = zip(inputs, static.gradients(loss, inputs), strict=True)
            fetches = [result, *(paddle.zeros_like(x) if g is None else g for x, g in found)]
            feed = {x.name: array for x, array in zip(inputs, arrays, strict=True)}
            return static.Executor(backend=backend).run(feed=feed, fetch_list=fetches)
    finally:
        paddle.disable_static()


ARRAYS = np.full((2, 3, 4), 1.2, np.float32), np.ones(1, np.float32)


def test_scaled_column(backend):
    def function(put, a, v):
        b = a * 2
        b = put(b, (0, slice(None), 2), b[0, :, 2] * v)
        return b, b.mean()

    for outcome in (
        eagerly(function, ARRAYS),
        compiled(function, ARRAYS, backend),
        statically(function, ARRAYS, backend),
    ):
        np.testing.assert_allclose([x.sum() for x in outcome], [57.6, 2.0, 0.3], rtol=1e-6)


def test_scaled_column_with_append_backward(main, backend):
    a, v = paddle.full((2, 3, 4), 1.2), paddle.ones((1,))
    a.stop_gradient = v.stop_gradient = False
    b = a * 2
    b = static.setitem(b, (0, slice(None), 2), b[0, :, 2] * v)
    static.append_backward(b.mean())
    outcome = static.Executor(backend=backend).run(fetch_list=[b, a.grad_name, v.grad_name])
    np.testing.assert_allclose([x.sum() for x in outcome], [57.6, 2.0, 0.3], rtol=1e-6)


def test_column_written_through_a_view(backend):
    def function(_, a, v):
        b = a * 2
        row = b[0]
        row[:, 2] = row[:, 2] * v * 3
        return b, b.mean()

    for outcome in eagerly(function, ARRAYS), compiled(function, ARRAYS, backend):
        np.testing.assert_allclose([x.sum() for x in outcome], [72, 2.5, 0.9], rtol=1e-6)


# Each takes a way to assign and three 3x3 matrices, and gives another. The last matrix is its own to write.
STEPS = [
    lambda put, a, b, c: a * b + c,
    lambda put, a, b, c: paddle.tanh(a @ b.T),
    lambda put, a, b, c: np.sin(a) - b.mean(axis=0),
    lambda put, a, b, c: paddle.where(a > b, a, c * 2),
    lambda put, a, b, c: ((a + 1j * b) @ c).real(),
    lambda put, a, b, c: paddle.concat([a[1:], b.max(axis=0, keepdim=True)]),
    lambda put, a, b, c: a.reshape([-1])[::-1].reshape([-1, 3]) / (2 + b * b),
    lambda put, a, b, c: a[[2, 0, 2]] + b.logsumexp(1),
    lambda put, a, b, c: put(c, (0, 1), c[2, 2] * a[1, 0]),
    lambda put, a, b, c: put(c, (slice(1, None), 2), c[:-1, 2] * b[0, 1:]),
    lambda put, a, b, c: put(put(c, 1, c[0].exp()), (slice(None), 0), c.sum() * 0 + a[2]),
    lambda put, a, b, c: put(c, [1, 0, 1], b),
    lambda put, a, b, c: put(c, a > 0, b[0, 0]),
    lambda put, a, b, c: paddle.index_put(c, [paddle.to_tensor([2, 2])], a[0], accumulate=True),
]
CHOICES = st.tuples(st.sampled_from(STEPS), *[st.integers(0, 50)] * 3)


@pytest.mark.parametrize(("backend", "examples"), [("interpreter", 40), ("native", 4)])
def test_random_programs(backend, examples):
    @seed(0)
    @settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(CHOICES, min_size=2, max_size=7), st.integers(0, 100))
    def check(steps, data_seed):
        def function(put, x, y):
            values = [x, y]
            for step, *picks in steps:
                a, b, c = [values[pick % len(values)] for pick in picks]
                values.append(step(put, a, b, c.clone()))
            return values[-1], sum([paddle.sin(value).sum() for value in values[2:]])

        arrays = list(np.random.default_rng(data_seed).normal(size=(2, 3, 3)))
        expected = eagerly(function, arrays)
        for outcome in compiled(function, arrays, backend), statically(function, arrays, backend):
            np.testing.assert_allclose(outcome, expected, rtol=1e-8, atol=1e-10)

    check()
