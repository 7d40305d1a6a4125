"""Bytes that are known only at run time."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import BOOL, INT, Operand
from ssagraph.ops.foreign import call_foreign
from ssagraph.ops.pointwise import cast
from ssagraph.ops.slicing import slice_
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.rules import Rule
from ssagraph.trace.values.text import Deferred, Late, text

from ..sequences import Computed


class RunTimeBytes(Late, Computed):
    """They can also be compared, printed and returned."""

    kind = bytes

    def __init__(self, codes: Operand) -> None:
        self._codes = Array.new(codes)
        self.call = Deferred(np.ndarray.tobytes, self._codes)
        super().__init__(self._codes.sizes[0], lambda k: wrap(cast(slice_(codes, (k,)), to=INT)))

    def __getitem__(self, key: object) -> object:
        return RunTimeBytes(self._codes[key].read()) if isinstance(key, slice) else super().__getitem__(key)

    def __eq__(self, other: object) -> Any:
        test = Deferred(lambda a, b: a == b, self, other)
        return wrap(*call_foreign(test.run, test.operands, [BOOL]))

    def __ne__(self, other: object) -> Any:
        return (self == other) ^ True

    def attribute(self, name: str) -> object:
        if name == "hex":
            return Rule("bytes.hex", lambda *args: text(bytes.hex, self, *args))
        return super().attribute(name)
