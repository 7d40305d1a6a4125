"""What a run may never reach does not stop compilation, and what it does reach gets a program of its own."""

from unittest import mock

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
    agree_without_tracing_again(body)


def agree_without_tracing_again(body):
    plain, static = function(body), sg.to_static(function(body), backend="interpreter")
    assert_same(observe(static, INPUTS[0]), observe(plain, INPUTS[0]))
    with mock.patch("ssagraph.api.programs.trace_call", side_effect=AssertionError):
        for args in [*INPUTS, (INPUTS[1][0], np.int64(1)), *INPUTS]:
            assert_same(observe(static, args), observe(plain, args))
    return static._programs.specialisations[0]


@pytest.mark.parametrize(
    "body",
    [
        "t = 0\nfor i in range(k - 1):\n t = t + x * i\nprint(t)\nreturn t",
        "d = {}\nprint(k)\nif x[0] > 0:\n d['b'] = x\nx[1] += 1\nif k > 2:\n d['c'] = 2\nreturn d",
        "try:\n return np.linalg.cholesky(np.diag(x[:1]))\nexcept np.linalg.LinAlgError:\n return x",
        "try:\n with np.errstate(invalid='raise'):\n  y = np.sqrt(x[0])\n"
        "except ArithmeticError:\n y = -1\nreturn y",
        "with contextlib.suppress(ValueError):\n x[1] = 7\n x[2] = math.sqrt(x[0])\n x[3] = 8",
        "return np.linalg.eigvals([[0, x[0]], [-1, 0]])",
        "return np.emath.sqrt(x[0])",
        "return x.reshape(2, 2).sum(axis=0 if x[0] > 0 else 1)",
        "y = x if x[0] > 0 else x.astype(np.float32)\nz = y\nz *= 2\nreturn y, z is y, type(y).__name__",
        "y = np.arange(2) if x[0] > 0 else x > -2\nx[y] = 3\nreturn x[y]",
        "y = np.arange(2) if x[0] > 0 else k // 2\nm = x.reshape(2, 2)\nm[y, 0] += 1\nreturn m[1, y]",
    ],
)
def test_ordinary_data_needs_no_later_trace(body):
    agree_without_tracing_again(body)


@pytest.mark.parametrize(
    "body",
    [
        "try:\n for i in range(3):\n  x[k + i] += 1\nexcept IndexError:\n x[0] = 0",
        "try:\n for i in range(3):\n  x[k + i] += 1\nfinally:\n x[0] *= 2",
        "t = 0\nfor i in range(k - 1):\n t = t + x * i\nx[:] = t",
        "for i in range(3):\n x[i] = 2 ** int(x[i] * 2)",
    ],
)
def test_a_written_array_is_not_copied_for_the_sake_of_a_rare_case(body):
    program = agree_without_tracing_again(body)
    assert not program.is_logged
    assert "`x` (f64[4]) is copied, because its old" not in compiled(body).explain(*INPUTS[0])


def test_tracing_ahead_does_not_keep_sizes_from_becoming_inputs():
    f = compiled("return [(1, 2) if v < 0 else (v,) for v in (x[0], x[1], x[2], x[3])]")
    for size in (4, 5, 6):
        f(np.ones(size), 0)
    assert f.program(np.ones(7), 0) is f.program(np.ones(8), 0)


def test_a_long_function_that_starts_over():
    steps = "".join(f" y = np.sin(y) + {n}\n" for n in range(12))
    body = f"def g(y, again):\n{steps} return g(y, False) if again and x[0] < 0 else y\n"
    body += "x[1] += 1\nreturn g(x, True)"
    with mock.patch.multiple("ssagraph.trace.functions.invocation", _SMALL=10, _SMALL_ON_DATA=10):
        agree(body)


def test_the_gradient_of_a_type_that_depends_on_data():
    f = function("y = x.sum() if x[0] < 0 else x\nreturn np.sum(y**2)")
    gradient = sg.grad(sg.to_static(f, backend="interpreter"))
    for (x, k), expected in zip(INPUTS, (2 * INPUTS[0][0], np.full(4, 2 * INPUTS[1][0].sum()))):
        assert_same(observe(gradient, (x, k))[0], expected)


@pytest.mark.parametrize(
    "body",
    [
        "n = 2 - int(k)\nprint(n)\nreturn 2**n, 3 ** (n + 1)",
        "print(k)\nreturn float(x[0]) ** 0.5",
        "t = 2**60 + int(x[2])\nif x[0] > 0:\n t = 0.5\nreturn t, t + 1",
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


def test_a_saved_program_holds_both_ranks(tmp_path):
    f = function("y = x.sum() if x[0] < 0 else x\nreturn np.sum(y * x)")
    specs = [sg.InputSpec([4], "float64"), sg.InputSpec([], "int64")]
    sg.jit.save(sg.to_static(f), tmp_path / "f", input_spec=specs)
    loaded = sg.jit.load(tmp_path / "f")
    for x, k in INPUTS:
        assert float(loaded(x, np.array(k))) == pytest.approx(f(x, k))
