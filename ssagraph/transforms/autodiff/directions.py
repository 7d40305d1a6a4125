"""Directions to try a derivative along. A program computes them, so they serve for run-time sizes too."""

from __future__ import annotations

import numpy as np

from ssagraph.ir import Operand, Type
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.pointwise import conformed
from ssagraph.ops.shapes import iota


def arbitrary(type_: Type, seed: float) -> Operand:
    """Numbers between -1 and 1 that follow no pattern, and differ from seed to seed."""

    def part(offset: int) -> Operand:
        k = ew.add(iota(sizes.product(type_.shape)), offset + 0.5)
        return ew.UFUNCS[np.sin](ew.multiply(ew.multiply(k, k), 12.9898 + seed))

    return conformed(ew.make_complex(part(1), part(-99)) if type_.dtype.kind == "c" else part(1), type_)
