"""How rules give the warnings that their library gives: on every call that gets there, and never now."""

from __future__ import annotations

from contextvars import ContextVar
from types import FrameType

from ssagraph.errors import Location
from ssagraph.ir import BOOL, Operand, Value, type_of
from ssagraph.ops.pointwise import cast
from ssagraph.ops.warning import CallSite, Filter, warn

from .frames import is_shown, user_frames

# For each `catch_warnings` that the trace is inside: the filters that were added in it.
FILTERS: ContextVar[tuple[list[Filter], ...]] = ContextVar("filters", default=())


def warn_if(condition: Operand, category: type[Warning], message: str, *values: Operand) -> None:
    """Warn where `condition` holds, with the ints in `values` put in the `{}` of the message."""
    if not isinstance(condition, Value) and not condition:
        return
    site = call_site()
    filters = tuple(entry for entry in site.filters if issubclass(category, entry[2]))
    if filters and filters[-1][:2] == ("ignore", "") and not filters[-1][3]:
        return
    context = {name: given for name, given in (("module", site.module), ("filters", filters)) if given}
    holds = condition if type_of(condition).dtype == bool else cast(condition, to=BOOL)
    warn(holds, *values, category=category, message=message, **context)


def call_site() -> CallSite:
    """Where the user's code stands."""
    return site_of(next(filter(is_shown, user_frames()), None))


def site_of(frame: FrameType | None) -> CallSite:
    """The line that `frame` is at, or else the caller of the program, under the filters that hold now."""
    filters = tuple(entry for entries in FILTERS.get() for entry in entries)
    if frame is None:
        return CallSite(filters=filters)
    try:
        module = frame.f_globals["__name__"]
    except KeyError:
        module = "<string>"
    return CallSite(Location(frame.f_code.co_filename, frame.f_lineno), module, filters)
