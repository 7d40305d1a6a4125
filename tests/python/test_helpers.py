"""A helper that is called many times is traced once for each signature, where that is exact."""

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, compiled, function
from ssagraph.trace.functions import reuse, summaries
from ssagraph.transforms import inlining


@pytest.fixture
def served(monkeypatch):
    """The summary that served for each call. One is made as soon as it can be."""
    found, call = [], summaries.Summary.call
    for name in ("_FEW_CALLS", "_FEW_OPERATIONS", "_LEAST_SIZE"):
        monkeypatch.setattr(reuse, name, 1)
    monkeypatch.setattr(summaries.Summary, "call", lambda *args: found.append(args[0]) or call(*args))
    return found


def repeated(definitions, step, result="x"):
    return "\n".join([definitions, *(step.format(n=n) for n in range(6)), f"return {result}"])


SHARED = {
    "arrays": repeated("def g(y, z):\n    return np.sin(y) * z", "x = g(x, x)"),
    "constants": repeated("def g(y, c, n):\n    return y * c + (n + 1)", "x = g(x, {n}.5, n={n})"),
    "an index": repeated("def g(y, i):\n    return y * y[i % 4] / 3", "x = g(x, {n})"),
    "branches": repeated("def g(s):\n    return s / 2 if s > 0 else 1\ns = x[0]", "s = g(s - 1)", "s"),
    "writes an argument": repeated(
        "def g(y):\n    y[1:] += y[0]\n    return y", "g(x[{n} % 2 :][:3])[0] -= 1"
    ),
    "writes what it captures": repeated("def g(c):\n    x[0] = x[1] * c", "g(x[3])\nx += 1"),
    "reads what has changed": repeated(
        "def g(y):\n    return y * x[0]\ny = x / 9", "y = g(y)\nx[0] /= 2", "y"
    ),
    "containers": repeated(
        "def g(p):\n    return {'a': p['a'] * 2, 'b': [p['b'][0] + 1]}\np = {'a': x, 'b': [x[0]]}",
        "p = g(p)\np['b'].append(0)\np['b'].pop()",
        "p",
    ),
    "a transposed result": repeated(
        "def g(y):\n    return np.outer(y, y[:2]).T", "z = g(x)\nz.reshape(-1)[0] = 7\nx = np.cos(z[0])"
    ),
    "recursion": repeated("def g(n, s):\n    return g(n - 1, np.cos(s)) if n else s + 1", "x = g(k, x)"),
    "needed as a constant": repeated(
        "def g(a):\n    return a[::-1] * 1\na = np.arange(2)", "a = g(a)", "x.reshape(2, 2).sum(axis=a[0])"
    ),
}
IN_LINE = {
    "returns a view": repeated("def g(y):\n    y += 1\n    return y[::-1]", "g(x)[0] *= 2"),
    "returns one array twice": repeated("def g(y):\n    z = y * 2\n    return z, z", "x, y = g(x)\ny += 1"),
    "overlapping arguments": repeated("def g(y, z):\n    y[0] += 1\n    y[1] += z[0]", "g(x, x)"),
    "writes a captured argument": repeated("def g(y):\n    y[0] += 1\n    y[1] += x[0]", "g(x)"),
    "changes a list": repeated("out = []\ndef g(y):\n    out.append(y * 2)", "g(x + {n})", "out"),
    "changes an argument": repeated("def g(p):\n    p['a'] = p['a'] * 2\np = {'a': x}", "g(p)", "p"),
    "changes a variable": repeated("s = x\ndef g():\n    nonlocal s\n    s = s * 2", "g()", "s"),
    "a variable has changed": repeated("def g(y):\n    return y * c", "c = {n}.5\nx = g(x)"),
    "a list has changed": repeated("c = [1]\ndef g(y):\n    return y * c[0]", "c[0] += 1\nx = g(x)"),
    "a global has changed": repeated("global c\ndef g(y):\n    return y * c", "c = {n}.5\nx = g(x)"),
    "a method's variable has changed": repeated(
        "class C:\n    def m(self):\n        return c\ndef g(y):\n    return y * C().m()",
        "c = {n}.5\nx = g(x)",
    ),
    "a function's attribute has changed": repeated("def g(y):\n    return y * g.c", "g.c = {n}.5\nx = g(x)"),
    "a derivative's variable has changed": repeated(
        "import ssagraph as sg\nc = 0.0\nh = sg.grad(lambda y: (y * c).sum())\ndef g(y):\n    return h(y)",
        "c = {n}.5\nx = g(x)",
    ),
    "identity": repeated("def g(y, z):\n    return y * (2 if y is z else 3)", "x = g(x, x)"),
    "prints": repeated("def g(y):\n    print(y)\n    return y * 2", "x = g(x)"),
    "a constant decides": repeated(
        "def g(y, n):\n    return y * 2 if n > 4 else y[::-1] + 1", "x = g(x, {n})"
    ),
    "a large int": repeated("def g(y, n):\n    return y + n * n * n * n / 1e30", "x = g(x, 10**8 + {n})"),
    "a constant result": repeated("def g(y, n):\n    return y * 2, n + 1", "x, n = g(x, {n})", "x, [0] * n"),
}


@pytest.mark.parametrize("name", SHARED)
def test_calls_share_a_function(name, served):
    agree(SHARED[name])
    assert len(served) > len(set(served))


@pytest.mark.parametrize("name", IN_LINE)
def test_calls_that_no_function_serves_for(name, served):
    agree(IN_LINE[name])
    assert not served


def test_a_constant_stays_one_for_the_sake_of_an_inner_helper(served):
    inner = "def h(y, n):\n    return np.sin(y) + n * n * n * n / 1e30"
    outer = "def g(y, n):\n    return h(h(y, n), n)"
    agree(repeated(f"{inner}\n{outer}", "x = g(x, 10 ** ({n} + 2))"))


def test_a_size_is_checked_before_the_caller_allocates_it(served, monkeypatch):
    monkeypatch.setattr(inlining, "accepts", lambda _: False)
    helper = "n = 2 - int(k)\ndef g(y):\n    return np.zeros(n) + y[0]"
    agree(repeated(helper, "if x[0] < {n} - 4:\n    x = x + g(x).sum()"), "native", raises=True)


def test_the_caller_sees_the_writes_before_an_error(served):
    agree(repeated("def g(y, i):\n    y[0] += 1\n    y[1] = y[i]", "g(x, k + {n} // 5)"), raises=True)


def test_a_mode_for_errors_that_changes_between_calls(served):
    calls = "".join(f"\n    y = g(x, {n}.0)" for n in (3, 2, 1, 0))
    body = f"def g(y, c):\n    return y / c\nwith np.errstate(all='ignore'):{calls}"
    agree(f"{body}\n    np.seterr(divide='raise')\n    y = g(x, 0.0)\nreturn y", raises=True)


def test_few_calls_are_traced_in_line(monkeypatch):
    monkeypatch.delattr(reuse, "Summary")
    steps = "\n".join(["    y = np.sin(y) * y + 1"] * 30)
    compiled(repeated(f"def g(y):\n{steps}\n    return y", "for _ in range(2):\n    x = g(x)")).program(
        *INPUTS[0]
    )


def test_with_many_calls_even_the_first_are_shared():
    steps = "\n".join(["    y = np.sin(y) * y + c"] * 10)
    calls = "\n".join(f"x = g(x, {n}.5)" for n in range(40))
    program = compiled(f"def g(y, c):\n{steps}\n    return y\n{calls}\nreturn x").program(*INPUTS[0])
    assert str(program).count("sin(") == 10


def test_a_call_tree_is_traced_in_time_that_follows_its_depth():
    levels = [f"def g{n + 1}(s):\n    return g{n}(g{n}(s) * 0.5)" for n in range(20)]
    body = "\n".join(["def g0(s):\n    return np.sin(s) + 1", *levels, "return g20(x[0])"])
    assert len(str(compiled(body).program(*INPUTS[0])).splitlines()) < 10_000


def test_a_gradient(served):
    f, (x, k) = function(SHARED["constants"] + ".prod()"), INPUTS[0]
    expected = [(f(x + step, k) - f(x - step, k)) / 2e-6 for step in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(sg.to_static(sg.grad(f), backend="interpreter")(x, k), expected, rtol=1e-6)
    assert served
