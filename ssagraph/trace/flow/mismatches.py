"""The error for a variable whose forms on two paths cannot be joined."""

from __future__ import annotations

from dataclasses import dataclass

from ssagraph.errors import CompileError, Location
from ssagraph.trace.objects.places import Items
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import Mismatch


@dataclass(frozen=True)
class GiveUpReason:
    """What made a growing list give up. Among the hints it is false, like None: the list stays plain."""

    operation: str
    location: Location | None

    def __bool__(self) -> bool:
        return False


def refusal(mismatch: Mismatch, circumstance: str, where: str) -> CompileError:
    trace, holder = current_trace(), mismatch.holder
    site = trace.list_sites.get(id(holder.holder)) if isinstance(holder, Items) else None
    if isinstance(reason := trace.hints.growing.get(site), GiveUpReason):
        return CompileError(
            f"{reason.operation} is not supported for a list whose length depends on data",
            "Keep the items in an array with a count, or work on np.array(items).",
            reason.location,
        )
    name = holder if " " in str(holder) else f"`{holder}`"
    return CompileError(f"{name} is {mismatch}, {circumstance}", f"{mismatch.remedy} {where}.")
