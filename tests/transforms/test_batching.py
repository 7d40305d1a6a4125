"""`vmap` of a time loop takes a shape that can run across items."""

import numpy as np
import pytest

import ssagraph as sg
from ssagraph.ir import parse
from ssagraph.ops import OPS
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.products import Matmul
from ssagraph.ops.slicing import append
from ssagraph.transforms.lowering import lower

RNG = np.random.default_rng(0)
ITEMS, STEPS = 7, 5
SIGNALS, RATES, WEIGHTS = RNG.random((ITEMS, STEPS)), RNG.random(ITEMS), RNG.random((16, 16)) / 8


def recurrence(signal, rate):
    level = 0.5
    for t in range(len(signal)):
        level = rate * level * (1 - level) + signal[t]
    return level


def trajectory(signal, rate):
    state, states = signal[:2], []
    for force in signal:
        state = state + rate * np.array([state[1], force - np.sin(state[0])])
        states.append(state)
    return np.array(states)


def network(signal, rate):
    state, outputs = np.zeros(16), np.zeros(len(signal))
    for t in range(len(signal)):
        state = np.tanh(WEIGHTS @ state + rate * signal[t])
        outputs[t] = state @ state
    return outputs


def square_root(signal, rate):
    root = rate
    while abs(root * root - rate) > 1e-12:
        root = 0.5 * (root + rate / root)
    return root


def total_of(function):
    return lambda signal, rate: np.sum(function(signal, rate))


@pytest.mark.parametrize("function", [recurrence, trajectory, square_root, sg.grad(total_of(trajectory))])
def test_items_are_the_outer_loop_and_nothing_in_it_orders_them(function):
    (loop,) = [op for op in sg.vmap(function).program(SIGNALS, RATES).body.operations if op.regions]
    assert loop.head == ITEMS
    assert [param.type.shape[0] for param in loop.params] == [ITEMS]
    assert not any(op.kind.has_effect or op.kind is append for op in loop.body.walk())


@pytest.mark.parametrize(
    ("rows", "term", "is_filled"), [(4, "%x", False), (5, "%x", True), (4, "%last", True)]
)
def test_an_array_is_filled_unless_a_loop_sets_all_its_rows_and_reads_none(rows, term, is_filled):
    text = f"""program f(%x: f64[2]) {{
      %zeros = broadcast(f64(0.0), [{rows}, 2])
      %all = for(4, [%zeros]) (%i: int, %a: f64[{rows},2]) {{
        {"%last = slice(%a, [3, 0:+2])" * (term == "%last")}
        %b = set_slice(%a, [%i, 0:+2], {term})
        yield %b
      }}
      return %all
    }}"""
    (init,) = lower(parse(text, OPS).body).operations[-1].inits
    assert init.operation.kind.name == ("broadcast" if is_filled else "empty")


@pytest.mark.parametrize("function", [network, sg.grad(total_of(network))])
def test_a_shared_matrix_multiplies_all_the_items_at_once(function):
    operations = list(sg.vmap(function).program(SIGNALS, RATES).body.walk())
    assert {op.head for op in operations if isinstance(op, LoopOperation)} == {STEPS}
    assert (ITEMS, 16) in [op.result.type.shape for op in operations if isinstance(op.kind, Matmul)]


@pytest.mark.parametrize("function", [recurrence, trajectory, network, square_root])
def test_values_and_derivatives_are_those_of_a_loop_of_calls(function):
    def each(rates):
        return np.array([function(*item) for item in zip(SIGNALS, rates, strict=True)])

    slopes = ((each(RATES + 1e-6) - each(RATES - 1e-6)) / 2e-6).reshape(ITEMS, -1).sum(axis=1)
    np.testing.assert_allclose(sg.vmap(function)(SIGNALS, RATES), each(RATES))
    for derivative in (sg.vmap(sg.grad(total_of(function), 1)), sg.grad(total_of(sg.vmap(function)), 1)):
        compiled = sg.to_static(derivative, backend="interpreter")
        np.testing.assert_allclose(compiled(SIGNALS, RATES), slopes, rtol=1e-5)
