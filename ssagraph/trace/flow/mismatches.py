"""The error for a variable whose forms on two paths cannot be joined."""

from __future__ import annotations

from dataclasses import dataclass

from ssagraph.errors import CompileError, Location
from ssagraph.trace.objects.places import Items
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import Mismatch


@dataclass(frozen=True)
class GiveUpReason:
    """What made a growing container give up. Among the hints it is false, like None: it stays plain."""

    operation: str
    location: Location | None
    kind: type

    def refusal(self) -> CompileError:
        if self.kind is list:
            what = "list whose length depends on data"
            way_out = "Keep the items in an array with a count, or work on np.array(items)."
        else:
            what = f"{self.kind.__name__} whose keys depend on data"
            way_out = "Loop over `sorted(...)` of it, or use a mask." if self.kind is set else "Use arrays."
        return CompileError(f"{self.operation} is not supported for a {what}", way_out, self.location)

    def __bool__(self) -> bool:
        return False


def refusal(mismatch: Mismatch, circumstance: str, where: str) -> CompileError:
    trace, holder = current_trace(), mismatch.holder
    site = trace.container_sites.get(id(holder.holder)) if isinstance(holder, Items) else None
    if isinstance(reason := trace.hints.growing.get(site), GiveUpReason):
        return reason.refusal()
    name = holder if " " in str(holder) else f"`{holder}`"
    return CompileError(f"{name} is {mismatch}, {circumstance}", f"{mismatch.remedy} {where}.")
