"""Python's `random`. Each draw is an effect, and a distribution's parameters are applied as Python does."""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import BOOL, INT, Operand, Type, type_of
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.foreign import call_foreign
from ssagraph.ops.gathering import POSITION
from ssagraph.ops.markers import stop_gradient
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.patterns import type_in_python
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import IntLike, Numeric, RealLike
from ssagraph.trace.rules import OBJECTS, Rule, implements
from ssagraph.trace.values.operands import condition, integer, operand
from ssagraph.trace.values.text import Deferred

from ..containers import item_at, length_of, listed, permute
from ..random_generators import Made, draw, make, place_of
from .bytes import RunTimeBytes

_FLOAT = type_of(0.0)
_STATE_LENGTH = len(random.getstate()[1])
_OTHER_DISTRIBUTIONS = "betavariate gammavariate triangular vonmisesvariate"


def _draw(generator: Instance, method: str, type_: Type, *args: object) -> Numeric:
    return wrap(*call_foreign(draw, (place_of(generator), method, *args), [type_], effect=True))


def _random(generator: Instance) -> Numeric:
    return _draw(generator, "random", _FLOAT)


def _global_random() -> float:
    return random.random()


def _global_bits(count: int) -> int:
    return _as_int(random.getrandbits(int(count)))


def _as_int(bits: Any) -> int:
    return int(np.int64(bits))  # Past 64 bits this raises OverflowError, as arithmetic does.


def _normal(method: str, generator: Instance, mu: RealLike = 0.0, sigma: RealLike = 1.0) -> Numeric:
    return mu + _draw(generator, method, _FLOAT, 0.0, 1.0) * sigma


def _choice(generator: Instance, seq: object) -> object:
    length = call(len, seq)
    ensure(condition(length), IndexError, "Cannot choose from an empty sequence")
    return item_at(seq, _draw(generator, "randrange", INT, integer(length)))


def _positions(
    generator: Instance, method: str, length: Operand, count: Operand, **options: Operand
) -> Array:
    """What a method picks from a range, which takes the same draws as from any sequence of that length."""
    args, types = (place_of(generator), method, length), [Type(POSITION, (count,))]
    return Array.new(*call_foreign(_pick, args, types, kwargs=options, effect=True))


def _pick(place: int, method: str, length: int, **options: Any) -> object:
    positions = list(range(length)) if method == "shuffle" else range(length)
    plain = {name: x.tolist() if isinstance(x, np.ndarray) else x for name, x in options.items()}
    picked = draw(place, method, positions, **plain)
    return np.array(positions if picked is None else picked, POSITION)


def _shuffle(generator: Instance, x: object) -> None:
    if isinstance(x, Array) and len(x.sizes) != 1:
        raise CompileError("random.shuffle overwrites the rows of an array", "Use np.random.shuffle.")
    length = length_of(x)
    permute(x, _positions(generator, "shuffle", length, length))


def _sample(generator: Instance, population: object, k: IntLike, *, counts: object = None) -> object:
    if not issubclass(type_in_python(population), Sequence):
        raise TypeError("Population must be a sequence.  For dicts or sets, use sorted(d).")
    return _picked(generator, "sample", population, k, counts=counts)


def _choices(
    generator: Instance,
    population: object,
    weights: object = None,
    *,
    cum_weights: object = None,
    k: IntLike = 1,
) -> object:
    return _picked(generator, "choices", population, k, weights=weights, cum_weights=cum_weights)


def _picked(generator: Instance, method: str, population: object, k: IntLike, **vectors: object) -> object:
    options = {name: stop_gradient(operand(x)) for name, x in vectors.items() if x is not None}
    count = sizes.larger(integer(k), 0)
    positions = _positions(generator, method, length_of(population), count, k=integer(k), **options)
    return listed(positions, functools.partial(item_at, population))


def _distribution(method: str, type_: Type) -> Callable[..., Numeric]:
    """One that has no derivative by its parameters."""

    def sample(generator: Instance, /, *args: object, **kwargs: object) -> Numeric:
        given = [None if x is None else operand(x) for x in (*args, *kwargs.values())]
        named = dict(zip(kwargs, given[len(args) :], strict=True))
        args = place_of(generator), method, type_.dtype.kind, *given[: len(args)]
        return wrap(*call_foreign(_draw_as, args, [type_], kwargs=named, effect=True))

    return sample


def _draw_as(place: int, method: str, kind: str, /, *args: object, **kwargs: object) -> object:
    """NumPy's scalars among the parameters would make a result of their own type."""
    number: Any = draw(place, method, *args, **kwargs)
    return float(number) if kind == "f" else int(number)


def _seed_of(a: object) -> Operand | str | None:
    return a if a is None or type(a) is str else operand(a)


def _seed(generator: Instance, a: object = None) -> None:
    call_foreign(draw, (place_of(generator), "seed", _seed_of(a)), [], effect=True)


def _getrandbits(generator: Instance, k: IntLike, /) -> Numeric:
    return wrap(*call_foreign(_bits, (place_of(generator), integer(k)), [INT], effect=True))


def _bits(place: int, count: int) -> int:
    return _as_int(draw(place, "getrandbits", int(count)))


def _randbytes(generator: Instance, n: IntLike) -> RunTimeBytes:
    types = [Type(np.dtype(np.uint8), (sizes.larger(integer(n), 0),))]
    return RunTimeBytes(*call_foreign(_bytes, (place_of(generator), integer(n)), types, effect=True))


def _bytes(place: int, count: int) -> object:
    drawn: Any = draw(place, "randbytes", int(count))
    return np.array(list(drawn), np.uint8)


def _getstate(generator: Instance) -> tuple[object, ...]:
    types = [*[INT] * _STATE_LENGTH, BOOL, _FLOAT]
    *words, has_spare, spare = map(wrap, call_foreign(_state, (place_of(generator),), types, effect=True))
    return random.Random.VERSION, tuple(words), choose(has_spare, lambda: spare, lambda: None)


def _state(place: int) -> tuple[object, ...]:
    """The words of the twister, and the number that `gauss` may have kept for its next call."""
    state: Any = draw(place, "getstate")
    _, words, spare = state
    return words, spare is not None, 0.0 if spare is None else float(spare)


def _setstate(generator: Instance, state: object) -> None:
    Deferred(draw, wrap(place_of(generator)), "setstate", state).emit()


_METHODS: dict[str, Callable[..., object]] = {
    **{name: _distribution(name, _FLOAT) for name in _OTHER_DISTRIBUTIONS.split()},
    **{name: _distribution(name, INT) for name in ("binomialvariate",) if hasattr(random.Random, name)},
    "choice": _choice,
    "choices": _choices,
    "getrandbits": _getrandbits,
    "getstate": _getstate,
    "randbytes": _randbytes,
    "setstate": _setstate,
    "lognormvariate": lambda generator, mu, sigma: call(
        math.exp, _normal("normalvariate", generator, mu, sigma)
    ),
    "paretovariate": lambda generator, alpha: (1.0 - _random(generator)) ** (-1.0 / alpha),
    "sample": _sample,
    "shuffle": _shuffle,
    "weibullvariate": lambda generator, alpha, beta: (
        alpha * (-call(math.log, 1.0 - _random(generator))) ** (1.0 / beta)
    ),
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
# Unlike the module's other functions, these are builtins that do not show their generator.
implements(random.getrandbits)(
    lambda k, /: wrap(*call_foreign(_global_bits, [integer(k)], [INT], effect=True))
)
implements(random.random)(lambda: wrap(*call_foreign(_global_random, [], [_FLOAT], effect=True)))
