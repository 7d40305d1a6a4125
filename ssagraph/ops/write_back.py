"""The one op that stores into memory which the program does not own."""

from __future__ import annotations

import numpy as np

from ssagraph.ir import Array, Data, Operand, Type, type_of

from .definition import Op, require


class WriteBack(Op):
    """`write_back(target, new, old)` stores the elements whose bits differ from `old`; without that, all."""

    has_effect = True
    merges = False

    def infer(self, target: Operand, *arrays: Operand) -> list[Type]:
        require(len(arrays) in (1, 2), "it takes the new elements, and perhaps the old")
        require(all(type_of(x).dtype == type_of(target).dtype for x in arrays), "the dtypes differ")
        return []

    def run(self, target: Array, new: Array, old: Array | None = None) -> list[Data]:
        if old is None:
            target[...] = new
        elif target.dtype.kind == "c":
            self.run(target.real, new.real, old.real)
            self.run(target.imag, new.imag, old.imag)
        else:
            bits = f"u{target.itemsize}"
            changed = np.asarray(new).view(bits) != np.asarray(old).view(bits)
            np.copyto(target, new, where=True if changed.all() else changed)
        return []


write_back = WriteBack("write_back")
