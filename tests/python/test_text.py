"""Printing, formatting, messages and warnings."""

import warnings

import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, compiled, function

PRINTS = [
    "print(); print('a', k, x, sep='|', end='!', flush=True); x[0] = 4; print(x, file=sys.stderr)",
    "print([x[0], (k, float(x[1]))], {'a': x[:2]}, Point(k, None), x.dtype, x.shape, np.array(k), x > 0)",
    "s = 0\nfor v in x:\n if v > 0: s += v\n print(s, repr(s))",
    "print(f'{x[0]:.2f} {k!r:>{k + 12}} {x=} {{}}' + str(k), '%5.1f %d' % (x[1], k), "
    "'{} {a}'.format(k, a=x))",
    "t = f'{x}'; x[0] = 7; t += '.'; print('<' + t, ', '.join(f'{v:g}' for v in x), format(x[0], 'e'))",
    "try: raise ValueError('bad', k)\nexcept ValueError as e: print(e, repr(e))",
]


@pytest.mark.parametrize("body", PRINTS)
def test_print(body):
    agree(body)


def test_print_from_native_code():
    agree("\n".join(PRINTS), "native")


def test_print_happens_once_under_grad(capsys):
    gradient = sg.grad(function("for v in x[:2]: print(v * 2)\nreturn (x * x).sum()"))
    assert gradient(*INPUTS[0]).tolist() == [1, -3, 4, 0.5]
    assert capsys.readouterr().out == "1.0\n-3.0\n"


@pytest.mark.parametrize(
    "body",
    [
        "d = {'w0': x, 'w1': -x}\nfor i in range(2): x = x * d[f'w{i}']\nreturn x",
        "return {f'k{k}': 1}, f'{k}'.zfill(3), len('%d' % k), int(str(k)), isinstance(f'{x}', str)",
    ],
)
def test_text_that_python_needs_is_made_while_tracing(body):
    agree(body)


@pytest.mark.parametrize("use", ["t < '1'", "len(t)", "t.split()", "t in 'abc'", "'a'.startswith(t)"])
def test_other_uses_are_refused(use):
    with pytest.raises(sg.CompileError):
        compiled(f"t = f'{{x[0]}}'\nreturn {use}")(*INPUTS[0])


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize(
    ("body", "kind", "args"),
    [
        ("if x[0] < 0: raise ValueError(f'{x[0]:.1f} at {k}')", ValueError, ("-0.8 at 3",)),
        ("for i in range(4): assert x[i] > -2, 'at %d' % i", AssertionError, ("at 1",)),
        ("if k > 1: raise KeyError(k, x[1])", KeyError, (3, -3.0)),
    ],
)
def test_exception_holds_run_time_values(body, kind, args, backend):
    f = compiled(body, backend)
    f(*INPUTS[0])
    with pytest.raises(kind) as caught:
        f(*INPUTS[1])
    assert caught.value.args == args


def test_warnings():
    body = (
        "with warnings.catch_warnings():\n warnings.simplefilter('ignore')\n warnings.warn('hidden')\n"
        "if k > 1: warnings.warn(f'k is {k}', RuntimeWarning)"
    )
    f = compiled(body)
    with warnings.catch_warnings(record=True, action="always") as given:
        for args in INPUTS * 2:
            f(*args)
    assert [(str(w.message), w.category) for w in given] == [("k is 3", RuntimeWarning)] * 2
