"""Runs the examples in README.md and docs/.

The `python` blocks of a page run in order, in one module: as doctests if they have `>>>`. One that starts
with a comment such as `# put.py` is also saved under that name. In a `console` block, each `$ ssagraph`
command must print what follows it, where `...` stands for anything.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (ssagraph .*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def blocks(page, *languages):
    """Each block in one of `languages`, after the number of lines above it."""
    text = page.read_text(encoding="utf-8")
    return [(text.count("\n", 0, m.start(2)), m[2]) for m in BLOCK.finditer(text) if m[1] in languages]


def pages_with(*languages):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, *languages)], ids=lambda page: page.name
    )


def run_doctest(code, namespace, page, line):
    test = doctest.DocTestParser().get_doctest(code, {}, f"{page.stem}_{line}", str(page), line)
    test.globs = namespace
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert runner.run(test, clear_globs=False).failed == 0


@pages_with("python", "pycon")
def test_python_examples(page, tmp_path, monkeypatch):
    module = types.ModuleType(f"docs_{page.stem}")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(tmp_path)
    for line, code in blocks(page, "python", "pycon"):
        if re.search(r"^>>> ", code, re.MULTILINE):
            run_doctest(code, vars(module), page, line)
        else:
            # The compiler reads a function's source from its file. The padding keeps the page's line numbers.
            path = tmp_path / f"{page.stem}_{line}.py"
            path.write_text("\n" * line + code, encoding="utf-8")
            exec(compile(path.read_bytes(), str(path), "exec"), vars(module))


@pages_with("console")
def test_commands(page, tmp_path):
    for _, code in blocks(page, "python"):
        if name := re.match(r"# (\w+\.py)\n", code):
            (tmp_path / name[1]).write_text(code, encoding="utf-8")
    for _, session in blocks(page, "console"):
        for command, shown in COMMAND.findall(session):
            finished = subprocess.run(
                [sys.executable, "-m", *shlex.split(command)],
                cwd=tmp_path,
                env={**os.environ, "PYTHONPATH": str(ROOT)},
                capture_output=True,
                text=True,
            )
            printed = finished.stdout + finished.stderr
            assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), (
                f"$ {command}\n{printed}"
            )
            assert (finished.returncode != 0) == shown.startswith("ssagraph: ")
