"""A refusal names the user's line, shows nothing of the compiler, and says what to do."""

import ast
import importlib
import re
from pathlib import Path

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, compiled

INTERNAL = re.compile(
    r"0x[0-9a-f]{6}|ssagraph\.(trace|library)|\b(Array|Scalar|Instance|Choice|Guarded|Once|Range|Rule)\b"
)
THINGS = [
    "x",
    "x[0]",
    "lambda: 0",
    "function",
    "np.sum",
    "x.sum",
    "iter([1])",
    "enumerate(x)",
    "range(k)",
    "'a' if x[0] > 0 else 'b'",
    "f'{k}'",
    "[v for v in x if v > 0]",
    "np.errstate()",
    "sys.flags",
]
USES = [
    "np.sin(thing)",
    "thing()",
    "'a' + thing",
    "thing.absent",
    "thing.absent = 1",
    "{1} | thing",
    "return thing",
]


@pytest.mark.parametrize("thing", THINGS)
def test_no_message_shows_a_stand_in(thing):
    for use in USES:
        try:
            compiled(f"function = Point._make\nthing = {thing}\n{use}")(*INPUTS[0])
        except Exception as error:
            assert not INTERNAL.search(str(error)), use
            assert not isinstance(error, sg.CompileError) or (error.location and error.way_out), use
            assert "fault of its own" not in str(error), use


def test_every_refusal_in_the_source_has_a_way_out():
    lacking = []
    for path in Path(sg.__file__).parent.rglob("*.py"):
        if "raise CompileError(" in (source := path.read_text()):
            raised = [node.exc for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Raise)]
            calls = [x for x in raised if isinstance(x, ast.Call) and ast.unparse(x.func) == "CompileError"]
            lacking += [f"{path.name}:{call.lineno}" for call in calls if len(call.args) < 2]
    assert not lacking


PACKAGE = """
import numpy as np

class Model:
    def fit(self, x):
        return self.load() + x.sum()

    def load(self):
        return input("1")

    def save(self):
        breakpoint()

def run(x):
    return Model().fit(x)

def save():
    Model.save(None)

def pick(x, k):
    return x[k]
"""


def test_an_error_in_a_package_names_the_users_line_too(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "some_package.py").write_text(PACKAGE)
    monkeypatch.syspath_prepend(folder)
    package = importlib.import_module("some_package")

    def f(x):
        y = package.run(x)
        package.save()
        return y

    def g(x, k):
        return package.pick(x, k)

    with pytest.raises(sg.CompileError) as refusal:
        sg.to_static(f, backend="interpreter")(np.ones(2))
    assert re.search(r"y = package.run\(x\)\n.*some_package.py.*\n *return input", str(refusal.value))
    assert re.search(r"test_messages.py:\d+: \S*breakpoint, at \S*some_package.py:12", str(refusal.value))
    with pytest.raises(IndexError, match=r"package.pick\(x, k\)\n.*\n *return x\[k\]"):
        sg.to_static(g, backend="interpreter")(np.ones(2), np.int64(5))


def test_a_handler_does_not_catch_a_complaint_about_a_stand_in():
    with pytest.raises(sg.CompileError, match="not supported"):
        compiled("try: return 'a'.startswith('a' if x[0] > 0 else 'b')\nexcept TypeError: return 0")(
            *INPUTS[0]
        )
