"""Derivatives by differences of mpmath's numbers, with steps so short that they are exact to any float."""

from itertools import islice

import mpmath as mp
import numpy as np

from library.test_tables import leaves

_to_exact = np.frompyfunc(mp.mpmathify, 1, 1)


def exact(x):
    """An array of objects, or one number."""
    return _to_exact(np.asarray(x).astype(object))


def items(arrays):
    """The items of all the arrays, as one list of mpmath's numbers."""
    return [mp.mpmathify(item) for x in arrays for item in np.ravel(x).tolist()]


class Expansion:
    """The first derivatives of `function` at `inputs`, and up to `order` theirs in the direction `tangents`.

    `entries` has `(output, input, unit, first, second)` for each pair of items with a derivative other than
    zero. The unit is 1 for a step of the input's real part, and 1j for one of its imaginary part. `sizes`
    gives for each item of the inputs the distance over which the function may be expected to change.
    """

    def __init__(self, function, inputs, tangents, sizes, order, bits):
        self._function, self._inputs = function, inputs
        # Terms of different degrees in the inputs are far apart in size, and the smallest must not be lost.
        remoteness = max(abs(mp.mag(size)) for size in items(sizes))
        with mp.workprec(3 * bits + 64 + 4 * remoteness):
            step, here = mp.ldexp(1, -bits), items(inputs)
            there = [x + step * t for x, t in zip(here, items(tangents), strict=True)]
            self.value = self._at(here)
            ahead = self._at(there) if order == 2 else None
            self.entries = []
            for j, (x, size) in enumerate(zip(here, items(sizes), strict=True)):
                for unit in (1, 1j) if isinstance(x, mp.mpc) else (1,):
                    firsts = self._slopes(here, self.value, j, unit, step * size)
                    later = self._slopes(there, ahead, j, unit, step * size) if order == 2 else firsts
                    for i in firsts.keys() | later.keys():
                        first = firsts.get(i, 0)
                        self.entries.append((i, j, unit, first, (later.get(i, 0) - first) / step))

    def _slopes(self, point, value, j, unit, step):
        moved = self._at([*point[:j], point[j] + unit * step, *point[j + 1 :]])
        pairs = enumerate(zip(moved, value, strict=True))
        return {i: (new - old) / step for i, (new, old) in pairs if new != old and mp.isfinite(old)}

    def _at(self, point):
        args, rest = [np.empty_like(x, object) for x in self._inputs], iter(point)
        for x in args:
            x.flat = list(islice(rest, x.size))
        return items(leaves(self._function(*[x[()] for x in args])))
