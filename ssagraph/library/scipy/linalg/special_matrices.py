"""The special matrices of `scipy.linalg`."""

from __future__ import annotations

import numpy as np

from ssagraph.ir import Operand, Size, Type
from ssagraph.ops.limits import checked_sum
from ssagraph.ops.matrices import from_blocks
from ssagraph.ops.pointwise import astype
from ssagraph.ops.shapes import iota
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, Numeric
from ssagraph.trace.values.operands import as_array

from ...traced_numpy import xp
from ..registry import covered_if, implements_scipy


@implements_scipy("linalg.block_diag")
def block_diag(*arrs: ArrayLike) -> Numeric:
    blocks = [xp.atleast_2d(x) for x in arrs]
    covered_if(blocks and all(len(x.sizes) == 2 for x in blocks))
    dtype = np.result_type(*[x.type.dtype for x in blocks])
    placed: list[tuple[Size, Size, Operand]] = []
    row = column = 0
    for x in blocks:
        placed.append((row, column, astype(x.read(), dtype)))
        row, column = checked_sum(row, x.sizes[0]), checked_sum(column, x.sizes[1])
    return wrap(from_blocks(Type(dtype, (row, column)), *placed))


def _vector(x: ArrayLike) -> Array:
    covered_if(len(as_array(x).sizes) == 1)
    return as_array(x)


def _grid(c: Array, r: Array) -> tuple[Numeric, Numeric]:
    """The numbers of the rows and of the columns, for a first column `c` and a row `r`."""
    return wrap(iota(c.sizes[0]))[:, None], wrap(iota(r.sizes[0]))


@implements_scipy("linalg.toeplitz")
def toeplitz(c: ArrayLike, r: ArrayLike | None = None) -> Numeric:
    c = _vector(c)
    r = _vector(r) if r is not None else as_array(xp.conjugate(c)) if c.type.dtype.kind == "c" else c
    i, j = _grid(c, r)
    return xp.concatenate([c[::-1], r[1:]])[wrap(c.sizes[0]) - 1 - i + j]


@implements_scipy("linalg.hankel")
def hankel(c: ArrayLike, r: ArrayLike | None = None) -> Numeric:
    c = _vector(c)
    r = xp.zeros_like(c) if r is None else _vector(r)
    i, j = _grid(c, r)
    return xp.concatenate([c, r[1:]])[i + j]


@implements_scipy("linalg.circulant")
def circulant(c: ArrayLike) -> Numeric:
    c = _vector(c)
    i, j = _grid(c, c)
    return c[i - j]
