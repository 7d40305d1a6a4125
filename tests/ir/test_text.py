"""The printer and the parser."""

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.ir import ParseError, parse, verify
from ssagraph.ops import OPS
from ssagraph.passes.pipeline import Target, make_plan
from ssagraph.runtime.interpreter import Interpreter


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
    ],
)
def test_bad_text_is_located(text, message):
    with pytest.raises(ParseError, match=message):
        parse(text, OPS)
