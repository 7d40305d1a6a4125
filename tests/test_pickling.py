"""Compiled functions travel to other processes, and compile there."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ssagraph as sg

X = np.arange(3.0)


@sg.to_static(backend="interpreter")
def energy(x):
    return (x * x).sum()


class Scaled(sg.nn.Layer):
    def __init__(self):
        self.factor = 2.0

    def forward(self, x):
        return x * self.factor

    @sg.to_static(backend="interpreter")
    def total(self, x):
        return self.forward(x).sum()


def round_trip(thing):
    return pickle.loads(pickle.dumps(thing))


def test_what_can_be_imported_goes_by_name():
    assert round_trip(energy) is energy
    assert round_trip(Scaled.total) is Scaled.total
    assert round_trip(sg.grad(energy))._original is energy._original


@pytest.mark.parametrize("duplicate", [round_trip, copy.deepcopy])
def test_methods_and_layers_follow_their_own_copy(duplicate):
    layer = sg.to_static(Scaled(), backend="interpreter")
    layer(X)
    gradient, other = duplicate((sg.grad(layer.total), layer))
    other.factor = 5.0
    np.testing.assert_array_equal([other(X), gradient(X), layer(X)], [X * 5, [5] * 3, X * 2])
    np.testing.assert_array_equal(duplicate(layer.forward)(X), X * 2)


def test_closures_share_what_they_shared():
    calls, log = 0, []

    def count(x):
        nonlocal calls
        calls += 1
        log.append(x.sum())

    functions = [sg.to_static(f, backend="interpreter") for f in (count, lambda: calls)]
    (count_copy, read), log_copy = round_trip((functions, log))
    count_copy(X)
    assert (read(), log_copy, calls, log) == (1, [3], 0, [])


@sg.custom_vjp
def doubled(x):
    return x * 2


doubled.defvjp(lambda x: (x * 2, None), lambda _, g: (g * 3,))


def test_custom_rules_come_along():
    local = sg.custom_vjp(lambda x: x)
    local.defvjp(lambda x: (x, None), lambda _, g: (g * 5,))
    assert round_trip(sg.grad(sg.to_static(lambda x: local(doubled(x)), backend="interpreter")))(1.0) == 15


@pytest.mark.parametrize("send", [round_trip, copy.deepcopy, copy.copy])
def test_a_function_with_a_custom_rule_travels_on_its_own(send):
    local = sg.custom_vjp(lambda x: x)
    local.defvjp(lambda x: (local(x), None), lambda _, g: (g * 5,))
    assert send(doubled) is doubled
    assert sg.grad(sg.to_static(send(local), backend="interpreter"))(1.0) == 5


def test_settings_are_kept():
    function = round_trip(sg.to_static(lambda x: x, input_spec=[sg.InputSpec([2])], backend="interpreter"))
    assert function._backend == "interpreter"
    with pytest.raises(TypeError, match="must match"):
        function(X)


def test_another_python_is_refused(monkeypatch):
    pickled = pickle.dumps(sg.to_static(lambda x: x))
    monkeypatch.setattr(sys.implementation, "cache_tag", "cpython-99")
    with pytest.raises(pickle.UnpicklingError, match="cpython-99"):
        pickle.loads(pickled)


SENDER = """
import functools, importlib, sys, urllib.parse
import numpy as np
import ssagraph as sg

WEIGHTS, STEPS = np.arange(3.0), {"square": lambda x: x * x}

def helper(x, shift=1.0):
    return STEPS["square"](x + shift) * WEIGHTS * len(urllib.parse.uses_query[:1])

@sg.to_static
def power(x, n=2):
    return helper(x).sum() if n == 0 else 2 * power(x, n - 1)

def make(scale):
    return sg.to_static(lambda x: np.sin(x * scale).sum(), backend="interpreter")

class Net(sg.nn.Layer):
    def __init__(self):
        super().__init__()
        self.bias = 0.5

    def inner(self, x):
        return helper(x) + self.bias

    def forward(self, x):
        return self.inner(x).sum()

functions = [power, sg.grad(make(3.0))]
functions.append(sg.to_static(functools.partial(helper, shift=2.0), backend="interpreter"))
if sys.argv[1] == "cloudpickle":
    functions += [net := sg.to_static(Net(), backend="interpreter"), sg.grad(net.forward)]
x = np.ones(3)
sys.stdout.buffer.write(importlib.import_module(sys.argv[1]).dumps([(f, x, f(x)) for f in functions]))
"""
RECEIVER = """
import pickle, sys
import numpy as np
cases = pickle.load(sys.stdin.buffer)
for function, x, expected in cases + pickle.loads(__import__(sys.argv[1]).dumps(cases)):
    np.testing.assert_array_equal(function(x), expected)
"""


@pytest.mark.parametrize("pickler", ["pickle", "cloudpickle"])
def test_a_script_sends_its_functions_to_a_process_that_lacks_it(pickler, tmp_path):
    pytest.importorskip(pickler)
    script = tmp_path / "sender.py"
    script.write_text(SENDER)
    pickled = subprocess.run([sys.executable, script, pickler], stdout=subprocess.PIPE, check=True).stdout
    script.write_text("'Another file altogether.'")
    subprocess.run([sys.executable, "-c", RECEIVER, pickler], input=pickled, check=True)


def test_a_layer_and_its_optimizer_that_version_0_1_pickled_can_go_on_training():
    net, optimizer = pickle.loads((Path(__file__).parent / "saving" / "layer_0_1.pickle").read_bytes())
    assert type(net) is sg.nn.Sequential and net(sg.ones([2])).tolist() == [2, 2]
    net(sg.ones([2])).backward()
    optimizer.step()
    np.testing.assert_allclose(net[0].weight.numpy(), 0.5, rtol=1e-5)
