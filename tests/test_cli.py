"""`ssagraph dump`, as a user types it."""

import os
import shlex
import subprocess
import sys

import pytest
from llvmlite import binding

from ssagraph.cli import main
from ssagraph.ir import parse, verify
from ssagraph.ops import OPS

SOURCE = """\
import numpy as np
import ssagraph as sg
from dump_neighbour import double

print("imported")


def put(x, i, v):
    x[i] = v
    return (x * x).sum()


@sg.to_static(backend="interpreter")
def decorated(x, i, v):
    x[i] = v
    return (x * x).sum()


def twice(x):
    return double(x)


def repeat(x, steps):
    for _ in range(steps):
        x[1:] += 0.5 * x[:-1]
    return x


def refused(x):
    return eval("x")


class Model:
    @staticmethod
    def energy(x):
        return np.sum(x**2)


RATE = 0.5
"""
PUT = "--arg f32[5,3] --arg i64[2] --arg f32[3]"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    (folder / "dumped.py").write_text(SOURCE)
    (folder / "dump_neighbour.py").write_text("def double(x):\n    return x + x\n")
    (folder / "unparsable.py").write_text("def f(:\n")
    (folder / "failing.py").write_text("raise RuntimeError('two\\nlines')\n")
    (folder / "exiting.py").write_text("raise SystemExit(0)\n")
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    """Gives the status, the output, and the lines on stderr other than the file's own."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(command):
        status = main(shlex.split(command))
        out, err = capsys.readouterr()
        return status, out, [line for line in err.splitlines() if line != "imported"]

    return run


@pytest.fixture
def dump(run):
    def dump(arguments):
        status, out, errors = run(f"dump dumped.py:{arguments}")
        assert (status, errors) == (0, [])
        return out

    return dump


@pytest.mark.parametrize("function", ["put", "decorated"])
class TestStages:
    def test_source(self, dump, function):
        assert "x = setitem(x, i, v)" in dump(f"{function} --stage source")

    def test_ir_is_the_default(self, dump, function):
        text = dump(f"{function} {PUT}")
        assert text == dump(f"{function} {PUT} --stage ir")
        assert text.startswith(f"program {function}(%x: f32[5,3], %i: i64[2], %v: f32[3])")
        assert "fused" not in text
        verify(parse(text, OPS))

    def test_optimized(self, dump, function):
        text = dump(f"{function} {PUT} --stage optimized")
        assert "fused()" in text
        verify(parse(text, OPS))

    def test_llvm(self, dump, function):
        module = binding.parse_assembly(dump(f"{function} {PUT} --stage llvm"))
        module.verify()
        assert not all(defined.is_declaration for defined in module.functions)

    def test_gradient_of_a_write(self, dump, function):
        program = parse(dump(f"{function} {PUT} --grad 0,2"), OPS)
        (backward,) = [op for op in program.body.walk() if op.kind.name == "index_put_grad"]
        assert [str(result.type) for result in backward.results] == ["f32[5,3]", "f32[3]"]


@pytest.mark.parametrize("stage", ["ir", "optimized"])
def test_lines(dump, stage):
    assert "# dumped.py:9: x[i] = v" in dump(f"put {PUT} --lines --stage {stage}")


def test_dotted_name(dump):
    assert dump("Model.energy --arg f64[3]").startswith("program energy(%x: f64[3])")


def test_size_does_not_grow_with_the_trip_count(dump):
    short, long = (dump(f"repeat --arg f64[8] --arg {steps}") for steps in (10, 100_000))
    assert "for(100000," in long
    assert short.count("\n") == long.count("\n")


@pytest.mark.parametrize(
    ("spec", "type_"),
    [
        ("f32[2,3]", "f32[2,3]"),
        ("F32[2,3]", "f32[2,3]"),
        ("float32[2, 3]", "f32[2,3]"),
        (" np.Float32 [ 2 , 3 ] ", "f32[2,3]"),
        ("float[4,]", "f64[4]"),
        ("int[0]", "i64[0]"),
        ("i8[2]", "i8[2]"),
        ("uint8[2]", "u8[2]"),
        ("complex64[2]", "c64[2]"),
        ("bool[2]", "bool[2]"),
        ("f32[]", "f32"),
        ("float32", "f32"),
        ("int", "i64"),
        ("bool", "bool_"),
        ("float", "float"),
        ("0.5", "float"),
        ("-1e-3", "float"),
        ("-inf", "float"),
    ],
)
def test_spellings(dump, spec, type_):
    assert dump(f"twice --arg '{spec}'").startswith(f"program twice(%x: {type_})")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "required"),
        ("dump", "FILE:FUNC"),
        ("dump dumped.py", "expected FILE:FUNC"),
        ("dump dumped.py:", "expected FILE:FUNC"),
        ("dump absent.py:f", "no such file: absent.py"),
        ("dump .:f", "no such file"),
        ("dump unparsable.py:f", "SyntaxError"),
        ("dump failing.py:f", "RuntimeError: two lines"),
        ("dump exiting.py:f", "SystemExit"),
        ("dump dumped.py:absent", "no function named absent"),
        ("dump dumped.py:RATE", "not a function"),
        ("dump dumped.py:Model", "not a function"),
        ("dump dumped.py:twice --arg", "expected one argument"),
        *[
            (f"dump dumped.py:twice --arg '{spec}'", "neither a type")
            for spec in (
                "",
                "x",
                "f33[2]",
                "f8[2]",
                "f32[2",
                "f32[-1]",
                "f32[2.5]",
                "f32[,]",
                "f32[2 3]",
                "1 +",
            )
        ],
        ("dump dumped.py:twice --arg f64[9999999999,9999999999]", "too large"),
        ("dump dumped.py:put --arg f32[5,3]", "missing 2 required"),
        (f"dump dumped.py:put {PUT} --arg 1", "4 were given"),
        ("dump dumped.py:put --arg f32[5,3] --arg 7 --arg f32[3]", "dumped.py:9: IndexError: index 7"),
        ("dump dumped.py:put --arg f32[5,3] --arg i64[2] --arg f32[4]", "dumped.py:9: ValueError"),
        (f"dump dumped.py:put {PUT} --grad x", "--grad takes argument numbers"),
        (f"dump dumped.py:put {PUT} --grad 3", "3 positional arguments"),
        (f"dump dumped.py:put {PUT} --grad 1", "with respect to i64[2]"),
        ("dump dumped.py:twice --arg f32[3] --grad 0", "real scalar result"),
        (f"dump dumped.py:put {PUT} --stage asm", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line(run, command, message):
    status, out, errors = run(command)
    assert (status, out, len(errors)) == (2, "", 1)
    assert errors[0].startswith("ssagraph: ")
    assert message in errors[0]


def test_a_refusal_shows_the_line(run):
    status, out, errors = run("dump dumped.py:refused --arg f32[3]")
    assert (status, out) == (1, "")
    assert '    return eval("x")' in errors


def test_status_reaches_the_shell(folder):
    command = [sys.executable, "-m", "ssagraph", "dump", f"{folder}/absent.py:f"]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert (finished.returncode, finished.stdout, finished.stderr.count("\n")) == (2, "", 1)


def test_a_closed_pipe_is_no_error(folder):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "ssagraph", "dump", f"{folder}/dumped.py:put", *PUT.split()]
    finished = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (0, "imported\n")
