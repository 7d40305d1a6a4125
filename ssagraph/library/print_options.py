"""`np.printoptions`. The text that is made under it takes the options along, to wherever a run formats it."""

from __future__ import annotations

import numpy as np

from ssagraph.trace.rules import implements
from ssagraph.trace.values.text import PRINT_OPTIONS

from .constants import ask, required
from .stdlib.contextlib import Body, Manager


@implements(np.printoptions)
def printoptions(precision: object = None, **others: object) -> Manager:
    options = required("np.printoptions", {"precision": precision, **others})
    with np.printoptions(**options):
        pass  # It checks them.

    def around(body: Body) -> None:
        given = [(name, value) for name, value in options.items() if value is not None]
        token = PRINT_OPTIONS.set((*PRINT_OPTIONS.get(), *given))
        try:
            body(ask(np.get_printoptions, (), {}) | dict(PRINT_OPTIONS.get()))
        finally:
            PRINT_OPTIONS.reset(token)

    return Manager(around)
