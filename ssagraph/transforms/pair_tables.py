"""Finds the constant tables of positions for which a mask can stand, such as those of `np.triu_indices`."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ssagraph.ir import Region, Shape, Value, same
from ssagraph.ops.definition import applies
from ssagraph.ops.shapes import constant
from ssagraph.ops.slicing import Index, whole

# Fewer pairs, or a smaller share of all there are, are quicker to look up than to mask.
_MANY, _DENSE = 256, 1 / 3


class PairTable(NamedTuple):
    """Two vectors that list the true elements of a square mask, in order."""

    rows: Value
    columns: Value
    mask: NDArray[np.bool_]

    def sides_for(self, index: Index, shape: Shape) -> Shape | None:
        """If `index` looks up the pairs, or one side of each, the shape that broadcasts to the mask."""
        n = len(self.mask)
        lookups = ((self.rows, self.columns), (n, n)), ((self.rows,), (n, 1)), ((self.columns,), (1, n))
        for tables, sides in lookups:
            count = len(tables)
            if shape[:count] == (n,) * count and same(index, (*tables, *whole(shape[count:]))):
                return sides
        return None


def pair_tables(region: Region) -> list[PairTable]:
    tables = [x for x in region.walk() if applies(x, constant) and _is_table(x.value)]
    masks = ((a.result, b.result, _mask(a.value, b.value)) for a, b in itertools.pairwise(tables))
    return [PairTable(rows, columns, mask) for rows, columns, mask in masks if mask is not None]


def _is_table(x: NDArray[np.generic]) -> bool:
    return x.dtype == np.int64 and x.ndim == 1 and len(x) >= _MANY


def _mask(rows: NDArray[np.int64], columns: NDArray[np.int64]) -> NDArray[np.bool_] | None:
    n = int(max(rows.max(), columns.max())) + 1
    if len(rows) != len(columns) or len(rows) < _DENSE * n * n or min(rows.min(), columns.min()) < 0:
        return None
    mask, offsets = np.zeros((n, n), bool), rows * n + columns
    mask.reshape(-1)[offsets] = True
    return mask if (offsets[:-1] < offsets[1:]).all() else None
