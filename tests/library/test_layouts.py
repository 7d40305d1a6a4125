"""The model of where NumPy puts a result's elements, on random transposes, strides and broadcasts."""

import numpy as np
import pytest

import ssagraph as sg

PAIRS = np.array([[0, 1], [1, 0], [1, 1]])
OPERATIONS = {
    "ufunc": lambda a, b, c, axis: a + b,
    "where": lambda a, b, c, axis: np.where(a > 0.5, b, c),
    "clip": lambda a, b, c, axis: np.clip(a, b, c),
    "copy": lambda a, b, c, axis: np.copy(a),
    "astype": lambda a, b, c, axis: a.astype(np.float32),
    "sort": lambda a, b, c, axis: np.sort(a, axis),
    "roll": lambda a, b, c, axis: np.roll(a, 1, axis),
    "fft": lambda a, b, c, axis: np.fft.fft(a, axis=axis),
    "sum": lambda a, b, c, axis: a.sum(axis),
    "masked sum": lambda a, b, c, axis: (a + b).sum(axis, where=b > 0.5),
    "max": lambda a, b, c, axis: a.max(axis, keepdims=True),
    "mean": lambda a, b, c, axis: a.mean(axis),
    "std": lambda a, b, c, axis: a.std(axis),
    "argmax": lambda a, b, c, axis: a.argmax(axis),
    "cumsum": lambda a, b, c, axis: a.cumsum(axis),
    "index vector": lambda a, b, c, axis: a[(slice(None),) * axis + ([0, -1, 0],)],
    "index table": lambda a, b, c, axis: a[(slice(None),) * axis + (-PAIRS,)],
    "indices apart": lambda a, b, c, axis: a[[0, -1], :, [-1, 0]],
    "index and new axis": lambda a, b, c, axis: a[::-1, None, [-1, 0], 0],
    "index of rank 0": lambda a, b, c, axis: a[:, np.array(0)],
    "mask": lambda a, b, c, axis: a[:, a[0, :, :, 0] > 0.2],
}


def random_view(rng, shape):
    """An array, and the function that makes a view of this shape from it."""
    order, steps = rng.permutation(len(shape)).tolist(), rng.choice([1, 1, -1, 2], len(shape)).tolist()
    own = [1 if rng.random() < 0.2 else size for size in shape]
    base = rng.random([own[axis] * abs(steps[axis]) for axis in order])
    back, key = np.argsort(order).tolist(), tuple(slice(None, None, step) for step in steps)
    return base, lambda x: np.broadcast_to(x.transpose(back)[key], shape)


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_a_result_is_laid_out_as_numpys(operation):
    rng = np.random.default_rng(0)
    for _ in range(40):
        shape, axis = tuple(rng.choice([1, 2, 3, 3], 4).tolist()), int(rng.integers(4))
        bases, views = zip(*[random_view(rng, shape) for _ in range(3)])

        def in_memory_order(*bases, views=views, axis=axis):
            return operation(*[view(x) for view, x in zip(views, bases)], axis).ravel("K")

        actual = sg.to_static(in_memory_order, backend="interpreter")(*bases)
        np.testing.assert_allclose(actual, in_memory_order(*bases), atol=1e-12)


def test_a_large_temporary_may_lend_its_order_to_the_result():
    def mixed(x):
        return (x.T * 2 + x).ravel("K")

    with pytest.raises(sg.CompileError, match="not known"):
        sg.to_static(mixed)(np.ones((200, 200)))


def test_a_run_time_step_does_not_reorder_the_axes():
    def stepped(x, step):
        return (x[:, :: step[0]] * 2).ravel("K")

    with pytest.raises(sg.CompileError, match="not known"):
        sg.to_static(stepped)(np.ones((3, 4)), np.array([2]))
