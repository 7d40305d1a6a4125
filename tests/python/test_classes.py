"""Classes: their statements, metaclasses, built-in bases, operators and copies."""

import abc
import collections
import copy
import dataclasses
import enum
import functools
import math

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, assert_same, function


def static(f):
    return sg.to_static(f, backend="interpreter")


class Single(abc.ABCMeta):
    def __call__(cls, *args):
        made = super().__call__(*args)
        made.marked = cls.label
        return made

    @property
    def label(cls):
        return cls.__name__.lower()

    def __instancecheck__(cls, x):
        return hasattr(x, "marked")


class Marked(metaclass=Single):
    def __init__(self, value):
        self.value = value


class Mode(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Settings(collections.UserDict):
    def __missing__(self, key):
        return 7


class Rows(collections.abc.Sequence):
    def __init__(self, rows):
        self.rows = rows

    def __getitem__(self, k):
        return self.rows[k]

    def __len__(self):
        return len(self.rows)


class Countdown:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return self

    def __next__(self):
        if self.n == 0:
            raise StopIteration
        self.n -= 1
        return self.n


class Left:
    pass


class Right:
    def __radd__(self, other):
        return "reflected"


class Metres(float):
    def __new__(cls, value, unit="m"):
        made = super().__new__(cls, value)
        made.unit = unit
        return made


class Pair(tuple):
    def total(self):
        return self[0] + self[1]


class Name(str):
    def shout(self):
        return self.upper() + "!"


class Stack(list):
    pass


class Table(dict):
    pass


class Ordered(collections.OrderedDict):
    pass


class Slotted:
    __slots__ = ("a", "b")

    def __init__(self, a):
        self.a = a


class Hooked:
    def __init__(self, a):
        self.a, self.cache, self.me = a, 1, self

    def __getstate__(self):
        return {key: value for key, value in self.__dict__.items() if key != "cache"}

    def __setstate__(self, state):
        self.__dict__.update(state, cache=0)


class Copying:
    def __deepcopy__(self, memo):
        made = memo[id(self)] = Copying()
        made.__dict__ = {key: copy.deepcopy(value, memo) for key, value in vars(self).items()}
        return made


@functools.total_ordering
class Sized:
    def __init__(self, n):
        self.n = n

    def __lt__(self, other):
        return self.n < other.n

    def __eq__(self, other):
        return self.n == other.n

    def plus(self, a, b):
        return self.n + a * b

    twice = functools.partialmethod(plus, 2)

    @functools.singledispatchmethod
    def kind(self, x):
        return "other"

    @kind.register
    def _(self, x: np.ndarray):
        return "array"


@functools.singledispatch
def describe(x):
    return 0


describe.register(np.floating, lambda x: x + 1)


@dataclasses.dataclass(order=True, frozen=True)
class Version:
    major: int
    minor: float = 0.5


@dataclasses.dataclass
class Scaled:
    value: float
    scale: dataclasses.InitVar[float] = 2.0

    def __post_init__(self, scale):
        self.value *= scale


class Vector(collections.namedtuple("Vector", "a b")):
    scale = 1.0

    def __add__(self, other):
        return Vector(self.a + self.scale * other.a, max(self.b, np.sin(other.b)))


class Position:
    def __index__(self):
        return 1

    def __round__(self):
        return 3

    def __float__(self):
        return 4.0


class Intercepting:
    def __getattribute__(self, name):
        return 5 if name == "a" else object.__getattribute__(self, name)


INTERCEPTING = Intercepting()
INTERCEPTING.b = 2.0


def conversions(x, k):
    x[:3] = Rows([1, 2, k])
    return (
        x[Position()],
        round(Position()),
        math.sqrt(Position()),
        repr(Version(1)),
        INTERCEPTING.a * INTERCEPTING.b,
    )


def bases_on_data(x, k):
    stack, total = Stack(), Vector(0.0, 0.0)
    for v in x:
        if v > 0:
            stack.append(v)
    for v in stack:
        total = total + Vector(v, b=v)
    print(total)
    kept = [Vector(v, 1.0) for v in x if v > 0], [Metres(v) for v in x if v > 0]
    return kept, stack, total, total._replace(a=1).a, (Pair((1, 2)) if k > 1 else Pair((3, k))).total()


def metaclass(x, k):
    made = Marked(x)
    return made.value, made.marked, isinstance(made, Marked), isinstance(x, Marked)


def enums(x, k):
    return Mode("fast"), Mode["SLOW"].value, [mode.name for mode in Mode], list(Mode.__members__)


def abstract_bases(x, k):
    settings, rows = Settings(a=x), Rows([1, 2, 3])
    settings.update(b=k)
    return (
        settings["a"],
        settings["c"],
        settings.pop("b"),
        "b" in settings,
        list(rows),
        2 in rows,
        rows[::-1],
    )


def protocols(x, k):
    a, b = Left(), Left()
    return (
        list(Countdown(3)),
        a + Right(),
        a == b,
        a != b,
        a in [b, a],
        {a: 1, b: 2}[b],
        Sized(x[0]) >= Sized(0),
    )


def immutable_bases(x, k):
    length, pair, name = Metres(x[0], "km"), Pair((x, k)), Name("a")
    return length * 2, length.unit, pair.total(), len(pair), name.shout(), name == "a", length, pair, name


def mutable_bases(x, k):
    stack, table, ordered = Stack([x]), Table(a=1), Ordered(a=1, b=k)
    stack += [k]
    ordered.move_to_end("a")
    return (
        stack,
        stack + [1],
        table == {"a": 1},
        table | {"b": x},
        ordered,
        copy.deepcopy(stack),
        copy.copy(table),
    )


def deleting(x, k):
    made = Slotted(x)
    made.b = k
    del made.a
    try:
        made.c = 1
    except AttributeError:
        return hasattr(made, "a"), made.b


def copies(x, k):
    hooked, slotted, own = copy.deepcopy(Hooked(x)), copy.copy(Slotted(x)), Copying()
    own.a, own.me = x, own
    own = copy.deepcopy(own)
    hooked.a[0] = own.a[1] = slotted.a[2] = 9
    return hooked.cache, hooked.me is hooked, own.me is own, hooked.a, own.a, hasattr(slotted, "b")


def dispatch(x, k):
    return describe(x), describe(x[0]), Sized(1).kind(x), Sized(1).kind(k), Sized(1).twice(x)


def data_classes(x, k):
    names = [field.name for field in dataclasses.fields(Version)]
    order = Version(1, x[0]) < Version(1), Version(2) >= Version(1)
    return order, {Version(1, 2): 3}[Version(1, 2)], Scaled(x[0]).value, Scaled(1, 3).value, names


CASES = metaclass, enums, abstract_bases, protocols, immutable_bases, mutable_bases, deleting, copies


@pytest.mark.parametrize("case", [*CASES, conversions, bases_on_data, dispatch, data_classes])
def test_agrees_with_python(case):
    f = static(case)
    for args in INPUTS:
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        assert_same((f(*ours), ours), (case(*theirs), theirs))


@pytest.mark.parametrize(
    "body",
    [
        """
class Total:
    scale = np.float64(2) * k
    def __init__(self):
        self.__sum = 0.0
    def sum(self, v):
        if v > 0:
            self.__sum += sum([v, self.scale])
    @property
    def value(self):
        return self.__sum
    @classmethod
    def make(cls):
        return cls()
class More(Total):
    def sum(self, v):
        super().sum(v + x[0])
total = More.make()
for v in x:
    total.sum(v)
    More.scale = 3
return total.value, type(total).__name__""".replace("    More.scale = 3", "    Total.scale += 1"),
        """
import dataclasses, enum, typing
@dataclasses.dataclass
class State:
    a: np.ndarray
    b: float = x[0]
    c: list = dataclasses.field(default_factory=list)
class Row(typing.NamedTuple):
    a: int
    b: int = 2
class Side(enum.Enum):
    UP = enum.auto()
class Failure(ValueError):
    pass
try:
    raise Failure
except Failure:
    return State(x).b, State(x, 1).c, Row(k).b, Side.UP.value""",
    ],
)
def test_class_statements(body):
    agree(body)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("class A: pass\nreturn A()", "cannot leave"),
        ("class A:\n    for i in range(2): pass", "does more than bind names"),
        ("class A:\n    k = 1\n    b = k if x[0] else 2", "does more than bind names"),
    ],
)
def test_refused_class_statements(body, cause):
    with pytest.raises(sg.CompileError, match=cause):
        static(function(body))(*INPUTS[0])


def test_objects_from_outside_are_changed():
    def change(stack, table, thing, x):
        stack.append(x[0])
        table["b"] = table["a"] + x[1]
        stack.note = "seen"
        del thing.a
        return hasattr(thing, "a"), list(vars(thing))

    f = static(change)
    for x, _ in INPUTS:
        stack, table, thing = Stack([1.0]), Table(a=2.0), Left()
        thing.a, thing.b = 1, 2
        assert f(stack, table, thing, x) == (False, ["b"])
        assert (stack, stack.note, table, vars(thing)) == (
            [1, x[0]],
            "seen",
            {"a": 2, "b": 2 + x[1]},
            {"b": 2},
        )


def test_the_operators_of_a_named_tuple_are_traced(monkeypatch):
    f = static(sg.grad(lambda v: (v + v).a))
    assert f(Vector(1.0, 2.0)) == (2, 0)
    monkeypatch.setattr(Vector, "scale", 2.0)
    assert f(Vector(1.0, 2.0)) == (3, 0)


def test_a_class_counts_its_instances():
    class Counted:
        count = 0

        def __init__(self):
            Counted.count += 1

    f = static(lambda x: [Counted().count for v in x if v > 0])
    assert (f(np.ones(3)), f(np.array([1.0, -1, 1])), Counted.count) == ([1, 2, 3], [4, 5], 5)


@pytest.mark.parametrize("member", ["__setattr__", "a"])
def test_a_new_hook_or_descriptor_retraces(member):
    class Thing:
        pass

    def double(self, *args):
        vars(self)["b"] = 2 * args[-1]

    def assign(thing, x):
        thing.a = x
        return getattr(thing, "b", 0)

    f = static(assign)
    assert f(Thing(), 1.0) == 0
    setattr(Thing, member, property(None, double) if member == "a" else double)
    assert f(Thing(), 1.0) == 2


def test_functions_leave_as_plain_python():
    def make(x):
        total = x.sum()

        def add(v, scale=2):
            nonlocal total
            total += v * scale

        return add, lambda: total, functools.partial(describe, x[0]), Sized(total).plus, enums

    add, read, partial, method, same = static(make)(np.ones(3))
    add(1)
    assert (read(), partial(), method(1, 2), same, add.__name__) == (5, 2, 5, enums, "add")
