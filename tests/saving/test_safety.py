"""A program that has lost its checks, or has other numbers in it, touches nothing outside its arrays."""

import contextlib
import math
import random
import re

import numpy as np
import pytest

import ssagraph as sg
from generated.outlining import keeping_calls
from ssagraph.api.saving.archive import BadFile
from ssagraph.api.saving.manifest import read_program
from ssagraph.api.saving.wrapping import as_function
from ssagraph.ir import INT, Region, Span, map_values
from ssagraph.paddle.saving import restore
from ssagraph.transforms.safety import Checked

HEAD = "program f(%n: int, %x: f64[%n], %i: int, %at: i64[2]) {"
HUGE = 2**62
# With x of length 4, i = 4 and at = [1, 4].
UNSAFE = [
    "%y = slice(%x, [%i])",
    "%y = slice(%x, [-1])",
    "%y = slice(%x, [1:+%i])",
    "%y = slice(%x, [2:+%i:-1])",
    f"%y = slice(%x, [0:+5:{HUGE}])",
    "%k = subtract(3, %i)  %y = slice(%x, [0:+%k])",
    "%y = set_slice(%x, [0:+2:%i], f64(1))",
    "%y = add_slice(%x, [%i:+1], f64(1))",
    "%y = index_get(%x, [%at])",
    "%back = negative(%at)  %y = index_put(%x, [%back], 1.0, accumulate=False)",
    '%v = slice(%x, [0:+2])  %y = index_combine(%x, [%at], %v, of="maximum")',
    "%y, %z = index_put_grad(%x, [%at], [2], value_type=f64, accumulate=False)",
    "%y = reshape(%x, [%i, 2])",
    "%y = append(%x, %x, %i)",
    "%k = add(%i, 1)  %y = truncate(%x, %k)",
    "%m = equal(%x, %x)  %y = nonzero(%m, 1)",
    "%k = negative(%i)  %y = iota(%k)",
    f"%y = broadcast(%x, [{HUGE}, %i, %n])",
    f"%k = maximum(%i, 0)  %w = multiply(%k, {HUGE // 2})  %p = minimum(%w, 3)  %y = slice(%x, [%p])",
    f"%k = maximum(%i, {2**63})  %p = minimum(%k, 9)  %y = iota(%p)",
    "%a = reshape(%x, [2, 2])  %y = det([%a], [[%i]], 5)",
    "%a = reshape(%x, [1, 4])  %y = cholesky([%a], [[1, 4]], 5)",
    '%y = rfft(%x, %i, %i, axis=0, norm="ortho")',
    "%y = for(5, [%x]) (%j: int, %u: f64[%n]) { %v = set_slice(%u, [%j], f64(0))  yield %v }",
]


def function_of(text):
    return restore(as_function(read_program(text, "text")))


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize("body", UNSAFE)
def test_a_missing_check_is_put_back(body, backend):
    specs = [sg.InputSpec([None], "float64")]
    function = sg.to_static(function_of(f"{HEAD} {body}  return %y }}"), input_spec=specs, backend=backend)
    with pytest.raises((ValueError, OverflowError), match=r"damaged|too big|64 bits"):
        function(np.ones(4), np.int64(4), np.array([1, 4]))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%y = copy(%x)", "the op copy is not part"),
        ("%y = fused() { %z = sin(%x)  yield %z }", "the op fused is not part"),
        ("%a = slice(%x, [0:+2])  %y = overwrite(%x, [1:+2], %a)", "the op overwrite is not part"),
        ('%y = scan(%x, of="less", axis=0)', "do not go together"),
        ('%y = scan(%x, of="add", axis=False)', "scan takes"),
        ("%a = slice(%x, [0:+2])  %y = add(%a, f64[2](1, 2))", "add takes"),
        ("%y = det([%x], [[]], 2)", "do not go together"),
        ('%y = foreign(["f.npy"], [[]], function=@numpy.load, elements=[f64])', "not one of the numeric"),
        ("%y = foreign([@numpy.i0], [[]], function=@numpy.i0, elements=[f64])", "foreign takes"),
        ("%y = foreign([%x], [[]], function=@numpy.float64, elements=[f64])", "not among the functions"),
        ("%y = foreign_effect([%x], [[]], function=@numpy.i0, elements=[f64])", "some other effect"),
        ('%y = custom_vjp(%x, [[%x], []], [], rule="program r(%g: f64[9]) { return %g }")', "does not fit"),
        ("%y: f64[9] = sin(%x)", "ill-typed sin"),
    ],
)
def test_what_no_check_can_make_safe_is_refused(body, message):
    with pytest.raises(BadFile, match=message):
        function_of(f"{HEAD} {body}  return %y }}")


def test_a_custom_rule_gets_its_checks():
    rule = "program r(%n: int, %g: f64[%n]) { %h = slice(%g, [1:+%n])  return %h }"
    body = f'%y = custom_vjp(%x, [[%x], []], [%n], rule="{rule}")  %s = sum(%y, axes=[0])'
    with pytest.raises(ValueError, match="out of bounds"):
        sg.grad(function_of(f"{HEAD} {body}  return %s }}"))(np.ones(4), 0, np.array([0, 0]))


def test_a_function_gets_its_checks():
    function = "function &g(%n: int, %x: f64[%n], %i: int) { %y = slice(%x, [%i])  return %y }"
    for position in ("%i", "4"):
        loaded = function_of(f"{function} {HEAD} %y = call(%n, %x, {position}, callee=&g)  return %y }}")
        with keeping_calls(), pytest.raises(ValueError, match="out of bounds"):
            loaded(np.ones(4), 4, np.array([0, 0]))


def test_a_function_is_within_the_format_too():
    with pytest.raises(BadFile, match="the op copy is not part"):
        function_of(
            f"function &g(%x: f64) {{ %y = copy(%x)  return }} {HEAD} call(f64(1), callee=&g) return }}"
        )
    with pytest.raises(BadFile, match="call takes"):
        function_of(f"function &g() {{ return }} {HEAD} call(callee=&g, updates=[]) return }}")


def test_calls_that_stand_for_too_many_operations_are_refused():
    levels = [f"function &g{k + 1}() {{ call(callee=&g{k}) call(callee=&g{k}) return }}" for k in range(40)]
    with pytest.raises(BadFile, match="with its calls inlined"):
        function_of(
            f"function &g0() {{ %x = iota(1) return }} {' '.join(levels)} {HEAD} call(callee=&g40) return }}"
        )


def test_checks_that_can_be_proved_are_left_out():
    def stencil(x):
        for i in range(1, len(x) - 1):
            x[i] = x[i - 1] + x[i + 1 :].sum()

    program = sg.to_static(stencil, input_spec=[sg.InputSpec([None], "float64")]).program(np.ones(9))
    assert "check" not in str(function_of(str(program)).program(np.ones(9)))


def run_strictly(region, values):
    """Interprets a region, and asserts what native code takes on trust."""
    for operation in region.operations:
        name = operation.kind.name
        args = [
            (lambda *given, body=arg: run_strictly(body, values | dict(zip(body.params, given))))
            if isinstance(arg, Region)
            else map_values(values.__getitem__, arg)
            for arg in operation.args
        ]
        if name.endswith("slice") or name.startswith("index_"):
            assert_inside(np.shape(args[0]), args[1])
        shapes = (
            [] if operation.regions else [map_values(values.get, x.type.shape) for x in operation.results]
        )
        assert all(size >= 0 for shape in shapes for size in shape)
        if any(math.prod(shape) > 10**5 for shape in shapes) or (name == "for" and args[0] > 100):
            raise MemoryError
        try:
            results = operation.kind.run(*args, **operation.attrs)
        except (ValueError, IndexError) as error:
            assert name in ("check", "raise", "for", "if"), f"{name}: {error}"
            raise
        results = results if isinstance(results, list) else [results]
        values.update(zip(operation.results, results))
        for value, result in zip(operation.results, results):
            assert np.shape(result) == map_values(values.__getitem__, value.type.shape), name
    return map_values(values.__getitem__, region.results)


def assert_inside(shape, index):
    spans = [entry for entry in index if isinstance(entry, Span)]
    if all(span.size for span in spans) and all(np.size(x) for x in index if not isinstance(x, Span)):
        for entry, size in zip(index, shape):
            is_span = isinstance(entry, Span)
            ends = [entry.start, entry.start + (entry.size - 1) * entry.step] if is_span else np.ravel(entry)
            assert all(0 <= end < size for end in ends)


def busy(x, at):
    y = x.reshape(-1, 2)[::-1] * x[:2]
    for i in range(1, len(y)):
        y[i] = np.sin(y[i - 1]) * y[i:].sum()
    y[at] = y[at, ::-1] * 2
    return (y[y > 0] ** 2).sum()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("front", [sg.to_static, sg.grad])
def test_random_edits(front):
    arrays = [np.linspace(0.5, 1, 8), np.array([1, -1])]
    text = str(front(sg.to_static(busy, input_spec=[sg.InputSpec([None], "float64")])).program(*arrays))
    text = re.sub(r" *check\(.*\n", "", text)
    # With the types of results left to the shape rules, most edits give a valid program.
    text = re.sub(r"(?m)^.* = ", lambda results: re.sub(r": \w+(\[.*?\])?", "", results[0]), text)
    numbers = list(re.finditer(r"(?<=[\[(+: ])(-?\d+|%\d+|%n)(?=[\]):,])", text))
    generator, stopped = random.Random(0), 0
    for _ in range(60):
        spot = generator.choice(numbers)
        new = generator.choice(["-1", "0", "1", "2", "3", "9", "%n", str(HUGE), str(-(2**63))])
        with contextlib.suppress(BadFile, MemoryError):
            program = read_program(text[: spot.start()] + new + text[spot.end() :], "text")
            body, given = Checked().rebuild(program.body), iter(arrays)
            try:
                run_strictly(body, {x: 8 if x.type == INT else next(given) for x in body.params})
            except (ValueError, OverflowError):
                stopped += 1
    assert stopped > 5
