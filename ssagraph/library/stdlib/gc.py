"""`gc.collect`, which is an effect."""

from __future__ import annotations

import functools
import gc

from ssagraph.trace.rules import implements

from ..run_time_objects import run_later

implements(gc.collect)(functools.partial(run_later, int, gc.collect))
