"""`next` in a loop or a branch on data, of an iterator that was made outside it."""

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, compiled, function

LOOP = "it, t, n = {}, 0.0, 0\nwhile n < abs(x[1]):\n    n += 1\n    t = t * 2 + {}\nreturn t, {}"


@pytest.mark.parametrize(
    "parts",
    [
        ("iter(x)", "next(it)", "list(it)"),
        ("iter([1.5, 2.5])", "next(it, -1.0)", "next(it, 7.0)"),
        ("iter(range(2, 20, 3))", "next(it)", "sum(it)"),
        ("itertools.count(5)", "next(it)", "next(it)"),
        ("itertools.cycle([x, x * 2])", "next(it)[1]", "next(it).sum()"),
        ("itertools.cycle('ab')", "(next(it) == 'a')", "next(it)"),
        ("enumerate(x)", "math.prod(next(it))", "[a * b for a, b in it]"),
        ("map(abs, x)", "next(it)", "0"),
    ],
)
def test_in_a_loop(parts):
    agree(LOOP.format(*parts))


def test_under_a_branch():
    agree(
        "it = iter(x)\na = next(it)\nif k > 1:\n    a += next(it)\nx[1:] += 1\nreturn a, next(it)", "native"
    )


def test_a_comprehension_goes_on_from_where_next_has_stopped():
    agree("it = enumerate(x)\nnext(it)\nreturn [a * b for a, b in it]")


def test_a_list_that_grew_on_data():
    agree("it = iter([v for v in x if v < 1])\na = next(it)\nreturn a, next(it, 9.0), [v for v in it], 1")


def test_running_out():
    agree(LOOP.format("iter(x[:2])", "next(it)", "0"), raises=True)


def test_gradient():
    f = function(LOOP.format("iter(x)", "next(it) ** 2", "0"))
    x, k = INPUTS[1]
    slope = sg.to_static(lambda x, k: sg.grad(lambda x: f(x, k)[0])(x), backend="interpreter")
    np.testing.assert_allclose(slope(x, k), 2 * x * [4, 2, 1, 0])


@pytest.mark.parametrize(
    "body",
    [
        LOOP.format("(v for v in x)", "next(it)", "0"),
        "a, t = [1.0, 2.0], 0.0\nit = iter(a)\nwhile t < abs(x[1]):\n"
        "    t += next(it)\n    a[1] = 9.0\nreturn t",
    ],
)
def test_refuses_what_has_no_position(body):
    with pytest.raises(sg.CompileError):
        compiled(body)(*INPUTS[1])
