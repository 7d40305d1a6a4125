"""From its third call on, a program is entered by generated code, which must be no more trusting."""

import collections
import enum
import itertools
import types

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.trace.objects.signatures import signature, signature_for_any_size
from ssagraph.trace.state.shortcuts import shortcut

Pair = collections.namedtuple("Pair", "first second")
Name = enum.StrEnum("Name", "a b")
SQUARE = np.ones((2, 2))
# fmt: off
VALUES = [
    SQUARE, SQUARE.T, SQUARE[0], SQUARE[:, 0], SQUARE[:1], SQUARE[::-1], SQUARE.view(np.int64),
    SQUARE.astype(">f8"), np.broadcast_to(SQUARE, (2, 2)), np.ma.array(SQUARE), np.array(1.0), np.float64(1),
    1, 2, 2**63, True, False, 1.0, 1j, None, "a", Name.a, Name.b, (), (1,), [1], (1, 2), Pair(1, 2), range(2),
    {}, {"a": 1}, {Name.a: 1}, {"a": 1, "b": 1}, {"b": 1, "a": 1}, {1: 1}, {1.0: 1},
    np, np.sin, np.sum, float, np.dtype("f8"), types.SimpleNamespace(), (one := lambda: 1), lambda: 2,
    types.FunctionType(one.__code__, {}), collections.OrderedDict(), np.ones((3, 3)),
]
# fmt: on


@pytest.mark.parametrize("describe", [signature, signature_for_any_size])
def test_shortcuts_agree_with_signatures(describe):
    tested = 0
    for example, other in itertools.product(VALUES, repeat=2):
        if quick := shortcut(describe, example, describe(example)):
            template, *objects = quick
            source = template.format(*(f"objects[{k}]" for k in range(len(objects))), x="x")
            holds = eval(source, {"objects": objects, "x": other})
            assert holds == (describe(other) == describe(example)), (example, other)
            tested += 1
    assert tested > 10 * len(VALUES)


def warm(function, *args, **kwargs):
    for _ in range(3):
        function(*args, **kwargs)
    assert function._hot
    return function


SCALE = 2


def shift(x):
    return x + 1


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_changes_outside_are_seen(backend, monkeypatch):
    state, table = types.SimpleNamespace(bias=np.ones(2)), {"power": 1}

    def plain(x, *, sign=1):
        return shift(x) ** table["power"] * SCALE * sign + state.bias

    x = np.arange(2.0)
    function = sg.to_static(plain, backend=backend)
    for change in [
        lambda: state.bias.fill(3),
        lambda: setattr(state, "bias", np.ones((1, 2), np.float32)),
        lambda: table.update(power=2),
        lambda: monkeypatch.setitem(globals(), "SCALE", 0.5),
        lambda: monkeypatch.setattr(shift, "__code__", (lambda x: x - 5).__code__),
        lambda: plain.__kwdefaults__.update(sign=-1),
    ]:
        warm(function, x)
        change()
        np.testing.assert_array_equal(function(x), plain(x), strict=True)
    warm(function, x)
    np.testing.assert_array_equal(function(x, sign=3), plain(x, sign=3), strict=True)
    del table["power"]
    with pytest.raises(KeyError):
        function(x)


def spread(a, b):
    a[0] += 1
    b[-1] *= a[0]
    return b.sum()


def test_arguments_that_come_to_overlap_are_noticed():
    function = warm(sg.to_static(spread, backend="native"), np.ones(3), np.ones(3))
    for pick in (lambda m: (m, m), lambda m: (m, m[:]), lambda m: (m[:], m[:]), lambda m: (m, m.copy())):
        for _ in range(3):
            got, wanted = np.arange(3.0), np.arange(3.0)
            assert function(*pick(got)) == spread(*pick(wanted))
            np.testing.assert_array_equal(got, wanted)


def test_sizes_that_were_equal_may_differ():
    function = sg.to_static(lambda a, b: a.sum() + len(b), backend="native")
    for n in (2, 3, 4, 5):
        warm(function, np.ones(n), np.ones(n))
    assert function(np.ones(6), np.ones(2)) == 8


def test_results_keep_their_structure_and_identities():
    def plain(x, settings, zero):
        y = x + zero
        shared = [y, 1.5]
        return {"pair": Pair(x, y), 3: shared, "again": shared, "rest": (settings, None, y.sum(), ())}

    x, settings = np.ones(2), {"a": 1}
    for zero in (0.0, np.array(0.0)):
        function = warm(sg.to_static(plain, backend="native"), x, settings, zero)
        got, later = function(x, settings, zero), function(x, settings, zero)
        np.testing.assert_equal(got, plain(x, settings, zero))
        assert got["pair"].first is x and got["pair"].second is got[3][0]
        assert got[3] is got["again"] and got[3] is not later[3] and got["rest"][0] is settings


def swap(u, v, steps):
    for _ in range(steps):
        u += 1
        u, v = v, u
    return u


@pytest.mark.parametrize("order", "CF")
def test_written_arguments_get_their_own_values(order):
    function = sg.to_static(swap, backend="native")
    for steps in [1, 1, 1, 2, 3, 4, 5, 6]:
        got, wanted = ([np.full((2, 2), k, order=order) for k in (0.0, 10.0)] for _ in range(2))
        assert function(*got, steps) is got[steps % 2]
        swap(*wanted, steps)
        np.testing.assert_array_equal(got, wanted)


def test_an_input_spec_is_still_enforced():
    spec = [sg.InputSpec([None, 2], "float64")]
    function = sg.to_static(lambda x, n: x.sum() * n, input_spec=spec, backend="interpreter")
    for n in range(1, 5):
        warm(function, np.ones((n, 2)), n)
    assert function(n=2, x=np.ones((7, 2))) == 28
    with pytest.raises(ValueError, match="must match"):
        function(np.ones((4, 3)), 4)
    with pytest.raises(TypeError, match="must match"):
        function(np.ones((4, 2), np.float32), 4)
