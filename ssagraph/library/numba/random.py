"""Under Numba, `np.random` and `random` draw from generators of its own, which a run calls."""

from __future__ import annotations

import functools
import importlib
import inspect
import random
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from ssagraph.trace.language.attributes import attr
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.state.context import current_trace


class _Generator:
    """Has the methods of a `kind` of generator. Each calls the function of `module` in Numba's code."""

    def __init__(self, module: ModuleType, kind: type) -> None:
        self.module, self.kind = module, kind

    def __getattr__(self, name: str) -> Callable[..., object]:
        signature = functools.cache(lambda: inspect.signature(getattr(self.module, name)))
        function = getattr(self.module, name)
        jitted = importlib.import_module("numba").njit(lambda *args: function(*args))

        def draw(*args: object, **kwargs: object) -> object:
            if kwargs := {key: x for key, x in kwargs.items() if x is not None}:
                args = _by_position(signature(), args, kwargs)
            if args and type(args[0]) is list:  # Only the positions that `random.shuffle` is given.
                jitted(positions := np.array(args[0]))
                return positions
            return jitted(*args)

        setattr(self, name, draw)
        return draw


def _by_position(signature: inspect.Signature, args: tuple[object, ...], kwargs: Any) -> tuple[object, ...]:
    bound = signature.bind(*args, **kwargs)
    count = 1 + max(map(list(signature.parameters).index, kwargs))
    bound.apply_defaults()
    return bound.args[:count]


_GENERATORS = _Generator(np.random, np.random.RandomState), _Generator(random, random.Random)
_ALIASES = {"ranf": "random", "sample": "random"}


def own_version(function: object) -> object:
    """For a function of either module, that method of Numba's generator. Any other is returned as it is."""
    name = getattr(function, "__name__", None) if inspect.isroutine(function) else None
    for generator in _GENERATORS if name else ():
        theirs = getattr(generator.module, str(name), None)
        if theirs is not None and getattr(theirs, "__func__", theirs) is getattr(
            function, "__func__", function
        ):
            stand_in = Instance(generator.kind, current_trace().guards.root(generator))
            return attr(stand_in, _ALIASES.get(str(name), str(name)))
    return function
