"""Keeps Python's garbage collector from walking a program again and again while it is built."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused(*, for_survivors: bool = False) -> Iterator[None]:
    """Among threads, the one that finds the collector running pauses it and starts it again.

    With `for_survivors`, the collection that is then due makes the new objects old at once. Otherwise the
    next generation's would walk them all again, in the middle of some later call.
    """
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
        if for_survivors and gc.get_count()[0] > gc.get_threshold()[0] > 0:
            gc.collect(1)
    finally:
        gc.enable()
