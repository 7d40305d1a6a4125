"""What the runs of a function have shown about the Python that it calls, for its later traces."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from ssagraph.ir import Operand, Region
from ssagraph.ir.references import name_of
from ssagraph.ops.foreign import Foreign, call_foreign
from ssagraph.ops.resuming import Pause, once
from ssagraph.ops.warning import quietly

from .context import current_trace

T = TypeVar("T")


def observation(key: Hashable, new: Callable[[], T]) -> T:
    """The record that the function keeps under `key`."""
    trace = current_trace()
    trace.is_resumable = True
    found: T = new() if trace.observed is None else trace.observed.setdefault(key, new())
    return found


def can_pause() -> bool:
    """Not in a program that runs apart from the call that is traced, such as a saved one or a rule."""
    trace = current_trace()
    return trace.observed is not None and not trace.in_rule


def emit_pause(observe: Callable[..., object], operands: Sequence[Operand]) -> None:
    """A run that gets here calls `observe`, and is then traced again. The caller must end this path."""

    def pause(*values: object) -> None:
        observe(*values)
        raise Pause

    pause.__qualname__ = pause.__name__
    vars(pause)["is_pause"] = True
    current_trace().is_provisional = True
    call_foreign(pause, operands, [], effect=True)


def log_effects(body: Region) -> None:
    """Make a program skip the effects that an earlier run of the same call has had. In place."""
    for operation in body.walk():
        if isinstance(operation.kind, Foreign) and operation.kind.has_effect:
            function = operation.attrs["function"]
            if not hasattr(inspect.unwrap(function), "is_pause"):
                run = _warning_once if operation.kind.only_warns else once
                logged = functools.partial(run, (operation.location, name_of(function)), function)
                functools.update_wrapper(logged, function, ("__module__", "__qualname__"), ())
                operation.attrs = {**operation.attrs, "function": logged}


def _warning_once(
    key: tuple[object, ...], function: Callable[..., object], /, *args: object, **kwargs: object
) -> object:
    """A pure call is made again, since the next program may have folded others that have the same key."""
    results: list[object] = []
    once(key, lambda: results.append(function(*args, **kwargs)))
    return results[0] if results else quietly(function)(*args, **kwargs)
