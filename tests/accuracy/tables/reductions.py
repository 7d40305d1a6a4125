"""Reductions, running totals and statistics."""

import numpy as np

from accuracy.cases import Case, each
from accuracy.tables.elementwise import EXACT as ELEMENTWISE

sqrt, real = ELEMENTWISE["np.sqrt"], ELEMENTWISE["np.real"]

EXACT = {
    "np.var": lambda *args, **options: real(np.var(*args, **options)),
    "np.std": lambda *args, **options: sqrt(real(np.var(*args, **options))),
}

CASES = [
    *each("sum mean var", "np.$(m, 1)", "np.$(z[0])"),
    Case("np.prod(v)"),
]
