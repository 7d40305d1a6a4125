"""An iterator that leaves a compiled function unused is made again outside, by the call that made it."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import Choice
from ssagraph.trace.boundary.makers import Maker, Run
from ssagraph.trace.boundary.results import Exporter
from ssagraph.trace.flow.iteration import Guarded, Once
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.rules import EXPORTS, FUNCTIONS, OVERRIDES
from ssagraph.trace.state.context import current_trace

# None of these takes an item before it is asked for one.
_LAZY = iter, zip, enumerate, reversed, map, filter, itertools.chain, itertools.islice, itertools.accumulate


class _Recipe(NamedTuple):
    function: Callable[..., object]
    args: tuple[object, ...]
    kwargs: dict[str, object]
    # How often the iterator and each argument had been changed when it was made.
    changes: list[int]


def _noting_recipe(function: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    # The items of an object come from code that has run by now, and so may those of another iterator.
    is_plain = not any(isinstance(x, (Guarded, Once, Instance, Choice)) for x in args)
    if not (is_plain and any(function is lazy for lazy in _LAZY)):
        return NotImplemented
    made = FUNCTIONS[function](*args, **kwargs)
    if isinstance(made, (Guarded, Once)):
        vars(made).setdefault("recipe", _Recipe(function, args, kwargs, _changes(made, *args)))
    return made


def _changes(*things: object) -> list[int]:
    return [current_trace().changes[id(thing)] for thing in things]


def _export(iterator: Guarded | Once, exporter: Exporter) -> Maker:
    recipe: _Recipe | None = vars(iterator).get("recipe")
    if recipe is None or recipe.changes != _changes(iterator, *recipe.args):
        cause = "a generator, or an iterator that is used or nested, cannot leave a compiled function"
        raise CompileError(cause, "Return a list of its items.")
    parts = exporter.maker((recipe.args, recipe.kwargs))

    def make(run: Run) -> object:
        args, kwargs = parts(run)
        return recipe.function(*args, **kwargs)

    return make


OVERRIDES.append(_noting_recipe)
EXPORTS[Guarded] = EXPORTS[Once] = _export
