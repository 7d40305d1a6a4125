"""The printer and the parser."""

import random
import re

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.ir import ParseError, parse, parser, verify
from ssagraph.ops import OPS
from ssagraph.runtime.interpreter import Interpreter
from ssagraph.runtime.pipeline import Target, make_plan


def branches_and_masks(x, index):
    for k in range(3):
        if x[k] > 0:
            x[index] = x[k] * 2
    return (x[x > 0] ** 2).sum()


def shrinks_until_done(x, index):
    total = 0
    while x.size > 1:
        total += np.sin(x[::-1] * x).sum()
        x = x[x < x.max()]
    return total * 1.0


def odd_literals(x, index):
    z = (x * (1 - 2j) + np.array([0.1, -0.0, 1e-300, 3], np.float32)).astype(np.complex64)
    if index[0] < 0:
        raise ValueError('a "quoted" message, # and no comment')
    return np.minimum(np.abs(z), np.inf).sum() + np.where(x > 9, np.nan, -1e-7).max()


def stencil(x, index):
    wide = (x[:, None] * np.arange(100.0)).ravel()
    return np.sin(wide[2:] - wide[:-2] * wide[1:-1]).sum()


FUNCTIONS = [branches_and_masks, shrinks_until_done, odd_literals, stencil]


def arguments():
    return np.array([0.5, -1.0, 2.0, 1.5]), np.array([3, 1])


def run(program):
    return Interpreter(make_plan(program, {}, Target()))(arguments())


@pytest.mark.parametrize("front", [sg.to_static, sg.grad])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_round_trip(function, front):
    traced = front(function).program(*arguments())
    planned = make_plan(traced, {}, Target(fuses_loops=True)).program
    for program in (traced, planned):
        parsed = parse(program.text(source=True), OPS)
        verify(parsed)
        assert str(parsed) == str(program)
    np.testing.assert_equal(run(parse(str(traced), OPS)), run(traced))


def test_text_shows_names_types_and_source_lines():
    def scaled(values, factor):
        doubled = values * factor
        return doubled

    text = sg.to_static(scaled).program(np.ones((2, 3), np.float32), 0.5).text(source=True)
    assert "program scaled(%values: f32[2,3], %factor: float)" in text
    assert "%doubled: f32[2,3] = multiply(%values, %factor)" in text
    assert "doubled = values * factor" in text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("program f(%x: f65) { return %x }", "line 1, column 15: expected a type"),
        ("program f() {\n  return %x }", "line 2, column 10: %x is not defined"),
        ("program f(%x: f64) { %y = frob(%x) return %y }", "unknown op frob"),
        ("program f(%x: f64) { %y, %z = sin(%x) return %y }", "sin has 1 results, not 2"),
        ("program f(%x: f64[2], %y: f64[3]) { %z = add(%x, %y) return %z }", "ill-typed add"),
        ("program f(%x: f64) { return %x", "found the end"),
        ("\ufeffprogram f() {\r\n\r\n  yield }", "line 3, column 3: expected an operation or return"),
        ("program f(%x) { return %x }", "line 1, column 11: the parameter %x needs a type"),
        ("program f() { raise(error=SystemExit()) return }", "found SystemExit"),
        ("program f() { return @numpy.load }", "not one of the numeric functions"),
        ("program f() { return i8(300) }", "not a literal of type i8"),
        ("program f() { return \x1b[2J }", r"found \\x1b"),
        pytest.param("program f() { return " + "9" * 5000, "at most 400 digits", id="digits"),
        pytest.param("program f() { return " + "[" * 5000, "nest more than 100", id="brackets"),
        pytest.param("program f() {" + "if(True) {" * 5000, "nest more than 100", id="regions"),
        pytest.param(f"program f(%x: f64[{'1,' * 64}1])", "at most 64 axes", id="axes"),
    ],
)
def test_bad_text_is_located(text, message):
    with pytest.raises(ParseError, match=message):
        parse(text, OPS)


def test_text_has_a_limit_of_size():
    with pytest.raises(ParseError, match="more than 33,554,432 characters"):
        parse(" " * (parser.MOST_CHARACTERS + 1), OPS)


def test_the_deepest_program_compiles():
    depth = parser.MOST_NESTING - 3
    text = "".join(f"%y{k} = if(%c) {{" for k in range(depth)) + f"%y{depth} = sin(%x)"
    text += "".join(f" yield %y{k} }} {{ yield %x }}" for k in range(depth, 0, -1))
    program = parse(f"program f(%x: f64[2], %c: bool) {{ {text} return %y0 }}", OPS)
    (result,) = Interpreter(make_plan(program, {}, Target()))([np.ones(2), True])
    np.testing.assert_array_equal(result, np.sin(np.ones(2)))


@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \t\n\n"])
def test_text_survives_editors(line_end):
    program = sg.to_static(odd_literals).program(*arguments())
    assert str(parse("\ufeff\n" + program.text(source=True).replace("\n", line_end), OPS)) == str(program)


@pytest.mark.parametrize("name", ["inf", "return", "größe", "<lambda>", 'a"b\n}', ""])
def test_any_name_and_the_sign_of_nan_come_back(name):
    program = parse("program f() { return -nan, nan, f32(-nan) }", OPS)
    program.name = name
    parsed = parse(str(program), OPS)
    assert (parsed.name, np.signbit(parsed.body.results).tolist()) == (name, [True, False, True])


@pytest.mark.filterwarnings("error")
def test_mangled_text_gives_only_the_parsers_error():
    texts = [str(sg.grad(function).program(*arguments())) for function in FUNCTIONS[:3]]
    pieces = [re.findall(r"[%\w.]+|\s+|.", text) for text in texts]
    extras = [
        "\0",
        '"',
        "\\",
        "²",
        "٣",
        "1e999",
        "-",
        "@",
        "@numpy.i0",
        ":+",
        "%",
        "None",
        "f16(1e9)",
        "AxisError(",
    ]
    words, generator, accepted = sorted({*extras, *OPS}.union(*pieces)), random.Random(0), 0
    for _ in range(1200):
        mangled = list(generator.choice(pieces))
        for _ in range(generator.randint(1, 2)):
            start = generator.randrange(len(mangled))
            mangled[start : start + generator.choice([0, 1, 1, 1, 5])] = generator.choices(
                words, k=generator.randrange(2)
            )
        try:
            parse("".join(mangled), OPS)
            accepted += 1
        except ParseError as error:
            assert re.match(r"line \d+, column \d+: ", str(error))
    assert 0 < accepted < 600


def test_a_program_in_a_notebook():
    def refuses(x):
        raise ValueError("<script>")

    shown = sg.to_static(refuses).program(1.0)._repr_html_()
    assert shown.startswith("<pre") and "&lt;script&gt;" in shown and "<script>" not in shown
    assert "program" in sg.static.Program()._repr_html_()
