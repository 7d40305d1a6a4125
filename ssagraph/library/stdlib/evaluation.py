"""A call of the standard library that has no rule.

On constants, one that has no effect is made while tracing. If its answer depends on the state of the process
or of files, the guards ask again on each call. Any other is traced from its Python source, if it has one, so
that whatever has an effect is refused where it turns to C.
"""

from __future__ import annotations

import collections
import functools
import itertools
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.ir import Value
from ssagraph.trace.arrays.handles import Choice
from ssagraph.trace.flow.choices import for_each_choice
from ssagraph.trace.language.calls import call_rewritten
from ssagraph.trace.language.definitions import module_name
from ssagraph.trace.objects.library_code import is_library, name_of
from ssagraph.trace.rules import FALLBACKS, Rule, implements
from ssagraph.trace.state.frames import is_shown, user_frames
from ssagraph.trace.state.known import loops_behind
from ssagraph.trace.values.text import holds_run_time_values, text

from ..constants import NotConstant, ask, constant, evaluate, not_constant, required
from ..natures import TEXT_MAKERS, Nature, full_name, nature_of

_NAMED_TUPLES: dict[str, type] = {}


def _call(function: Any, nature: Nature | None, /, *args: object, **kwargs: object) -> object:
    name = name_of(function)
    if TEXT_MAKERS.fullmatch(full_name(function)) and holds_run_time_values((args, kwargs)):
        return text(function, *args, **kwargs)
    if nature and any(isinstance(x, Choice) and _is_chosen_by_data(x) for x in args):
        return for_each_choice(lambda *case: _call(function, nature, *case, **kwargs), args)
    if nature is not None:
        try:
            given = constant((args, kwargs), name, may_be_code=nature is Nature.INSPECTION)
        except NotConstant:
            pass
        else:
            return (evaluate if nature is Nature.PURE else ask)(function, *given)
    if isinstance(function, FunctionType):
        try:
            return call_rewritten(function, *args, **kwargs)
        except CompileError as error:
            if not all(map(is_shown, itertools.islice(user_frames(), 1))):
                raise  # The library's own calls mean nothing to the user.
            cause = f"this call of {name} is not supported: {error.cause}"
            raise CompileError(cause, error.way_out, error.location) from None
    raise not_constant(name)


@implements(collections.namedtuple, takes_mixed=True)
def namedtuple(typename: str, field_names: object, **options: object) -> type:
    """Each trace of one call gives the same class, so that its instances can meet where paths do."""
    given = required("namedtuple", ((typename, field_names), {"module": module_name(), **options}))
    return _NAMED_TUPLES.setdefault(repr(given), collections.namedtuple(*given[0], **given[1]))


def _is_chosen_by_data(choice: Choice) -> bool:
    """If it varies with a loop instead, as a string that is being parsed does, that loop is unrolled."""
    return isinstance(choice.tag, Value) and not loops_behind(choice.tag)


def _resolve(function: Callable[..., object]) -> Rule | None:
    name = full_name(function)
    if not is_library(function) or name.partition(".")[0] not in sys.stdlib_module_names:
        return None
    if (nature := nature_of(name)) is None and not isinstance(function, FunctionType):
        return None
    return Rule(name, functools.partial(_call, function, nature), takes_mixed=True)


FALLBACKS.append(_resolve)
