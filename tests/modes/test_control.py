"""`static.nn.cond` and `static.nn.while_loop`, and the functions that count in them."""

import numpy as np
import pytest

import ssagraph as paddle
from ssagraph import static

from .comparing import in_all_modes


def power(x, n):
    def body(i, state):
        paddle.increment(i)
        return i, {"y": static.nn.cond(i % 2 == 0, lambda: state["y"] * x, lambda: state["y"] + x)}

    start = paddle.tensor.fill_constant([1], "int64", 0)
    return static.nn.while_loop(lambda i, _: i < n, body, [start, {"y": x}])[1]["y"]


def test_a_loop_with_a_branch(backend):
    y, gradient, *_ = in_all_modes(power, [3.0], [4], backend=backend)
    assert (y.tolist(), gradient.tolist()) == ([63], [60])


def test_a_loop_may_not_run():
    assert in_all_modes(power, [3.0], [0])[0].tolist() == [3]


def test_loops_nest_and_change_sizes():
    def grown(x):
        def body(y, count):
            (z,) = static.nn.while_loop(lambda z: z.sum() < 20, lambda z: z * 2, (y,))
            return [paddle.concat([z, x]), count + 1]

        return static.nn.while_loop(lambda _, count: count < 2, body, [x, 0])[0]

    assert in_all_modes(grown, [3.0])[0].tolist() == [24, 3, 3]


@pytest.mark.parametrize("i", [1, 5])
def test_only_the_chosen_branch_runs(i):
    def guarded(x, i):
        assert static.nn.cond(i < 2) is None
        return paddle.add_n(static.nn.cond(i < 2, lambda: (x[i], x[0]), lambda: (x.sum(), x[1] * 2)))

    in_all_modes(guarded, [1.0, 2.0], i)


def test_a_parameter_in_a_loop_is_trained_and_saved(main, tmp_path):
    w = static.create_parameter([1], "float64", default_initializer=paddle.nn.initializer.Constant(2))
    x = static.data("x", [1], "float64")

    def body(y):
        frozen = w * 1
        frozen.stop_gradient = True
        return y * w + frozen

    (y,) = static.nn.while_loop(lambda y: y < 10, body, [x])
    paddle.optimizer.SGD(0.1).minimize(y.sum())
    paddle.save(main, tmp_path / "program")
    for program in (paddle.load(tmp_path / "program"), main):
        run = static.Executor(backend="interpreter").run(program, {"x": [1.0]}, [y.name, w.name])
        np.testing.assert_allclose(run, [[10], [2 - 0.1 * 6]])


def test_increment_changes_what_a_variable_means(main):
    x = static.data("x", [1], "float64")
    before, twin = x * 2, main.clone()
    paddle.increment(paddle.increment(x), 2)
    run = static.Executor(backend="interpreter").run
    assert np.ravel(run(main, {"x": [1.0]}, [before, x, "x", x * 2])).tolist() == [2, 4, 4, 8]
    assert np.ravel(run(twin, {"x": [1.0]}, [x, "x"])).tolist() == [1, 1]


def test_mistakes_in_a_program(main):
    x, kept = static.data("x", [1]), []
    with pytest.raises(ValueError, match="dtypes"):
        static.nn.while_loop(lambda y: y < 1, lambda y: y.astype("int32"), [x])
    with pytest.raises(ValueError, match="2 values"):
        static.nn.while_loop(lambda y, z: y < 1, lambda y, z: y, [x, x])
    with pytest.raises(RuntimeError, match="loop_vars"):
        static.nn.while_loop(lambda y: y < 1, lambda y: paddle.increment(x), [x])
    with pytest.raises(RuntimeError, match="random"):
        static.nn.while_loop(lambda y: y < 1, lambda y: y + paddle.rand([1]), [x])
    with pytest.raises(ValueError, match="structure"):
        static.nn.cond(x > 0, lambda: x)
    static.nn.cond(x > 0, lambda: kept.append(x * 2))
    with pytest.raises(ValueError, match="return it"):
        kept[0] + 1
    assert static.Executor(backend="interpreter").run(main, {"x": [1.0]}, [x + 1]) == [2]
