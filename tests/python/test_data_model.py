"""Attribute lookup, assignment and construction follow Python's protocols."""

import dataclasses
import inspect

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, assert_same


class Settings:
    def __init__(self, **values):
        self.__dict__["values"] = values

    def __getattr__(self, name):
        try:
            return self.__dict__["values"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __setattr__(self, name, value):
        self.values[name] = 2 * value


class Doubled:
    def __set_name__(self, owner, name):
        self.name = name

    def __get__(self, instance, owner):
        return 7 if instance is None else vars(instance)[self.name] + 1

    def __set__(self, instance, value):
        instance.__dict__[self.name] = 2 * value


class Body:
    mass = Doubled()

    def __new__(cls, mass):
        made = super().__new__(cls)
        made.calls = 0
        return made

    def __init__(self, mass):
        self.mass = mass

    def __setattr__(self, name, value):
        super().__setattr__(name, value + 1)

    @classmethod
    def unit(cls):
        return cls(1.0)


class Star(Body):
    @classmethod
    def unit(cls):
        return super().unit()


class Negated:
    def __init__(self, **values):
        self.__dict__.update(values)

    def __getattribute__(self, name):
        value = object.__getattribute__(self, name)
        return value if name.startswith("_") else -value


class Bunch(dict):
    __getattr__ = dict.__getitem__
    __setattr__ = dict.__setitem__

    def __missing__(self, key):
        return 0.5


class Record(dict):
    def __init__(self, **items):
        super().__init__(**items)
        self.__dict__ = self


class Series(list):
    def __init__(self, items, scale):
        super().__init__(items)
        self.scale = scale

    def total(self):
        return self.scale * sum(self)


@dataclasses.dataclass(frozen=True)
class Frozen:
    side: float

    def __post_init__(self):
        object.__setattr__(self, "area", self.side**2)


SETTINGS, BUNCH, SERIES = Settings(rate=0.3), Bunch(ab=np.arange(4.0), cd=2.0), Series([1.0, 2.0], 3.0)


def fallback(x, k):
    made = Settings(a=x)
    made.b = x[0]
    return SETTINGS.rate * made.a * made.b, hasattr(made, "c"), getattr(SETTINGS, "c", 4)


def descriptors(x, k):
    body = Body(x[0])
    for i in range(k):
        if x[i] < 0:
            body.mass = body.mass * x[i]
    return body.mass * x, Body.mass, dict(vars(body)), Star.unit().mass, type(Star.unit())


def every_read(x, k):
    return (Negated(a=x).a * x,)


def dicts(x, k):
    made = Bunch(BUNCH, e=x)
    for i in range(k):
        made.cd = made.cd * x[i]
    return made.e * made.cd + made["ab"] * BUNCH.other, made, {**BUNCH}, "cd" in BUNCH, len(made), bool(made)


def lists(x, k):
    made = Series([x[0]], x[1])
    made.append(x[2])
    return (
        made.total() * SERIES.total() * made[-1],
        made,
        [item for item in SERIES],
        np.array(made),
        list(reversed(BUNCH)),
        x[Series([1, 0], 1)],
    )


def records(x, k):
    made = Record(a=x[0])
    made.b = x
    for i in range(k):
        made.a = made["a"] * x[i]
    return made.a * made["b"], made, hasattr(made, "c")


def frozen(x, k):
    square = Frozen(x[0])
    return square.area, [name for name in vars(square)], "area" in square.__dict__


@pytest.mark.parametrize("function", [fallback, descriptors, every_read, dicts, lists, records, frozen])
def test_values_and_gradients(function):
    compiled = sg.to_static(function, backend="interpreter")
    for args in INPUTS:
        assert_same(compiled(*args), function(*args))

    def loss(x, k):
        return np.sum(function(x, k)[0])

    x, k = INPUTS[1]
    expected = [(loss(x + step, k) - loss(x - step, k)) / 2e-6 for step in 1e-6 * np.eye(4)]
    gradient = sg.to_static(sg.grad(loss), backend="interpreter")(x, k)
    np.testing.assert_allclose(gradient, expected, rtol=1e-5, atol=1e-7)


def test_a_hook_runs_once_for_a_change_that_the_caller_sees():
    def grow(body, x):
        body.mass = body.mass + x
        body.calls += 1

    actual, expected, compiled = Body(1.0), Body(1.0), sg.to_static(grow, backend="interpreter")
    for _ in range(2):
        compiled(actual, 0.5), grow(expected, 0.5)
    assert vars(actual) == vars(expected)


def test_what_a_hook_finds_is_guarded():
    class Local(Settings):
        pass

    compiled = sg.to_static(lambda thing: getattr(thing, "rate", 1.0), backend="interpreter")
    thing = Local()
    assert compiled(thing) == 1.0
    thing.values["rate"] = 2.0
    assert compiled(thing) == 2.0
    Local.rate = 3.0
    assert compiled(thing) == 3.0
    vars(thing)["rate"] = 4.0
    assert compiled(thing) == 4.0
    assert [compiled(Bunch(rate=5.0)), compiled(Bunch(rate=6.0)), compiled(Bunch())] == [5.0, 6.0, 0.5]


def missing_on_data(x):
    thing = Sometimes()
    thing.x = x
    return hasattr(thing, "value")


class Sometimes:
    @property
    def value(self):
        if self.x[0] > 0:
            raise AttributeError("value")
        return 1


def test_an_attribute_that_data_hides_is_refused():
    with pytest.raises(sg.CompileError):
        sg.to_static(missing_on_data, backend="interpreter")(np.ones(3))


def test_gradient_with_respect_to_a_bunch():
    gradient = sg.to_static(sg.grad(lambda p: p.cd * np.sum(p.ab**2)), backend="interpreter")(BUNCH)
    assert_same(gradient, Bunch(ab=4 * BUNCH.ab, cd=gradient.cd))
    assert gradient.cd == 14


def test_items_stay_attributes_in_a_result():
    made = sg.to_static(records, backend="interpreter")(*INPUTS[0])[1]
    assert vars(made) is made


def test_signatures():
    def model(x, rate=2.0):
        pass

    def defaults():
        parameters = inspect.signature(model).parameters.values()
        return {p.name: p.default for p in parameters if p.default is not p.empty}

    compiled = sg.to_static(defaults, backend="interpreter")
    assert compiled() == {"rate": 2.0}
    model.__defaults__ = (1.0, 3.0)
    assert compiled() == {"x": 1.0, "rate": 3.0}


def test_is_true():
    agree(
        "a = bool(x[0] > 0)\nb = a if k > 1 else 1\n"
        "return a is True, False is a, (x[0] > 0) is True, b is not False"
    )


def test_physical_constants():
    constants = pytest.importorskip("scipy.constants")

    def energy(x):
        return constants.value("molar gas constant") * x, constants.unit("molar gas constant")

    assert sg.to_static(energy, backend="interpreter")(2.0) == energy(2.0)
