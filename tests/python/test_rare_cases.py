"""What a run may never reach does not stop compilation, and what it does reach gets a program of its own."""

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, assert_same, compiled, function, observe

RARE = """
total = 0.0
for i in range(20_000):
    if x[i % 4] < -2:
        {}
    total += x[i % 4]
return total
"""


@pytest.mark.parametrize(
    "statement",
    [
        "open('log.txt', 'w').write(str(x))",
        "raise ValueError(eval('1 + 1'))",
        "print(dir(), str(i).zfill(3))",
    ],
)
def test_an_unsupported_statement_on_a_rare_branch(statement):
    body = RARE.format(statement)
    f, (usual, rare) = compiled(body), INPUTS
    assert f(*usual) == pytest.approx(6250)
    assert f"{statement}\n  refused   if a run gets here" in f.explain(*usual)
    with pytest.raises(sg.CompileError, match="not supported") as refusal:
        f(*rare)
    assert refusal.value.location.text == statement
    assert f(*usual) == pytest.approx(6250)


def test_a_function_that_no_run_could_finish_is_refused_at_once():
    with pytest.raises(sg.CompileError, match="open"):
        compiled("if x[0] > 0:\n raise ValueError\nopen('log.txt')").program(*INPUTS[0])


@pytest.mark.parametrize(
    "body",
    [
        "if x.max() < 0:\n x = x.astype(complex)\nreturn np.sqrt(x - x.min() * (x.max() > 0))",
        "if x[0] < 0:\n return 0\nreturn x * 2",
        "y = x.sum() if x[0] < 0 else x\nreturn y.shape, y * 2",
        "x[0] += 0.1\nprint(x)\ny = x[:2] if x[0] < 0 else x.reshape(2, 2)\nprint(y)\nx[1] += y.ndim",
        "d = {'a': 1}\nif x[0] > 0:\n d['b'] = x\nreturn d",
        "y = np.arange(4)\nwhile y.sum() < 20 * x[0]:\n y = y * 1.5\nreturn y",
    ],
)
def test_a_type_that_depends_on_data(body):
    agree(body)
    programs = len(compiled(body)._specialisations)
    for _ in range(3):
        agree(body)
    assert len(compiled(body)._specialisations) <= programs + 1


def test_the_gradient_of_a_type_that_depends_on_data():
    f = function("y = x.sum() if x[0] < 0 else x\nreturn np.sum(y**2)")
    gradient = sg.grad(sg.to_static(f, backend="interpreter"))
    for (x, k), expected in zip(INPUTS, (2 * INPUTS[0][0], np.full(4, 2 * INPUTS[1][0].sum()))):
        assert_same(observe(gradient, (x, k))[0], expected)


@pytest.mark.parametrize(
    "body",
    [
        "n = 2 - int(k)\nprint(n)\nreturn 2**n, 3 ** (n + 1)",
        "return float(x[0]) ** 0.5",
        "return x.reshape(2, 5 - 3 * int(k) if k < 2 else -1)",
        "print(k)\nreturn np.linalg.eigvals([[0, x[0]], [-1, 0]])",
        "return np.emath.sqrt(x * (x[0] < 0) + 1)",
        "return np.clip(x, None if x[0] < 0 else 0.0, 1.0)",
    ],
)
def test_a_library_call_whose_type_depends_on_data(body):
    for _ in range(2):
        agree(body)


def test_none_is_given_to_the_library():
    agree("return np.sqrt(None if x[0] < 0 else x * x)", raises=True)
