"""Runs the examples in README.md and docs/, and follows their links.

The `python` blocks of a page run in order, in one module: as doctests if they have `>>>`. One that starts
with a comment such as `# put.py` is also saved under that name. In a `console` block, each `$ ssagraph`
command must print what follows it, where `...` stands for anything.

`python tests/test_docs.py PAGE` runs the `python` blocks of one page, in the current folder.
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

from ssagraph.loops.scheduling import LOWERING, TRANSFORMATIONS
from ssagraph.runtime.pipeline import PASSES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their examples add to tables that the other tests share, so they get a process of their own.
CHANGE_THE_COMPILER = {"extending.md"}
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


def run_examples(page, module):
    for line, code in blocks(page, "python", "pycon"):
        if re.search(r"^>>> ", code, re.MULTILINE):
            run_doctest(code, vars(module), page, line)
        else:
            # The compiler reads a function's source from its file. The padding keeps the page's line numbers.
            path = Path.cwd() / f"{page.stem}_{line}.py"
            path.write_text("\n" * line + code, encoding="utf-8")
            exec(compile(path.read_bytes(), str(path), "exec"), vars(module))


def run_python(arguments, folder):
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


@pages_with("python", "pycon")
def test_python_examples(page, tmp_path, monkeypatch):
    if page.name in CHANGE_THE_COMPILER:
        finished = run_python([__file__, page], tmp_path)
        assert finished.returncode == 0, finished.stdout + finished.stderr
    else:
        module = types.ModuleType(f"docs_{page.stem}")
        monkeypatch.setitem(sys.modules, module.__name__, module)
        monkeypatch.chdir(tmp_path)
        run_examples(page, module)


@pages_with("console")
def test_commands(page, tmp_path):
    for _, code in blocks(page, "python"):
        if name := re.match(r"# (\w+\.py)\n", code):
            (tmp_path / name[1]).write_text(code, encoding="utf-8")
    for _, session in blocks(page, "console"):
        for command, shown in COMMAND.findall(session):
            finished = run_python(["-m", *shlex.split(command)], tmp_path)
            printed = finished.stdout + finished.stderr
            assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), (
                f"$ {command}\n{printed}"
            )
            assert (finished.returncode != 0) == shown.startswith("ssagraph: ")


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the repository."""
    targets = re.findall(r"\]\(([^):#]*)#?([^):]*)\)", re.sub(r"`[^`]*`", "", prose(page)))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in targets]


def test_links_lead_somewhere():
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_named_files_exist():
    named = {name for page in PAGES for name in re.findall(r"`([\w/]+/\w+\.(?:py|ll|txt))`", prose(page))}
    assert {
        name for name in named if not (ROOT / name).exists() and not (ROOT / "ssagraph" / name).exists()
    } == set()


def test_every_pass_has_its_row():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/optimisation.md").read_text("utf-8"), re.MULTILINE)
    assert re.findall(r"\w+", " ".join(rows)) == [*PASSES, LOWERING, *TRANSFORMATIONS]


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}


if __name__ == "__main__":
    run_examples(Path(sys.argv[1]), sys.modules.setdefault("docs_page", types.ModuleType("docs_page")))
