"""The clocks of `time`. Reading one is an effect."""

from __future__ import annotations

import functools
import time

from ssagraph.ir import INT, type_of
from ssagraph.ops.foreign import call_foreign
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.rules import implements


def _read_clock(name: str) -> Numeric:
    return wrap(
        *call_foreign(getattr(time, name), [], [INT if name.endswith("_ns") else type_of(0.0)], effect=True)
    )


for _clock in ("time", "perf_counter", "monotonic", "process_time"):
    for _name in (_clock, f"{_clock}_ns"):
        implements(getattr(time, _name))(functools.partial(_read_clock, _name))
