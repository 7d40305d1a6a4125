"""No stand-in shows: asking about an object answers as for the real one, or is refused."""

import collections.abc
import numbers
import typing

import numpy as np
import pytest

import ssagraph as sg
from python.comparing import INPUTS, agree, function


def documented(a, b=2):
    """Says something."""


class Slotted:
    __slots__ = ("a", "b")


class Plain:
    shared = 1

    def method(self):
        pass


@typing.runtime_checkable
class Shaped(typing.Protocol):
    shape: tuple


# Each is made from an array and a NumPy integer.
THINGS = {
    "array": lambda x, k: x,
    "numpy scalar": lambda x, k: x[0],
    "float": lambda x, k: float(x[0]),
    "int": lambda x, k: int(k),
    "range": lambda x, k: range(k),
    "growing list": lambda x, k: [v for v in x if v > 0],
    "zip": lambda x, k: zip(x, x),
    "text": lambda x, k: f"{k}",
    "function": lambda x, k: documented,
    "lambda": lambda x, k: lambda: 1,
    "method": lambda x, k: Plain().method,
    "object": lambda x, k: Plain(),
    "slotted": lambda x, k: Slotted(),
    "dict of an object": lambda x, k: vars(Plain()),
    "class": lambda x, k: Plain,
}
OURS = [
    "read",
    "kind",
    "attributes",
    "cell",
    "stored",
    "length",
    "pin",
    "loaded",
    "tag",
    "func",
    "mro",
    "number",
]
COMMON = [
    "__call__",
    "__name__",
    "__len__",
    "__iter__",
    "__array__",
    "__index__",
    "__array_ufunc__",
    "__dict__",
]
KINDS = (
    *(
        numbers.Number,
        numbers.Real,
        numbers.Integral,
        float | int,
        Shaped,
        typing.SupportsIndex,
        typing.Sequence,
    ),
    *(getattr(collections.abc, name) for name in "Callable Hashable Iterable Iterator Mapping Sized".split()),
)


def facts(thing):
    known = [hasattr(thing, name) for name in OURS + COMMON] + [isinstance(thing, kind) for kind in KINDS]
    return known, callable(thing), thing.__class__ is type(thing), type(thing).__name__, thing.__doc__


@pytest.mark.parametrize("name", THINGS)
def test_facts_are_those_of_the_real_thing(name):
    def f(x, k):
        return facts(THINGS[name](x, k))

    assert sg.to_static(f, backend="interpreter")(*INPUTS[0]) == f(*INPUTS[0])


@pytest.mark.parametrize("name", ["array", "numpy scalar", "float", "range", "function", "object", "slotted"])
def test_every_name_in_dir_is_there(name):
    names = dir(THINGS[name](*INPUTS[0]))
    names = [x for x in names if x not in ("__builtins__", "__closure__", "__weakref__", "a", "b", "mT")]

    def f(x, k):
        thing = THINGS[name](x, k)
        return dir(thing), [hasattr(thing, name) for name in names]

    assert sg.to_static(f, backend="interpreter")(*INPUTS[0]) == (f(*INPUTS[0])[0], [True] * len(names))


@pytest.mark.parametrize(
    "body",
    [
        "return x.sum.__name__, hasattr(x.sum, 'func'), type(x.sum).__name__, x.sum.__self__ is x",
        "def g(a, b=3):\n    'Text.'\ng.calls = 1\ng.calls += 1\nreturn g.__name__, g.__doc__, "
        "g.__defaults__, g.calls",
        "def g(a): return a\nreturn g.__qualname__, g.__code__.co_argcount, g.__call__(x)",
        "def g(a):\n    'Text.'\n@functools.wraps(g)\ndef h(a): return a\nreturn h.__name__, h.__doc__, "
        "h.__wrapped__ is g",
        "a, b = [1], [1]\nc = a\nreturn a is b, a is c, {} is a, id(a) == id(c), id(a) == id(b)",
        "return hash((1, 2.5)), hash(k), range(1, k).stop",
        "try:\n    x.name = 'a'\nexcept AttributeError:\n    return 1",
        "try:\n    hash(x)\nexcept TypeError:\n    return 1",
        "return list(map(str.upper, 'ab')), dict.get({'a': x}, 'a'), [1, 2].__len__(), "
        "dict.fromkeys('ab', k)",
        "y = x * 2\nif k > 1:\n    y = y + 1\nreturn locals()['y'], list(locals()), 'z' in locals(), dir()",
        "def g():\n    y = k\n    return locals()\nreturn g()",
        "return globals()['math'].pi, 'missing' in globals(), globals().get('missing', 3)",
        "a = 2\nreturn eval('a * x + np.sin(x[k])'), eval('u + v', {'u': x}, {'v': 1}), eval('len(x)', "
        "globals(), locals())",
    ],
)
def test_agrees(body):
    agree(body)


@pytest.mark.parametrize("target", ["x.name", "x.ndim", "x[0].real", "[].name", "k.name"])
def test_assigning_what_a_builtin_lacks_raises(target):
    agree(f"{target} = 1", raises=True)


def test_the_class_of_a_stand_in_is_refused():
    with pytest.raises(sg.CompileError, match="type of this object"):
        sg.to_static(function("return type(np.errstate()).__name__"), backend="interpreter")(*INPUTS[0])


def test_attributes_of_a_function_are_guarded_and_assigned():
    def counted(x):
        counted.calls += 1
        return x * getattr(counted, "scale", 1)

    counted.calls = 0
    f = sg.to_static(lambda x: sum(counted(v) for v in x), backend="interpreter")
    assert f(np.ones(3)) == 3
    counted.scale = 2
    assert (f(np.ones(3)), counted.calls) == (6, 6)


def test_registering_with_an_abstract_class_retraces():
    class Kind(collections.abc.Sized):
        pass

    f = sg.to_static(lambda x: isinstance(x, Kind), backend="interpreter")
    assert not f(Plain())
    Kind.register(Plain)
    assert f(Plain())


def test_identity_of_inputs_is_guarded():
    f = sg.to_static(lambda a, b: (a is b, id(a)), backend="interpreter")
    for make in (lambda: [1.0], lambda: {"a": 1}, Plain, lambda: tuple([1, 2])):
        a, b = make(), make()
        assert (f(a, b), f(a, a), f(b, a)) == ((False, id(a)), (True, id(a)), (False, id(b)))
