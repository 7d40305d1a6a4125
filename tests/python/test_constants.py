"""The standard library: calls on constants are made while tracing, and the rest is traced from its source."""

import datetime
import decimal
import fractions
import functools
import inspect
import json
import os
import pathlib

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, function

IMPORTS = """import colorsys, datetime, enum, importlib, importlib.metadata, inspect
import json, os, re, string, struct, typing
from decimal import Decimal, ROUND_HALF_UP
from fractions import Fraction
from pathlib import Path
"""


def static(f):
    return sg.to_static(f, backend="interpreter")


@pytest.mark.parametrize(
    "body",
    [
        "return x[: int(Decimal('2.5').quantize(Decimal('1'), rounding=ROUND_HALF_UP))], Decimal(1) / 3",
        "return x * float(Fraction(1, 3) + 1), Fraction(1, 3) * x[0], x[0] < Fraction(1, 2), Fraction(3, "
        "6).denominator",
        "m = re.match(r'(\\w)(\\d+)', 'R12')\nreturn x * int(m.group(2)), m[1], re.compile('a').sub('b', "
        "'ca')",
        "parts = re.split(',', 'a,b')\nfor v in x:\n    parts[0] = 'c'\nreturn parts, "
        "[m.start() for m in re.finditer('a', 'aba')]",
        "return str(Path('a') / 'b.txt'), Path('a/b.txt').with_suffix('.c').name, os.path.join('a', 'b')",
        "d = datetime.date(2020, 3, 1) - datetime.timedelta(days=1)\nreturn x * d.day, d, "
        "d.timetuple().tm_yday",
        "return (3, 8) <= sys.version_info < (3, 10), sys.version_info[0], sys.float_info.epsilon, "
        "'math' in sys.modules",
        "return json.loads('{\"a\": [1, 2.5]}'), json.dumps({'a': 1}), string.capwords('a b'), "
        "struct.pack('i', 1)",
        "return typing.cast(typing.Optional[int], k), typing.get_args(typing.Literal['a', 'b']), "
        "float.fromhex('0x1p1')",
        "P = collections.namedtuple('P', 'a b')\np = P(x, 2)\nreturn p.a * p.b, p._replace(b=k).b, "
        "p._asdict()",
        "return importlib.import_module('math').sqrt(4), importlib.metadata.version('numpy'), "
        "os.path.exists('/none')",
        "return inspect.isfunction(f), inspect.ismethod(x), inspect.getfullargspec(f).args, "
        "os.getenv('NONE', 'a')",
        "return colorsys.rgb_to_hsv(abs(x[0]), abs(x[1]), abs(x[2]))",
        "try:\n    Decimal('a')\nexcept ArithmeticError:\n    return os.environ.get('NONE', 2)",
        "try:\n    importlib.import_module('no_such_module')\nexcept ImportError:\n    return x",
        "import hashlib, io\nh = hashlib.md5(b'a')\nh.update(b'b')\n"
        "return h.hexdigest(), np.loadtxt(io.StringIO('1 2')), string.Template('$a').substitute(a=1)",
        "return (datetime.date(2020, 1, 1) if k > 1 else datetime.date(2021, 1, 1)).year",
        "@functools.cache\ndef fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\nreturn fib(20) * x",
        "return os.path.basename('a/b' if k > 1 else 'c/d')",
        "text, total = 'a1b22', 0\nwhile text:\n    m = re.match('[a-z]([0-9]*)', text)\n"
        "    total, text = total + int(m[1]), text[m.end() :]\nreturn total",
        "return {1, 2}.issuperset([1]), int.from_bytes(b'a', 'big'), math.floor(Fraction(7, 2))",
    ],
)
def test_agrees(body):
    agree(IMPORTS + body)


@pytest.mark.parametrize(
    "body",
    [
        "os.mkdir('made')",
        "Path('made').mkdir()",
        "open('made', 'w')",
        "os.environ['MADE'] = 'a'",
        "return re.sub('a', lambda m: print(m) or 'b', 'a')",
        "return datetime.timedelta(days=x[0]).days",
        "return x * Fraction(1, 2)",
        "import uuid\nreturn uuid.uuid4()",
    ],
)
def test_effects_and_run_time_values_are_refused(body, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(sg.CompileError):
        static(function(IMPORTS + body))(*INPUTS[0])
    assert not list(tmp_path.iterdir())
    assert "MADE" not in os.environ


def test_the_environment_is_guarded(monkeypatch):
    f = static(lambda x: x * float(os.environ.get("SCALE", "1")) + int(os.getenv("SHIFT", "0")))
    assert f(1.0) == 1
    monkeypatch.setenv("SCALE", "2")
    assert f(1.0) == 2
    monkeypatch.setenv("SHIFT", "3")
    assert f(1.0) == 5


def test_values_from_outside_are_guarded():
    f = static(lambda x, day, part: x * day.month * float(part * 3))
    assert f(1.0, datetime.date(2020, 2, 1), fractions.Fraction(1, 3)) == 2
    assert f(1.0, datetime.date(2020, 3, 1), fractions.Fraction(2, 3)) == 6
    third = static(lambda one: one / 3)
    assert len(str(third(decimal.Decimal(1)))) == 30
    with decimal.localcontext(prec=3):
        assert str(third(decimal.Decimal(1))) == "0.333"


def test_a_float_that_a_call_needs_is_guarded_and_never_differentiated():
    def f(x, width):
        return x[: int(decimal.Decimal(width * 4).to_integral_value())].sum()

    g = static(f)
    assert (g(np.ones(4), 0.5), g(np.ones(4), 0.75)) == (2, 3)
    assert static(sg.grad(f))(np.ones(4), 0.5).tolist() == [1, 1, 0, 0]
    with pytest.raises(sg.CompileError):
        static(sg.grad(lambda w: float(decimal.Decimal(w))))(0.5)


def test_tables_are_read_from_files_and_guarded(tmp_path):
    numbers, record = tmp_path / "numbers.txt", tmp_path / "record.json"

    def read(x):
        with open(numbers) as file:
            header = file.readline()
            rows = [float(line) for line in file]
        with pathlib.Path(record).open() as file:
            scale = json.load(file)["scale"]
        return x * scale * sum(rows) + np.loadtxt(numbers, skiprows=1).sum(), header

    f = static(read)
    for text, scale in (("a\n1\n2\n", 2), ("b\n1\n5\n", 2), ("b\n1\n5\n", 3)):
        numbers.write_text(text)
        record.write_text(json.dumps({"scale": scale}))
        assert f(2.0) == read(2.0)
    numbers.unlink()
    with pytest.raises(FileNotFoundError):
        f(2.0)


def test_pandas_reads_a_table(tmp_path):
    pandas = pytest.importorskip("pandas")
    f = static(lambda x: x * pandas.read_csv(tmp_path / "table.csv", sep=";")["b"].to_numpy())
    for text, expected in (("a;b\n1;2.5\n", [5]), ("a;b\n1;3.5\n2;1\n", [7, 2])):
        (tmp_path / "table.csv").write_text(text)
        assert f(2.0).tolist() == expected


def test_an_archive_is_read(tmp_path):
    def read(x):
        with np.load(tmp_path / "table.npz") as archive:
            return x * archive["a"], archive.files

    f = static(read)
    for a in ([1.0, 2.0], [3.0]):
        np.savez(tmp_path / "table.npz", a=a)
        np.testing.assert_equal(f(2.0), read(2.0))


def test_a_table_is_cached_at_the_first_call(tmp_path):
    (tmp_path / "table.txt").write_text("1 2 3")

    class Model:
        table = None

        def __call__(self, x):
            if Model.table is None:
                type(self).table = np.loadtxt(os.path.join(tmp_path, "table.txt"))
            return x @ self.table

    model = Model()
    f = static(lambda x: model(x))
    assert f(np.ones(3)) == 6
    (tmp_path / "table.txt").unlink()
    Model.table[0] = 2
    assert f(np.ones(3)) == 7


def test_a_decorator_binds_arguments_by_the_signature():
    def checked(function):
        signature = inspect.signature(function)

        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            given = signature.bind(*args, **kwargs)
            given.apply_defaults()
            return function(*given.args, **given.kwargs), list(given.arguments)

        return wrapper

    @checked
    def scaled(x, by=2.0, *, shift=1):
        return x * by + shift

    assert static(lambda x: scaled(x, shift=3))(2.0) == scaled(2.0, shift=3)
