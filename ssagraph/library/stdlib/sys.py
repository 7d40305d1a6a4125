"""The module `sys`."""

from __future__ import annotations

import sys
from typing import NoReturn

from ssagraph.trace.rules import implements


@implements(sys.exit, takes_mixed=True)
def exit_(status: object = None, /) -> NoReturn:
    raise SystemExit if status is None else SystemExit(status)
