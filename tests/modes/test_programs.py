"""Static mode: what a program makes of later changes, and of being differentiated or updated twice."""

import numpy as np
import pytest

import ssagraph as paddle
from ssagraph import nn, static
from ssagraph.optimizer import SGD
from ssagraph.paddle.tensor.core import run
from ssagraph.trace.arrays.handles import Array
from ssagraph.transforms.rewrite import Rewriter


def leaf(data):
    return paddle.to_tensor(data, "float64", stop_gradient=False)


def fetch(*variables, program=None, **feed):
    return [x.tolist() for x in static.Executor(backend="interpreter").run(program, feed, variables)]


def test_gradients_of_gradients(main):
    x = leaf(2.0)
    (first,) = static.gradients(x**3, x)
    (second,) = static.gradients(first, x)
    assert fetch(first, second, x.grad_name) == [12, 12, 12]
    (third,) = static.gradients(second, x)
    assert fetch(third, x.grad_name) == [6, 6]


def test_gradient_penalty(main):
    w, x = leaf(1.0), leaf(1.0)
    y = w * x
    (g,) = static.gradients(y, x)
    static.append_backward(y + g * g)
    assert fetch(w.grad_name) == [3]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (np.cumprod(x) ** 2).sum(),
        lambda x: np.polyval(x[[0, 2]], x).sum(),
        lambda x: (static.setitem(x.exp(), 0, x[1] * x[2]) ** 3).sum(),
    ],
)
def test_second_derivatives_match_finite_differences(main, function):
    x = static.data("x", [None], "float64")
    (first,) = static.gradients(function(x), x)
    (second,) = static.gradients(first[0], x)
    at = np.array([0.5, 0.7, 0.9])
    slopes = [fetch(first, x=at + step)[0][0] - fetch(first, x=at - step)[0][0] for step in np.eye(3) * 1e-6]
    np.testing.assert_allclose(fetch(second, x=at)[0], np.divide(slopes, 2e-6), rtol=1e-5, atol=1e-6)


def test_second_derivatives_pass_through_a_rule_with_a_loop(main):
    def eighth_power(x):
        for _ in range(3):
            x = x * x
        return x

    body = paddle.to_static(eighth_power).program(np.ones(1)).body
    assert any(operation.regions for operation in body.operations)
    x = leaf([2.0])
    y = run(lambda a: Array.new(*Rewriter({body.params[0]: a.read()}).inline(body)), x)
    (first,) = static.gradients(y, x)
    assert fetch(first, *static.gradients(first, x)) == [[8 * 2**7], [56 * 2**6]]


def test_no_grad_and_no_grad_set_cut_the_path(main):
    x = leaf(3.0)
    with paddle.no_grad():
        y = x * 2
    z = x * 5
    assert y.stop_gradient
    loss = x * y + z
    assert fetch(*static.gradients(loss, x, no_grad_set=[z]), *static.gradients(loss, x)) == [6, 11]


def test_freezing_and_thawing_after_use(main):
    layer = nn.Linear(1, 1, paddle.ParamAttr(trainable=False))
    loss = layer(paddle.ones([1, 1])).sum()
    layer.weight.stop_gradient, layer.bias.trainable = False, False
    before = layer.weight.item()
    SGD(1.0).minimize(loss)
    fetch()
    assert (layer.weight.item(), layer.bias.item()) == (pytest.approx(before - 1), 0)


def test_a_parameter_is_minimized_once(main):
    loss = nn.Linear(1, 1)(paddle.ones([1, 1])).sum()
    SGD(1.0).minimize(loss)
    with pytest.raises(RuntimeError, match="minimize once"):
        SGD(1.0).minimize(loss * 2)
    with pytest.raises(TypeError, match="groups"):
        SGD(1.0, [{"params": main.all_parameters()}])


def test_a_name_shares_a_parameter_in_static_mode(main):
    w = static.create_parameter([2], "float32", "w")
    assert nn.Linear(3, 2, bias_attr=paddle.ParamAttr("w")).bias is w
    with pytest.raises(ValueError, match="shape"):
        static.create_parameter([3], "float32", "w")


def test_a_name_cannot_be_used_twice_in_dynamic_mode():
    layer = nn.Linear(2, 2, "twice")
    with pytest.raises(ValueError, match=layer.weight.name):
        nn.Linear(2, 2, "twice")


@pytest.mark.parametrize("write", [lambda x: np.add(x, 1, out=x), lambda x: np.copyto(x[:1], 5)])
def test_numpy_cannot_write_a_variable(main, write):
    with pytest.raises(RuntimeError, match="setitem"):
        write(paddle.ones([2]))


def test_open_sizes_are_known_to_each_run(main):
    x = static.data("x", [None, 3])
    sizes = paddle.shape(x)
    results = sizes, paddle.numel(x), x.size, x[:1].squeeze(0), paddle.zeros(sizes), x.T.reshape(sizes)
    ones = np.ones((2, 3))
    assert fetch(*results, x=ones) == [[2, 3], 6, 6, [1] * 3, (0 * ones).tolist(), ones.tolist()]
    with pytest.raises(ValueError, match="squeeze"):
        fetch(x.squeeze(0), x=ones)


def test_a_run_makes_only_the_checks_that_its_results_rely_on(main):
    x = static.data("x", [None])
    picked = x[5]
    assert fetch(x * 2, x=[1.0]) == [[2]]
    for dependent in (picked + 1, *static.gradients(picked, x)):
        with pytest.raises(IndexError):
            fetch(dependent, x=[1.0])


def test_a_clone_grows_on_its_own(main):
    x = leaf(2.0)
    square = x * x
    twin = main.clone()
    total = square + static.data("z", [], "float64")
    with static.program_guard(twin):
        product = square * static.data("z", [], "float64")
        assert fetch(product, *static.gradients(square, x), z=3.0) == [12, 4]
    assert fetch(total, z=3.0) == [7]
    with pytest.raises(ValueError, match="another Program"):
        fetch(product, z=3.0)


def test_a_feed_must_be_a_dict(main):
    with pytest.raises(TypeError, match="dict"):
        static.Executor().run(feed=[1.0], use_program_cache=True)
