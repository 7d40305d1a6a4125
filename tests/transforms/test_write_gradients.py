"""Gradients through writes, and the shapes and dtypes that `index_put_grad` gives."""

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.ops.gathering import index_put_grad


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_the_backward_pass_sees_the_overwritten_value(backend):
    @sg.to_static(backend=backend)
    def loss(a, v):
        b = a * 2
        b[0, :, 2] = b[0, :, 2] * v
        return b.mean()

    a_grad, v_grad = sg.grad(loss, argnums=(0, 1))(np.full((2, 3, 4), 1.2), np.ones(1))
    assert a_grad.sum() == pytest.approx(2.0)
    assert v_grad == pytest.approx([0.3])


def put(x, value, index):
    x[index] = value
    return (x * x).sum()


def accumulate(x, value, index):
    np.add.at(x, index, value)
    return (x * x).sum()


ROWS, COLUMNS = np.array([4, 0, 4]), np.array([1, -1, 1])
# An index into an array of shape (5, 3, 2), and the shape of the value.
WRITES = {
    "one array": ((ROWS,), (3, 3, 2)),
    "two arrays": ((ROWS, COLUMNS), (3, 2)),
    "three arrays": ((ROWS, COLUMNS, np.array([0, 1, 0])), (3,)),
    "arrays that broadcast": ((ROWS[:, None], COLUMNS[:2]), (3, 2, 2)),
    "arrays around a slice": ((ROWS, slice(1, None), np.array([1])), (3, 2)),
    "value of lower rank": ((ROWS,), (2,)),
    "value with ones": ((ROWS,), (3, 1, 1)),
    "0-d value": ((ROWS, COLUMNS), ()),
    "mask of rows": ((np.arange(5) % 2 == 0,), (3, 2)),
    "mask of elements": ((np.arange(30).reshape(5, 3, 2) % 8 == 0,), (4,)),
    "mask and 0-d value": ((np.arange(15).reshape(5, 3) > 9,), ()),
    "nothing selected": ((ROWS[:0],), (3, 2)),
}


def central_differences(function, args, position):
    """Exact for a quadratic, whatever the step."""
    gradient = np.zeros(args[position].shape)
    for element in np.ndindex(gradient.shape):
        for step in (1, -1):
            moved = [args[0].copy(), args[1].copy()]
            moved[position][element] += step
            gradient[element] += function(*moved, args[2]) * step / 2
    return gradient.astype(args[position].dtype)


def check_gradients(function, write, argnums, backend, dtypes=("float64", "float32")):
    index, value_shape = WRITES[write]
    rng = np.random.default_rng(0)
    x, value = (rng.integers(-4, 5, shape).astype(d) for shape, d in zip([(5, 3, 2), value_shape], dtypes))
    args = x, value, index
    gradient = sg.grad(sg.to_static(function, backend=backend), argnums)
    for position, got in zip(argnums, gradient(*args), strict=True):
        np.testing.assert_array_equal(got, central_differences(function, args, position), strict=True)


@pytest.mark.parametrize("argnums", [(0, 1), (0,), (1,)])
@pytest.mark.parametrize("function", [put, accumulate])
@pytest.mark.parametrize("write", WRITES)
def test_each_gradient_is_like_its_argument(write, function, argnums):
    check_gradients(function, write, argnums, "interpreter")


@pytest.mark.parametrize("function", [put, accumulate])
@pytest.mark.parametrize("write", WRITES)
def test_native_gradients(write, function):
    check_gradients(function, write, (0, 1), "native", dtypes=("float32", "float64"))


def test_the_value_gradient_takes_its_type_from_the_value():
    args = np.ones((5, 3), np.float32), np.ones(3, np.float32), np.array([0, 4])
    program = sg.grad(put, (0, 1)).program(*args)
    (operation,) = [operation for operation in program.body.walk() if operation.kind is index_put_grad]
    assert [str(result.type) for result in operation.results] == ["f32[5,3]", "f32[3]"]
