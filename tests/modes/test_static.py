import numpy as np
import pytest

import ssagraph as paddle
from ssagraph import static
from ssagraph.ir import parse, verify
from ssagraph.ops import OPS


def test_item_assignment_points_to_setitem(main):
    x = paddle.ones([3])
    with pytest.raises(RuntimeError, match=r"x = ssagraph\.static\.setitem\(x, i, v\)"):
        x[0] = 10
    y = static.setitem(x, 0, 10)
    z = x
    z += 1
    assert [a.tolist() for a in static.Executor().run(fetch_list=[x, y, z])] == [
        [1, 1, 1],
        [10, 1, 1],
        [2, 2, 2],
    ]


@pytest.mark.parametrize("positions", [[0, 4], [1, 3, 1]])
def test_index_put_gives_each_element_of_the_value_its_gradient(main, backend, positions):
    y, value = paddle.ones([5, 3, 4]), paddle.ones([4])
    value.stop_gradient = False
    static.append_backward(paddle.index_put(y, (paddle.to_tensor(positions),), value).sum())
    (gradient,) = static.Executor(backend=backend).run(fetch_list=[value.grad_name])
    assert gradient.tolist() == [6] * 4
    assert "index_put_grad" in str(main)


def test_text_is_the_ir(main):
    x = static.data("x", [None, 3])
    static.gradients((x * x).mean(), x)
    assert str(main).startswith("program main(%n: int, %x: f32[%n,3])")
    verify(parse(str(main), OPS))


def test_open_sizes_and_gradients_at_intermediate_variables(main, backend):
    x, unused = static.data("x", [None, 2], "float64"), static.data("unused", [None])
    doubled = x * 2
    same = doubled.clone()
    assert doubled.shape == [-1, 2]
    by_x, by_same, by_unused = static.gradients([(same * doubled).sum()], [x, same, unused])
    assert by_unused is None
    executor = static.Executor(backend=backend)
    for rows in (3, 1, 0):
        data = np.random.default_rng(rows).random((rows, 2))
        np.testing.assert_allclose(executor.run(main, {"x": data}, [by_x, by_same]), [8 * data, 2 * data])


def test_stop_gradient_cuts_the_path(main):
    x = paddle.to_tensor([3.0], stop_gradient=False)
    y = x * 2
    y.stop_gradient = True
    static.append_backward((x * y + x.detach()).sum())
    assert static.Executor().run(fetch_list=x.grad_name)[0].tolist() == [6]


@pytest.mark.parametrize(
    ("feed", "fetch", "message"),
    [
        ({}, None, "lacks 'x'"),
        ({"x": np.ones((2, 4))}, None, r"'x' has shape \[2, 4\], but must have shape \[None, 3\]"),
        ({"x": np.ones((2, 3), complex)}, None, "'x' has dtype complex128"),
        ({"x": np.ones((2, 3)), "y": 1}, None, "the feed has 'y'"),
        ({"x": np.ones((2, 3))}, "nothing", "cannot fetch 'nothing'"),
        ({"x": np.ones((2, 3))}, "x@GRAD", "append_backward"),
    ],
)
def test_bad_feeds_and_fetches_are_named(main, feed, fetch, message):
    total = static.data("x", [None, 3]).sum()
    with pytest.raises(ValueError, match=message):
        static.Executor().run(feed=feed, fetch_list=[fetch or total])


def test_run_time_errors_name_the_line(main, backend):
    picked = static.data("x", [None])[5]
    with pytest.raises(IndexError, match=r"picked = static\.data"):
        static.Executor(backend=backend).run(feed={"x": np.ones(3)}, fetch_list=[picked])


def test_variables_have_no_value_and_stay_in_their_program(main):
    x = static.data("x", [2])
    with pytest.raises(RuntimeError, match="Executor"):
        bool(x.sum() > 0)
    with static.program_guard(static.Program()), pytest.raises(ValueError, match="another Program"):
        x + 1
    paddle.disable_static()
    with pytest.raises(RuntimeError, match="static mode"):
        x + 1


def test_random_functions_draw_on_each_run(main):
    noise, executor = paddle.rand([3]) + 1, static.Executor(backend="interpreter")
    assert not np.array_equal(executor.run(fetch_list=[noise]), executor.run(fetch_list=[noise]))


@pytest.mark.parametrize("optimizer", [paddle.optimizer.SGD, paddle.optimizer.Adam])
def test_minimize_trains_as_dynamic_mode_does(backend, optimizer):
    data = np.random.default_rng(0).random((8, 3), np.float32)
    target = data @ np.float32([[1], [2], [3]])
    layer = paddle.nn.Linear(3, 1)
    eager, expected = optimizer(0.1, parameters=layer.parameters(), weight_decay=0.01), []
    for _ in range(20):
        loss = ((layer(paddle.to_tensor(data)) - target) ** 2).mean()
        loss.backward()
        eager.step()
        eager.clear_grad()
        expected.append(float(loss))

    paddle.seed(0)
    paddle.enable_static()
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        prediction = paddle.nn.Linear(3, 1)(static.data("x", [None, 3]))
        loss = ((prediction - static.data("y", [None, 1])) ** 2).mean()
        optimizer(0.1, weight_decay=0.01).minimize(loss)
    executor = static.Executor(backend=backend)
    for _ in range(2):
        executor.run(startup)
        losses = [executor.run(main, {"x": data, "y": target}, [loss])[0] for _ in range(20)]
        np.testing.assert_allclose(losses, expected, rtol=1e-4)
    (predicted,) = executor.run(main.clone(for_test=True), {"x": data}, [prediction])
    np.testing.assert_allclose(predicted, data @ layer.weight.numpy() + layer.bias.numpy(), rtol=1e-4)
