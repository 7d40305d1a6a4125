"""The command line, as a user types it."""

import html.parser
import io
import os
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding

import ssagraph as sg
from ssagraph.cli import main
from ssagraph.cli.dot import as_dot
from ssagraph.ir import parse, verify
from ssagraph.loops.scheduling import TRANSFORMATIONS
from ssagraph.ops import OPS
from ssagraph.runtime.pipeline import PASSES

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
    return np.save("x", x)


class Model:
    @staticmethod
    def energy(x):
        return np.sum(x**2)


RATE = 0.5


def größe(länge):
    if länge[0] < 0:
        raise ValueError('</script><b> "a" \\\\N &amp; \\x1b[2J')
    return {"doubled": double(länge), "none": None}


def loud(λ):
    print("λ")
    return λ + 1


layer = sg.nn.Linear(3, 1)
"""
PUT = "--arg f32[5,3] --arg i64[2] --arg f32[3]"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dump")
    (folder / "dumped.py").write_text(SOURCE, encoding="utf-8")
    (folder / "dump_neighbour.py").write_text("def double(x):\n    return x + x\n")
    (folder / "unparsable.py").write_text("def f(:\n")
    (folder / "failing.py").write_text("raise RuntimeError('two\\nlines')\n")
    (folder / "exiting.py").write_text("raise SystemExit(0)\n")
    (folder / "dump_package").mkdir()
    (folder / "dump_package" / "inner.py").write_text("def half(x):\n    return x / 2\n")
    text = "program tail(%n: int, %x: f64[%n], %i: int) {\n\n  %y = slice(%x, [%i:+2])\n  return %y\n}\n"
    (folder / "tail.ir").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (folder / "broken.ir").write_text(text.replace("slice", "cut"))
    (folder / "planned.ir").write_text(text.replace("slice(%x, [%i:+2])", "copy(%x)"))
    (folder / "binary").write_bytes(bytes(range(256)))
    sg.save(lambda x: (x * x).sum(), folder / "norm.ssa", [sg.InputSpec([None], "float64")])
    (folder / "cut.ssa").write_bytes((folder / "norm.ssa").read_bytes()[:99])
    np.save(folder / "x.npy", np.arange(4.0).astype(">f8"))
    np.save(folder / "objects.npy", np.array([None]))
    np.savez_compressed(folder / "put.npz", v=np.ones(3), x=np.zeros((2, 3), order="F"), i=1)
    np.savez(folder / "numbered.npz", np.arange(4.0), 2)
    (folder / "cut.npy").write_bytes((folder / "x.npy").read_bytes()[:-3])
    (folder / "text.npy").write_text("1,2,3")
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    """Gives the status, the output, and the lines on stderr other than the file's own."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(command):
        status = main(shlex.split(command.replace(os.sep, "/")))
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
        ("dump", "TARGET"),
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
                "f32[-2]",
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
        (f"dump dumped.py:put {PUT} --after magic", "choose from trace, lower"),
        (f"dump dumped.py:put {PUT} --after all --stage ir", "not allowed with"),
        (f"dump dumped.py:put {PUT} --after all --format dot", "after one pass"),
        (f"dump dumped.py:put {PUT} --stage llvm --format html", "shows IR"),
        ("dump dump_package.absent:f", "ModuleNotFoundError"),
        ("dump absent.ssa", "no such file: absent.ssa"),
        ("dump norm.ssa --stage source", "has no source"),
        ("dump norm.ssa --arg f32[3]", "saved for f64[?]"),
        ("run norm.ssa absent.npy", "no such file: absent.npy"),
        ("run norm.ssa text.npy", "text.npy is not a .npy or .npz file"),
        ("run norm.ssa cut.npy", "cannot read cut.npy"),
        ("run norm.ssa objects.npy", "cannot read objects.npy"),
        ("run norm.ssa x.npy --fast", "unrecognized arguments: --fast"),
        ("run norm.ssa x", "neither a .npy or .npz file nor"),
        ("run norm.ssa", "missing a required argument: 'x'"),
        ("run dumped.py:put put.npz x=x.npy", "x is given twice"),
        ("run norm.ssa x.npy -o .", "not a regular file"),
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
    assert '    return np.save("x", x)' in errors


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


@pytest.mark.parametrize("size", ["?", " None", "-1"])
def test_open_sizes(dump, size):
    assert dump(f"twice --arg 'f64[{size},3]'").startswith("program twice(%n: int, %x: f64[%n,3])")


@pytest.mark.parametrize(
    ("target", "start"),
    [
        ("dump_package.inner:half --arg f32[2]", "program half(%x: f32[2])"),
        ("dumped.py:layer --arg f32[2,3]", "program forward("),
        ("norm.ssa", 'program "<lambda>"(%n: int, %x: f64[%n])'),
        ("norm.ssa --arg f64[5] --grad 0", 'program "<lambda>"(%x: f64[5])'),
        ("tail.ir", "program tail(%n: int, %x: f64[%n], %i: int) {\n  %y: f64[2] = slice("),
    ],
)
def test_targets(run, target, start):
    status, out, _ = run(f"dump {target}")
    assert (status, out[: len(start)]) == (0, start)


def test_text_gets_its_checks_before_it_is_planned(run):
    assert "out of bounds" in run("dump tail.ir --stage optimized")[1]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("dump broken.ir", "broken.ir: line 3, column 8: unknown op cut"),
        ("run planned.ir x.npy 0", "planned.ir:3: the op copy is not part"),
        ("dump binary", "binary is neither a saved program nor IR text"),
        ("dump cut.ssa", "cannot load cut.ssa: it is truncated"),
        ("run tail.ir x.npy 3", "out of bounds"),
        ("run dumped.py:put x.npy 9 1.0", "IndexError: index 9"),
    ],
)
def test_a_bad_file_or_a_failed_run(run, command, message):
    status, out, errors = run(command)
    assert (status, out, len(errors)) == (1, "", 1)
    assert message in errors[0]


def test_after_each_pass(dump):
    arguments = "repeat --arg f64[80] --arg 9"
    shown = dump(f"{arguments} --after all")
    headings = [line.split()[2].rstrip(":") for line in shown.splitlines() if line.startswith("# after")]
    assert headings == ["trace", *PASSES]
    assert dump(f"{arguments} --after fuse").strip() in shown
    function = sg.to_static(sys.modules["dumped"].repeat, backend="native")
    planned = function._specialise((np.ones(80), 9), {})[0].executable.plan.program
    assert dump(f"{arguments} --after {headings[-1]}").strip() == str(planned)


def test_after_each_transformation_of_loops(dump):
    arguments = "repeat --arg f64[80] --arg 9"
    assert "lanes" not in dump(f"{arguments} --after nests")
    assert "lanes" in dump(f"{arguments} --after vectorise")
    assert dump(f"{arguments} --after {list(TRANSFORMATIONS)[-1]}") == dump(f"{arguments} --stage loops")


ODD = "größe --arg f64[3]"


def test_colour_is_for_terminals(dump, monkeypatch):
    assert "\x1b" not in dump(f"{ODD} --lines")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert dump(ODD).startswith("\x1b[35mprogram\x1b[0m größe")
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in dump(ODD)


def test_names_and_strings_stay_out_of_llvm(dump):
    text = dump(f"{ODD} --stage llvm")
    binding.parse_assembly(text).verify()
    assert "script" not in text


def test_dot_draws_functions():
    text = """function &f(%x: f64) { %y = sin(%x)  return %y }
        program p(%a: f64) { %b = call(%a, callee=&f)  return %b }"""
    graph = as_dot(parse(text, OPS))
    assert "function &amp;f" in graph and "sin(%x)" in graph and "callee=&amp;f" in graph


def test_dot(dump):
    graph = dump(f"{ODD} --format dot")
    assert graph.startswith("digraph") and graph.count("subgraph cluster") == 2
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    drawn = subprocess.run(["dot", "-Tsvg"], input=graph.encode(), capture_output=True, check=True)
    assert not drawn.stderr
    assert all(
        part in html.unescape(drawn.stdout.decode()) for part in ("%länge", "</script><b>", "\\\\N", "&amp;")
    )


class Page(html.parser.HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.linked, self._line = [], {}, None

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        assert not {"src", "href"} & dict(attrs).keys()
        if tag == "div":
            self._line = dict(attrs).get("data-line")

    def handle_data(self, data):
        self.linked[self._line] = self.linked.get(self._line, "") + data


def test_html(dump, folder):
    assert dump(f"{ODD} --format html --after all -o page.html") == ""
    (page := Page()).feed((folder / "page.html").read_text(encoding="ascii"))
    assert page.tags.count("script") == 1 and "b" not in page.tags
    for source, rewritten, ir in [
        ("if länge[0] < 0:", "run_if(", "= less("),
        ("raise ValueError('</script>", "raise call(ValueError", "raise(error="),
        ("return x + x", "return x + x", "= add("),
    ]:
        assert any(source in text and rewritten in text and ir in text for text in page.linked.values())


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("norm.ssa x.npy", {"result": 14}),
        ("norm.ssa --arg x=x.npy --grad 0 --backend interpreter", {"result": [0, 2, 4, 6]}),
        ("tail.ir x.npy --backend interpreter 1", {"result": [1, 2]}),
        ("tail.ir numbered.npz", {"result": [2, 3]}),
        ("dumped.py:put put.npz", {"result": 3, "x": [[0, 0, 0], [1, 1, 1]]}),
        ("dumped.py:put put.npz --grad 0,2", {"result.0": np.zeros((2, 3)), "result.1": [2, 2, 2]}),
        ("dumped.py:größe x.npy", {"result.doubled": [0, 2, 4, 6]}),
    ],
)
def test_run(run, tmp_path, command, expected):
    assert run(f"run {command} -o {tmp_path}/out.npz") == (0, "", [])
    with np.load(tmp_path / "out.npz") as saved:
        np.testing.assert_equal(dict(saved), expected)


posix_only = pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd and named pipes")


def redirected(run, monkeypatch, command):
    """The bytes that reach a file from a standard output like that of Windows."""
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252", newline="\n"))
    assert run(command)[0] == 0
    return sys.stdout.buffer.getvalue()


@pytest.mark.parametrize("option", ["", "-o -", pytest.param("-o /dev/stdout", marks=posix_only)])
def test_a_redirected_dump_is_utf8_and_reads_back(run, monkeypatch, tmp_path, option):
    text = redirected(run, monkeypatch, f"dump dumped.py:twice --arg f64[2] {option}")
    (tmp_path / "again.ir").write_bytes(text.replace(b"%x", "%λ".encode()))
    again = redirected(run, monkeypatch, f"dump {tmp_path}/again.ir {option}")
    assert again.decode() == text.decode().replace("%x", "%λ")
    assert not os.path.exists("-")


def test_an_archive_has_standard_output_to_itself(run, monkeypatch):
    archive = redirected(run, monkeypatch, "run dumped.py:loud 1.5 --backend interpreter -o -")
    assert np.load(io.BytesIO(archive))["result"] == 2.5


@posix_only
@pytest.mark.parametrize("through_a_link", [False, True])
def test_output_to_an_open_descriptor_keeps_what_is_there(run, tmp_path, through_a_link):
    with open(tmp_path / "log", "ab", buffering=0) as log:
        (link := tmp_path / "link").symlink_to(name := f"/dev/fd/{log.fileno()}")
        log.write(b"before")
        assert run(f"run norm.ssa x.npy --backend interpreter -o {link if through_a_link else name}")[0] == 0
        log.write(b"after")
    logged = (tmp_path / "log").read_bytes()
    assert logged.startswith(b"before") and logged.endswith(b"after") and link.is_symlink()
    assert np.load(io.BytesIO(logged[6:-5]))["result"] == 14


@posix_only
def test_output_to_a_named_pipe(run, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert run(f"dump norm.ssa -o {pipe}") == (0, "", [])
        assert reader.read().decode() == run("dump norm.ssa")[1]
    assert pipe.is_fifo()


def test_run_prints_without_a_file(run):
    assert run("run dumped.py:twice -1.5")[1] == "result = array(-3.)\n"


def test_run_a_layer_and_a_program(run, tmp_path):
    np.save(x := tmp_path / "x.npy", np.ones((2, 3), np.float32))
    files = os.path.join(os.path.dirname(__file__), "saving", "version_1")
    assert "0.8482" in run(f"run {files}/layer.ssa {x}")[1]
    assert run(f"run {files}/program.ssa x={x} --fetch w@GRAD")[1].startswith("w@GRAD = array([[2.],")


@pytest.mark.parametrize(
    ("command", "part"),
    [("--version", "ssagraph "), ("dump --help", "examples:"), ("run --help", "examples:")],
)
def test_help_and_version(capsys, command, part):
    with pytest.raises(SystemExit, match="0"):
        main(command.split())
    assert part in capsys.readouterr().out
