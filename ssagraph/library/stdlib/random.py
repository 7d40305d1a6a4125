"""Python's `random`. Each draw is an effect, and a distribution's parameters are applied as Python does."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Type, type_of
from ssagraph.ops.checks import ensure
from ssagraph.ops.foreign import call_foreign
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.language import operators
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import Numeric, RealLike
from ssagraph.trace.rules import OBJECTS, Rule, implements
from ssagraph.trace.values.operands import condition, integer, operand

from ..random_generators import Made, draw, make, place_of

_FLOAT = type_of(0.0)


def _draw(generator: Instance, method: str, type_: Type, *args: object) -> Numeric:
    return wrap(*call_foreign(draw, (place_of(generator), method, *args), [type_], effect=True))


def _random(generator: Instance) -> Numeric:
    return _draw(generator, "random", _FLOAT)


def _global_random() -> float:
    return random.random()


def _normal(method: str, generator: Instance, mu: RealLike = 0.0, sigma: RealLike = 1.0) -> Numeric:
    return mu + _draw(generator, method, _FLOAT, 0.0, 1.0) * sigma


def _choice(generator: Instance, seq: object) -> object:
    length = call(len, seq)
    ensure(condition(length), IndexError, "Cannot choose from an empty sequence")
    return operators.getitem(seq, _draw(generator, "randrange", INT, integer(length)))


def _seed_of(a: object) -> Operand | str | None:
    return a if a is None or type(a) is str else operand(a)


def _seed(generator: Instance, a: object = None) -> None:
    call_foreign(draw, (place_of(generator), "seed", _seed_of(a)), [], effect=True)


_METHODS: dict[str, Callable[..., object]] = {
    "choice": _choice,
    "expovariate": lambda generator, lambd=1.0: _draw(generator, "expovariate", _FLOAT, 1.0) / lambd,
    "gauss": functools.partial(_normal, "gauss"),
    "normalvariate": functools.partial(_normal, "normalvariate"),
    "randint": lambda generator, a, b: _draw(generator, "randint", INT, integer(a), integer(b)),
    "random": _random,
    "randrange": lambda generator, *bounds: _draw(generator, "randrange", INT, *map(integer, bounds)),
    "seed": _seed,
    "uniform": lambda generator, a, b: a + (b - a) * _random(generator),
}


def _attribute(generator: Instance, name: str) -> Rule:
    if name == "__bool__":
        return Rule("bool", lambda: True)
    if name not in _METHODS:
        raise CompileError(f"`.{name}` of a random generator is not supported", "Use np.random.")
    return Rule(f"random.{name}", functools.partial(_METHODS[name], generator))


def _method(name: str, generator: Instance, /, *args: object, **kwargs: object) -> object:
    if getattr(generator, "kind", None) is not random.Random:
        raise CompileError("a subclass of random.Random is not supported", "Use random.Random itself.")
    return _attribute(generator, name)(*args, **kwargs)


@implements(random.Random)
def new_generator(x: object = None) -> Made:
    return Made(random.Random, *call_foreign(make, (random.Random, None, _seed_of(x)), [INT], effect=True))


OBJECTS[random.Random] = _attribute
for _name in _METHODS:
    implements(getattr(random.Random, _name))(functools.partial(_method, _name))
# Unlike the module's other functions, this is a builtin that does not show its generator.
implements(random.random)(lambda: wrap(*call_foreign(_global_random, [], [_FLOAT], effect=True)))
