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
        "raise ValueError(input())",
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


def test_what_the_call_is_sure_to_reach_is_refused_at_once():
    with pytest.raises(sg.CompileError, match="input"):
        compiled("if x[0] > 0:\n raise ValueError\ninput()").program(*INPUTS[1])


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
    programs = len(compiled(body)._programs.specialisations)
    for _ in range(3):
        agree(body)
    assert len(compiled(body)._programs.specialisations) <= programs + 1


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
        "return np.vectorize(lambda a: 0 if a < 0 else a)(x)",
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


@pytest.mark.parametrize(
    "body",
    [
        "return x.reshape(2, 2).sum(axis=x.argmax() // 2)",
        "return 'abcdef'[int(x[0] + 2)], [1, 'a', None, x][k]",
        "total = 0\nif x[0] > 0:\n total += x[1]\nreturn np.array([total, 1])",
        "if x[0] < 0:\n sign = 'minus'\nelif x[0] > 1:\n sign = 'plus'\nif k > 2:\n return sign",
        "return sorted([x[0], np.sqrt(x[3]), x[1]]), sorted(np.sqrt(x[x < 1] + 2), reverse=True)",
        "y = None if x[0] < 0 else x\ntry:\n return y.sum()\nexcept AttributeError:\n return 0",
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_value_that_python_needs(body):
    for _ in range(2):
        agree(body)


def force(r):
    if r @ r > 4:
        return 0
    return r / (1 + r @ r)


def settled(y, goal):
    while y.sum() < goal:
        y = y * 1.5
    return y


def alternating(x):
    total, rows = np.zeros(2), np.zeros((3, 2))
    for i in range(3):
        f = force(x[i : i + 2] * (1 - 0.2 * i * (i - 1)))
        total += f
        total += (f + x[0]).sum()
        rows[i] = np.sin(2 * f)
        total = total + settled(np.arange(1, 3), 4 * x[i]) * x[3]
    return total @ total + rows.sum()


def test_types_that_alternate_within_a_call():
    f, x, direction = sg.to_static(alternating, backend="interpreter"), INPUTS[0][0], np.arange(4.0)
    assert f(x) == pytest.approx(alternating(x))
    slope = (alternating(x + 1e-6 * direction) - alternating(x - 1e-6 * direction)) / 2e-6
    assert sg.grad(f)(x) @ direction == pytest.approx(slope, rel=1e-5)


def test_a_pattern_of_outcomes_that_changes_from_call_to_call():
    body = "return [(1, 2) if v < 0 else (v,) for v in x[:3]], 'abc'[x[:3].argmax()] * x[1:].argmin()"
    for x in np.random.default_rng(0).normal(size=(6, 4)):
        assert_same(observe(compiled(body), (x, 0)), observe(function(body), (x, 0)))


def test_a_rare_branch_without_a_derivative():
    f = function("y = x * x\nif x[0] < 0:\n y = y * math.ulp(x[1]) + np.spacing(y)\nreturn y.sum()")
    gradient = sg.grad(sg.to_static(f, backend="interpreter"))
    np.testing.assert_allclose(gradient(*INPUTS[0]), 2 * INPUTS[0][0])
    with pytest.raises(sg.CompileError, match="no derivative"):
        gradient(*INPUTS[1])
