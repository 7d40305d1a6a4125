"""The clocks of `time`. Reading one is an effect."""

from __future__ import annotations

import functools
import time

from ssagraph.trace.rules import implements
from ssagraph.trace.values.text import text

from ..run_time_objects import RunTimeObject, run_later


class _Reading(RunTimeObject):
    """The time as text, as it was when it was asked for."""

    kind = str


def _as_text(name: str, *args: object) -> object:
    return text(str, run_later(_Reading, getattr(time, name), *args))


for _clock in ("time", "perf_counter", "monotonic", "process_time"):
    for _name, _kind in ((_clock, float), (f"{_clock}_ns", int)):
        implements(getattr(time, _name))(functools.partial(run_later, _kind, getattr(time, _name)))
for _name in ("asctime", "ctime", "strftime"):
    implements(getattr(time, _name))(functools.partial(_as_text, _name))
implements(time.sleep)(functools.partial(run_later, None, time.sleep))
