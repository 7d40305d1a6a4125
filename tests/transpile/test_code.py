"""The shape of the rewritten code, which the tracer relies on."""

import ast
import subprocess
import sys
import textwrap

import pytest

from ssagraph.transpile import HELPERS, convert
from ssagraph.transpile.liveness import Liveness
from transpile.plain import PLAIN, UNTESTED, define


def code(body):
    return convert(define(f"def f(x, i, v):\n{textwrap.indent(body, ' ')}")).code


def keywords(body):
    """The keywords of each `run_*` call, outermost first."""
    calls = [node for node in ast.walk(ast.parse(code(body))) if isinstance(node, ast.Call)]
    runs = [call for call in calls if ast.unparse(call.func).startswith("run_")]
    return [{keyword.arg: ast.literal_eval(keyword.value) for keyword in run.keywords} for run in runs]


def test_helpers():
    assert set(HELPERS) == set(PLAIN) | UNTESTED


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x[i] = v", "x = setitem(x, i, v)"),
        ("x[-1, :] = x[0, 1:] * v", "x = setitem(x, (-1, slice(None, None, None)), x[0, 1:] * v)"),
        ("g[i] = v", "setitem(g, i, v)"),
        ("x[i] += v", "x = setitem(x, i, inplace('iadd', getitem(x, i), v))"),
        ("x.a = v.b", "set_attr(x, 'a', attr(v, 'b'))"),
        ("x[i] = setitem", "x = setitem_1(x, i, setitem)"),
        ("g(x, k=[v])", "call(g, x, k=fresh([v]))"),
        ("v = x and i", "v = logical_and(x, lambda: i)"),
        ("v = not (x or i)", "v = logical_not(logical_or(truth(x), lambda: truth(i)))"),
        ("v = x is None, x is not i", "v = identical(x, None), logical_not(identical(x, i))"),
        ("v = {**(x + i)}", "v = fresh({**x + i})"),
    ],
)
def test_statement(before, after):
    assert code(before) == f"def f(x, i, v):\n    {after}\n"


def test_only_what_is_read_later_is_live():
    assert keywords("if v: a = b = k = 1\nreturn [a for k in x if k]") == [
        {"assigned": ("a", "b", "k"), "live": ("a",)}
    ]


def test_loop_carries_what_a_later_iteration_reads():
    assert keywords("for k in x:\n t = k + v\n v = i\n i = t\n if t: break")[0] == {
        "internal": ("i", "v"),
        "assigned": ("broke", "i", "k", "t", "v"),
        "live": ("broke", "i", "v"),
        "stop": "broke",
    }


def test_closures_keep_variables_live_unless_consumed():
    body = "g = lambda c=c: a\nsum(b for _ in x)\nmax(x, key=lambda _: b)\nif v: a = b = c = 1"
    assert keywords(body)[0]["live"] == ("a",)


def test_variables_of_other_scopes_are_not_carried():
    assert keywords("global g\nif v: g = a = 1\nreturn g, a") == [{"assigned": ("a",), "live": ("a",)}]


def test_early_return_needs_no_guard():
    assert keywords("if v: return 1\nreturn 2") == [
        {"assigned": ("result", "returned"), "live": ("result",), "returns": ("returned", "result")}
    ]


def test_endless_loop_does_not_return_none():
    assert "None" not in code("while True:\n if v: return 1")


def test_nested_loops_do_not_multiply_the_cost_of_liveness(monkeypatch):
    visits = []
    block = Liveness._block
    monkeypatch.setattr(Liveness, "_block", lambda *args: visits.append(1) or block(*args))
    code("\n".join(f"{' ' * k}s{k} = 0\n{' ' * k}for i{k} in x:\n{' ' * k} s{k} += i{k}" for k in range(12)))
    assert len(visits) < 12**2


def test_asserts_are_dropped_under_dash_o(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("from ssagraph.transpile import convert\ndef f(x): assert x\nprint(convert(f).code)")
    printed = subprocess.run([sys.executable, "-O", script], capture_output=True, text=True, check=True)
    assert printed.stdout.split() == ["def", "f(x):", "pass"]
