"""The derivatives of the scans that are smooth, or accurate, where one of their steps is not."""

from __future__ import annotations

from functools import partial

import numpy as np

from ssagraph.ir import Operand, type_of

from . import elementwise as ew
from .markers import stop_gradient
from .scans import flipped, positions_along, pull_steps, recurrence, scan, shifted


def _pull_logarithm(
    ufunc: np.ufunc, exp: np.ufunc, log: np.ufunc, g: Operand, x: Operand, axis: int
) -> Operand:
    """A running total near -1e30 rounds its terms away. So each step is measured from the highest so far."""
    peaks = stop_gradient(scan(x, of="maximum", axis=axis))
    is_finite = ew.UFUNCS[np.isfinite](peaks)
    origins = ew.where(is_finite, peaks, 0)
    links, weights = (ew.UFUNCS[exp](ew.subtract(term, origins)) for term in (shifted(peaks, axis), x))
    totals = ew.where(
        is_finite, ew.UFUNCS[log](recurrence(links, weights, axis=axis, transposed=False)), peaks
    )
    return pull_steps(ufunc, g, shifted(totals, axis), ew.subtract(x, shifted(origins, axis)), axis)


def _pull_length(g: Operand, x: Operand, axis: int) -> Operand:
    """Leading zeros have no length to divide by, yet the later lengths are curved in them."""
    lengths = ew.absolute(scan(x, of="hypot", axis=axis))
    is_zero = ew.equal(lengths, 0)
    divisors = ew.where(is_zero, np.inf, lengths)
    # Each item is measured in the first length from there on that is not zero.
    units = stop_gradient(flipped(scan(flipped(divisors, axis), of="fmin", axis=axis), axis))
    shares = ew.scale(g, ew.where(is_zero, 0, ew.divide(units, divisors)))
    # The first result is no length, but the first item itself.
    is_first = ew.equal(positions_along(type_of(g).shape, axis), 0)
    links = ew.divide(shifted(units, axis), units)
    totals = recurrence(links, ew.where(is_first, 0, shares), axis=axis, transposed=True)
    return ew.add(ew.where(is_first, g, 0), ew.scale(totals, ew.divide(x, units)))


scan.pullbacks["logaddexp"] = partial(_pull_logarithm, np.logaddexp, np.exp, np.log)
scan.pullbacks["logaddexp2"] = partial(_pull_logarithm, np.logaddexp2, np.exp2, np.log2)
scan.pullbacks["hypot"] = _pull_length
