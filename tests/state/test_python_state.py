"""Objects, containers, globals and lists that the function changes: compiled, as in Python."""

import copy
import logging
from collections import namedtuple
from dataclasses import dataclass, field

import numpy as np
import pytest

import ssagraph as sg
from check import compare

Pair = namedtuple("Pair", "position value")
CALLS = 0
LEVEL = 0.0


def agree(function, *calls, backend="interpreter"):
    """Results and arguments afterwards, for each tuple of arguments."""
    compiled = sg.to_static(function, backend=backend)
    for args in calls:
        expected_args, actual_args = copy.deepcopy(args), copy.deepcopy(args)
        compare(compiled(*actual_args), function(*expected_args), "result", None)
        compare(actual_args, expected_args, "arguments", None)
    return compiled


def vectors(size=6):
    return [(np.random.default_rng(seed).normal(size=size),) for seed in range(3)]


@dataclass
class Account:
    balance: float = 0.0
    peaks: dict = field(default_factory=lambda: {"high": 0.0, "count": 0})

    @property
    def is_overdrawn(self):
        return self.balance < 0

    def pay(self, amount):
        self.balance += amount
        if self.balance > self.peaks["high"]:
            self.peaks["high"] = self.balance
            self.peaks["count"] += 1


class Strict(Account):
    def pay(self, amount):
        super().pay(amount - 1.0 if self.is_overdrawn else amount)


def local_object(x):
    account = Strict(1.0)
    for amount in x:
        account.pay(amount)
    return account


def object_replaced_each_iteration(x):
    state = Account()
    for amount in x:
        state = Account(np.sin(state.balance) + amount)
    return state.balance


def nonlocal_counter(x):
    total = 0.0

    def add(value):
        nonlocal total
        if value > 0:
            total += value

    for value in x:
        add(value)
    return total


def list_items_in_a_loop(x):
    extremes = [x[0], x[0]]
    for value in x:
        extremes[0], extremes[1] = min(extremes[0], value), max(extremes[1], value)
    return extremes


def filtered_records(x):
    found = []
    for i in range(len(x)):
        if x[i] > 0:
            found.append(Pair(i, x[i]))
    return found, len(found), sum(pair.value for pair in found), found[-1] if found else Pair(-1, x[0])


def history_of_copies(x):
    history = [x.copy()]
    while np.abs(x).max() > 0.1:
        x *= 0.5
        history.append(x.copy())
    return np.stack(history, axis=1), np.concatenate(history), np.mean(history, axis=0), history


def history_of_one_array(x):
    history = []
    for _ in range(3):
        x *= 2
        history.append(x)
    return np.array(history)


def ragged_and_sorted(x):
    parts, keys = [], []
    for i in range(1, 4):
        parts.append(x[:i] * 2)
        keys.append(-i)
    keys.sort()
    return np.concatenate(parts), keys


def shape_assigned(x):
    y = x * 2
    flat = y[:]
    y.shape = (2, 3)
    y[1] = 0
    return y, flat


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize(
    "function",
    [
        local_object,
        object_replaced_each_iteration,
        nonlocal_counter,
        list_items_in_a_loop,
        filtered_records,
        history_of_copies,
        history_of_one_array,
        ragged_and_sorted,
        shape_assigned,
    ],
)
def test_agrees_with_python(function, backend):
    agree(function, *vectors(), backend=backend)


@pytest.mark.parametrize("function", [local_object, nonlocal_counter, filtered_records])
def test_loop_stays_a_loop(function):
    programs = [sg.to_static(function).program(np.ones(size)) for size in (10, 100_000)]
    assert len(list(programs[0].body.walk())) == len(list(programs[1].body.walk()))


def test_callers_object_is_changed():
    def pay_all(account, x):
        for amount in x:
            account.pay(amount)
        return account

    compiled = agree(pay_all, *[(Strict(), x) for (x,) in vectors()])
    account = Strict()
    assert compiled(account, np.ones(6)) is account


def test_one_object_passed_twice_on_a_later_call():
    def transfer(a, b):
        a.balance -= 1.0
        return b.balance

    account = Account()
    agree(transfer, (Account(), Account()), (account, account))


def test_globals_are_written_on_every_call(monkeypatch):
    def note(x):
        global CALLS, LEVEL
        CALLS += 1
        for value in x:
            if value > LEVEL:
                LEVEL = float(value)

    monkeypatch.setitem(globals(), "CALLS", 0)
    monkeypatch.setitem(globals(), "LEVEL", 0.0)
    compiled = sg.to_static(note, backend="interpreter")
    for top in range(10):
        compiled(np.array([1.0, top]))
    assert (CALLS, LEVEL) == (10, 9.0)


def test_a_log_that_grows_causes_no_new_trace(caplog):
    def step(x, log):
        log.append((x.sum(), x * 2))

    compiled, log = sg.to_static(step, backend="interpreter"), []
    with caplog.at_level(logging.INFO, "ssagraph"):
        for k in range(5):
            compiled(np.full(2, k + 0.5), log)
    assert not caplog.records
    compare(log, [(np.float64(2 * k + 1), np.full(2, 2 * k + 1.0)) for k in range(5)], "log", None)


def test_gradient_changes_no_object():
    def loss(x, account):
        for amount in x:
            account.pay(amount * amount)
        return account.balance

    account = Account()
    assert sg.grad(loss)(np.array([1.0, 2.0]), account).tolist() == [2, 4]
    assert account == Account()


def test_long_comprehension_stays_a_loop():
    def positives(x):
        return np.array([np.sqrt(value) for value in x if value > 0])

    compiled = agree(positives, *vectors(20), (-np.ones(20),))
    assert len(list(compiled.program(np.ones(100_000)).body.walk())) < 30


def test_gradient_repeats_changes_to_what_the_function_captures():
    history, account = [], Account()

    def loss(x):
        total = np.sum(x * x)
        history.append(total)
        account.peaks["count"] += 1
        account.balance = x[0]
        return total

    gradient = sg.grad(loss)
    for k in range(1, 5):
        assert gradient(np.full(2, k + 0.0)).tolist() == [2 * k] * 2
    assert (history, account.peaks["count"], account.balance) == ([2, 8, 18, 32], 4, 4)


def halve(x):
    return x / 2


def double(x):
    return x * 2


GAINS = {halve: 10.0}


def test_functions_compare_as_their_originals():
    def apply(x, function):
        return function(x) + (function == halve) + 2 * (function is double) + GAINS.get(function, 0.0)

    agree(apply, (1.0, halve), (1.0, double), (1.0, np.sin))


def test_attribute_of_a_dict_key_is_guarded():
    class Species:
        mass = 1.0

    species = Species()
    compiled = sg.to_static(
        lambda counts: sum(key.mass * n for key, n in counts.items()), backend="interpreter"
    )
    assert compiled({species: 2.0}) == 2
    species.mass = 3.0
    assert compiled({species: 2.0}) == 6


def test_a_missing_attribute_or_a_new_method_is_noticed():
    account = Account()
    compiled = sg.to_static(lambda a: a.pay(a.fee), backend="interpreter")
    with pytest.raises(AttributeError):
        compiled(account)
    account.fee = 2.0
    assert compiled(account) is None
    account.pay = double
    assert compiled(account) == 4


def test_an_integer_is_never_rounded_to_fit_beside_a_float():
    def latest(times):
        best = -np.inf
        for time in times:
            best = max(best, time)
        return best

    compiled = agree(latest, (np.array([3, 2**53]),))
    assert int(compiled(np.array([3, 2**53 + 1]))) == 2**53 + 1


def test_a_list_of_one_array_stays_one():
    first, *others = sg.to_static(lambda x: [y for y in [x * 2] for _ in range(20)])(np.ones(2))
    assert all(other is first for other in others)


def test_printing_a_tensor(capsys):
    x = sg.to_tensor([1.0, 2.0])
    sg.to_static(lambda t: print(t, f"{t.sum():.1f}"), backend="interpreter")(x)
    assert capsys.readouterr().out == f"{x!r} 3.0\n"
