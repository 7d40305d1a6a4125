"""`functools.lru_cache`. With constant arguments, what the cache holds is a value from outside.

A miss runs the function as plain Python, which must happen only if and when the call is reached.
"""

from __future__ import annotations

import contextlib
import functools
import logging
from collections.abc import Callable, Hashable
from enum import Enum
from types import MethodType
from typing import TypeAlias

from ssagraph.errors import CompileError
from ssagraph.ir import Operation
from ssagraph.ops.checks import check
from ssagraph.ops.definition import applies
from ssagraph.ops.resuming import LOG, logging_to
from ssagraph.ops.unwinding import report
from ssagraph.trace.arrays.handles import Scalar
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.failures import Unreachable
from ssagraph.trace.language.calls import call, call_rewritten
from ssagraph.trace.language.classes import class_attribute
from ssagraph.trace.objects.library_code import is_library, name_of
from ssagraph.trace.objects.signatures import is_value
from ssagraph.trace.rules import DESCRIPTORS, RESOLVERS, Rule, implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.known import known
from ssagraph.trace.state.observations import can_pause, emit_pause, observation
from ssagraph.trace.values.operands import is_integer
from ssagraph.transforms.regions import shows_repetition

_CACHED = type(functools.cache(abs))

_Cached: TypeAlias = "functools._lru_cache_wrapper[object]"
# The positional arguments, the keyword arguments, and the text of both.
_Key: TypeAlias = tuple[tuple[Hashable, ...], tuple[tuple[str, Hashable], ...], str]
_logger = logging.getLogger("ssagraph")


def _cached(function: object) -> Rule | None:
    if not isinstance(function, _CACHED):
        return None

    def rule(*args: object, **kwargs: object) -> object:
        with contextlib.suppress(CompileError):
            args = tuple(known(x, "a cache") if isinstance(x, Scalar) and is_integer(x) else x for x in args)
        if not _is_constant_key((*args, *kwargs.values())):
            return _without_cache(function, args, kwargs)
        # The text tells 1 from True.
        key = args, tuple(kwargs.items()), repr((args, kwargs))
        outside, guards = CURRENT_OUTSIDE.get(), current_trace().guards
        # What a library caches has no effect, so nothing shows when that is computed.
        if is_library(function.__wrapped__) or _is_reached_first() or not can_pause():
            return outside.fetch(guards.root(function), _look_up, key, "cached")
        entry = observation((function, key), lambda: _Entry(function, key))
        if not guards.examples[guards.read(guards.root(entry), _Entry.is_held, None, "an entry of a cache")]:
            emit_pause(entry.fill, [])
            raise Unreachable
        return outside.fetch(guards.root(entry), _Entry.value, None, "cached")

    return Rule("functools.lru_cache", rule, takes_mixed=True)


def _is_reached_first() -> bool:
    """Whether every run gets to this point, with no effect on the way, unless a check on data fails."""
    trace = current_trace()
    earlier = (op for construct in trace.open for op in construct.scope.region.walk())
    return all(construct.is_call for construct in trace.open) and not any(map(_may_divert, earlier))


def _may_divert(operation: Operation) -> bool:
    if applies(operation, check):
        return operation.condition is False
    return bool(operation.kind.has_effect and not operation.kind.only_warns and operation.kind is not report)


class _Entry:
    """One key of a cache. A cache cannot be asked for a key without being filled, so its counts must tell."""

    def __init__(self, function: _Cached, key: _Key) -> None:
        self._function, self._key = function, key
        # The cache's counts when it last had the key.
        self._counts: functools._CacheInfo | None = None

    def is_held(self, _: None) -> bool:
        if (log := LOG.get()) and self in log.kept:
            return True
        then, now = self._counts, self._function.cache_info()
        if then is None or now.maxsize == 0 or now.hits < then.hits or now.misses < then.misses:
            return False
        return bool(now.misses == then.misses or now.currsize != now.maxsize)

    def value(self, _: None) -> object:
        return log.kept[self] if (log := LOG.get()) and self in log.kept else self.fill()

    def fill(self) -> object:
        value = _look_up(self._function, self._key)
        self._counts = self._function.cache_info()
        if log := LOG.get():
            log.kept[self] = value
        return value


def _look_up(function: _Cached, key: _Key) -> object:
    misses = function.cache_info().misses
    with logging_to(None):
        value = function(*key[0], **dict(key[1]))
    if function.cache_info().misses != misses:
        _logger.info("%s ran as plain Python, to fill its cache", name_of(function))
    return value


def _without_cache(function: _Cached, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """With run-time arguments the function is compiled, which is the same only if it has no effect."""
    trace = current_trace()
    operations = trace.builder.scope.region.operations
    start, depth = len(operations), len(trace.open)
    result = call(function.__wrapped__, *args, **kwargs)
    # Inside a `try`, the call may end in another scope.
    later = [operation for fork in trace.open[depth:] for operation in fork.scope.region.operations]
    if any(map(shows_repetition, operations[start:] + later)):
        raise CompileError(
            f"{name_of(function)} prints or draws random numbers, which its cache would keep it from doing "
            "twice, and its arguments are known only at run time",
            "Remove the cache, or call it outside the compiled function.",
        )
    return result


def _is_constant_key(x: object) -> bool:
    if type(x) is tuple:
        return all(map(_is_constant_key, x))
    return x is None or isinstance(x, (int, float, complex, str, bytes, type, Enum)) or is_value(x)


@implements(functools.lru_cache)
def lru_cache(maxsize: object = None, typed: bool = False) -> object:
    """A cache that traced code makes is a dict that it holds."""
    if callable(maxsize):
        return call_rewritten(_with_dict, maxsize)
    if typed or maxsize == 0:
        raise CompileError("these options of a new cache are not supported", "Define it outside.")
    return Rule("lru_cache", lru_cache)


def _with_dict(function: Callable[..., object]) -> Callable[..., object]:
    results: dict[object, object] = {}

    @functools.wraps(function)
    def cached(*args, **kwargs):  # type: ignore[no-untyped-def]
        key = (*args, *kwargs.items())
        if key not in results:
            results[key] = function(*args, **kwargs)
        return results[key]

    return cached


DESCRIPTORS[_CACHED] = lambda instance, owner, name: MethodType(class_attribute(owner, name), instance)
RESOLVERS.append(_cached)
