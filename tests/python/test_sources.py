"""Where functions come from, and what a refusal says about their source."""

import ast
import functools
import linecache
import os
import runpy

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.trace.survey import other_refusals
from transpile.plain import define, register

X = np.array([1.0, -2.0])
SOURCE = (
    "def f(x):\n    é = 2  # naïve\n    if x[0] > 0:\n        x = x * é\n    return x, 'ü', (lambda: é)()\n"
)


def static(function):
    return sg.to_static(function, backend="interpreter")


@pytest.mark.parametrize(
    "data",
    [
        SOURCE.replace("\n", "\r\n").encode(),
        SOURCE.replace("\n", "\r").encode(),
        SOURCE.replace("    ", "\t").encode(),
        SOURCE.encode("utf-8-sig"),
        f"# coding: latin-1\n{SOURCE}".encode("latin-1"),
        f"\f\n# \u2028\n{SOURCE.rstrip()}".encode(),
        SOURCE.replace("é", "\u00b5").encode(),
    ],
    ids=["crlf", "cr", "tabs", "bom", "latin-1", "odd line breaks", "normalised name"],
)
def test_file(tmp_path, data):
    path = tmp_path / "modèle 1.py"
    path.write_bytes(data)
    y, *rest = static(runpy.run_path(str(path))["f"])(X)
    assert (y.tolist(), rest) == ([2, -4], ["ü", 2])


def test_notebook_cells():
    namespace = {"__name__": "__main__"}
    for cell in ["import numpy as np\ndef g(x): return np.abs(x)\n", "f = lambda x: g(x) + 1\nf\n"]:
        name = register(cell)
        for statement in ast.parse(cell).body:
            exec(compile(ast.Module([statement], []), name, "exec"), namespace)
    linecache.checkcache()
    f = static(namespace["f"])
    assert f(X).tolist() == [2, 3]
    cell = "def g(x): return x\n"
    exec(compile(cell, register(cell), "exec"), namespace)
    assert f(X).tolist() == [2, -1]


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


@functools.cache
def weights(n):
    return np.arange(n) + 1.0


@functools.lru_cache(maxsize=4)
def square(v):
    return v * v


@doubled
@np.errstate(all="ignore")
def decorated(x):
    @doubled
    def inner(v):
        return v * weights(len(v))

    return inner(x) + square(x[1])


def test_decorated_functions():
    f = static(decorated)
    assert f(X).tolist() == decorated(X).tolist()
    weights(2)[0] = 5
    assert f(-X).tolist() == decorated(-X).tolist()


def test_edited_file_is_never_compiled_as_the_wrong_function(tmp_path):
    path = tmp_path / "module.py"
    path.write_text("def f(x): return x + 1\n")
    f = runpy.run_path(str(path))["f"]
    path.write_text("def f(x): return x + 2\n")
    with pytest.raises(sg.CompileError, match="does not match"):
        static(f)(X)


def test_no_source():
    with pytest.raises(sg.CompileError, match="cannot be found"):
        static(eval("lambda x: x"))(X)


def test_refusal_lists_the_others():
    f = define(
        "import os\ndef g(x):\n async def h(): pass\n return f(x), os.times()\n"
        "def f(x):\n os.urandom(1)\n print(len(x), ValueError())\n return map(g, x), input()"
    )
    with pytest.raises(sg.CompileError) as caught:
        static(f)(X)
    error = caught.value
    error.others = other_refusals(f, error)
    listed = [(what.removeprefix(f"{os.name}."), where.line) for what, where in error.others]
    assert listed == [("an async function", 3), ("times", 4), ("input", 8)]
    assert ":8: input" in str(error)
