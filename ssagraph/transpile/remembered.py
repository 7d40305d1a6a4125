"""Keeps rewritten functions in the disk cache. Rewriting one takes longer than tracing it."""

import builtins
import contextlib
import hashlib
import marshal
import pickle
import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any, TypeAlias

import gast

from ssagraph.support import disk_cache
from ssagraph.transpile.source import known_sources

# The new code, and whatever else is known about it.
Rewritten: TypeAlias = tuple[CodeType, Any]

_TRANSPILER = disk_cache.source_digest("transpile"), gast.__version__, sys.version, sys.flags.optimize
# The last version of the format that writes equal objects alike, whoever else refers to them.
_MARSHAL_VERSION = 2


def hidden_builtins(function: FunctionType) -> list[str]:
    """The builtins whose names the function's module gives to something else."""
    scope = function.__globals__
    return sorted(name for name, builtin in vars(builtins).items() if scope.get(name, builtin) is not builtin)


def remembered(function: FunctionType, rewrite: Callable[[FunctionType], Rewritten]) -> Rewritten:
    """`rewrite(function)`, which may depend on its code, its source and which builtins are hidden."""
    code, scope, hidden = function.__code__, function.__globals__, hidden_builtins(function)
    described = _TRANSPILER, _without_slices(code), known_sources(code.co_filename, scope), hidden
    try:
        key = hashlib.sha256(marshal.dumps(described, _MARSHAL_VERSION)).hexdigest()
    except ValueError:  # Some tool has put its own objects among the constants.
        return rewrite(function)
    if stored := disk_cache.load(key):
        marshalled, facts = pickle.loads(stored)
        return marshal.loads(marshalled), facts
    new_code, facts = rewrite(function)
    with contextlib.suppress(RecursionError):
        disk_cache.store(key, pickle.dumps((marshal.dumps(new_code), facts)))
    return new_code, facts


def _without_slices(constant: object) -> Any:
    """From Python 3.14 on a constant may be a slice, which that version of the format cannot write."""
    if isinstance(constant, CodeType):
        return constant.replace(co_consts=tuple(map(_without_slices, constant.co_consts)))
    if isinstance(constant, slice):
        return "slice", constant.start, constant.stop, constant.step
    return tuple(map(_without_slices, constant)) if isinstance(constant, tuple) else constant
