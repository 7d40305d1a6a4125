"""Unrolls a loop on the spot, when that is all that the first pass over its body has asked for.

To start the trace again for each such loop, and each call that reaches it, would take quadratic time.
"""

from __future__ import annotations

from collections.abc import Hashable

from ssagraph.errors import Site
from ssagraph.trace.state.context import Retry, current_trace


class UnrollHere(BaseException):
    """The pass over the body has been undone, and the iterations are to be traced one by one."""


class HintsBefore:
    """The hints as they were when the loop at `site` started."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._unrolled = dict(current_trace().hints.unrolled)
        self._growing = _growing()

    def only_unrolls(self, stop: BaseException) -> bool:
        """Whether another attempt would differ in nothing up to this loop, and then unroll it."""
        trace = current_trace()
        changed = [x for x, how in trace.hints.unrolled.items() if how is not self._unrolled.get(x)]
        if type(stop) is not Retry or self._site not in changed or not trace.is_unrolled(self._site):
            return False
        is_inside = all(isinstance(x, tuple) and x[-len(self._site) :] == self._site for x in changed)
        # A dict or a set may need to grow no longer, once its keys are constants.
        return is_inside and _growing() == self._growing and set(self._growing.values()) <= {list}


def _growing() -> dict[Hashable, type]:
    return {site: plan.kind for site, plan in current_trace().hints.growing.items() if plan}
