"""Tells whoever waits at a terminal that a compilation is taking long, and what it unrolls."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator, Mapping

from ssagraph.errors import Location
from ssagraph.ir.printer import printable

PATIENCE_SECONDS = 3.0


class Progress:
    """The compilation of one program, which is done in stages. It is reported once at most."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._seconds = 0.0
        self._is_reported = False
        # By line: how many iterations of a loop there have been unrolled, and why.
        self.unrolled: Mapping[Location, tuple[int, str]] = {}

    @contextlib.contextmanager
    def stage(self) -> Iterator[None]:
        if self._is_reported or not (sys.stderr and sys.stderr.isatty()):
            yield
            return
        # A thread, since LLVM gives this one no chance to look at the clock.
        timer = threading.Timer(PATIENCE_SECONDS - self._seconds, self._report)
        started = time.monotonic()
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            self._seconds += time.monotonic() - started

    def _report(self) -> None:
        self._is_reported = True
        message = f"ssagraph is still compiling {self.name}."
        if unrolled := dict(self.unrolled):
            line, (count, cause) = max(unrolled.items(), key=lambda entry: entry[1][0])
            message += f" It has unrolled {count:,} iterations of the loop at {line}, because {cause}."
        print(printable(message), file=sys.stderr, flush=True)
