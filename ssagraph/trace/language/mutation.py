"""Notes where Python's containers and variables are made and changed, for the journal."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.containers.growing import CLASSES
from ssagraph.trace.containers.promotion import as_planned
from ssagraph.trace.flow.iteration import Guarded
from ssagraph.trace.objects.places import MISSING, Entry, Items, Nonlocal
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.frames import Namespace, user_frames
from ssagraph.trace.values.parts import DICTS, contents_of


def rebind(namespace: Namespace, name: str) -> None:
    """Call before a global is assigned."""
    trace = current_trace()
    if len(trace.open) > 1:
        with contextlib.suppress(KeyError):
            namespace[name]  # The paths that do not assign it need what it held before.
    trace.record(Entry(namespace, name), "a global")


def prepare_change(container: object) -> None:
    """Call before a list, a dict or a set is changed."""
    if id(container) in current_trace().shuffled:
        raise CompileError("changing a shuffled list of the caller's is not supported", "Shuffle a copy.")
    if type(container) in (list, defaultdict, *DICTS):
        current_trace().record(Items(container), f"a {type(container).__name__}")
    elif isinstance(container, (list, dict, set)):
        current_trace().allow_change(container, f"a {type(container).__name__}")


def fresh(thing: object) -> Any:
    """Note where a container or an iterator was made, which is where it may be changed."""
    if isinstance(thing, Iterator) and not isinstance(thing, Guarded):
        return Guarded(thing)
    trace = current_trace()
    trace.note_birth(contents_of(thing))
    return as_planned(thing, trace.site()) if type(thing) in CLASSES else thing


def rebind_global(name: str) -> None:
    namespace = next(user_frames()).f_globals
    assert isinstance(namespace, Namespace)
    rebind(namespace, name)


def rebind_nonlocal(reader: Any) -> None:
    """Called with `lambda: name` before a nonlocal name is assigned."""
    trace, place = current_trace(), Nonlocal(reader.__closure__[0], reader.__code__.co_freevars[0])
    # The cell is as old as the call that owns it, if that call is still running.
    frames = list(user_frames())
    owners = (
        len(frames) - position
        for position, frame in enumerate(frames)
        if place.key in frame.f_code.co_cellvars and frame.f_locals.get(place.key, MISSING) is place.get()
    )
    depth = next(owners, None)
    since = None if depth is None else [construct for construct in trace.open if construct.depth >= depth]
    trace.record(place, "a nonlocal variable", since)
