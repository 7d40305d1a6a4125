"""Measures the derivatives of elementwise functions against mpmath.

An error is relative to the exact result, in units of the machine epsilon. The bounds are the table in
docs/accuracy.md. `python -m tests.accuracy.elementwise` measures them again.
"""

import argparse
import functools
import itertools
import math
import re
import sys
from pathlib import Path
from typing import NamedTuple

import mpmath as mp
import numpy as np

import ssagraph as sg

PAGE = Path(__file__).parents[2] / "docs" / "accuracy.md"
PRECISIONS = np.float64, np.float32
# What cotangents and tangents are scaled by.
SCALES = {np.float64: (1, 1e100, 1e-100), np.float32: (1, 1e12, 1e-12)}
# A pair is the inner derivative, then the outer one.
USUAL_MODES = ("rev",), ("fwd",), ("rev", "fwd"), ("rev", "rev")
ALL_MODES = *USUAL_MODES, ("fwd", "fwd"), ("fwd", "rev")
_HEADER = (
    "| function | `float64` value | first | second | `float32` value | first | second |\n"
    "|---|--:|--:|--:|--:|--:|--:|\n"
)
# The binary logarithm of a number too small to matter to any float.
_NOTHING = -1150


class Row:
    """`function` takes an array for each of the `domains`, and `exact` a number of mpmath's.

    A domain gives the points to try, for a precision. All their combinations are tried, and those where
    the function is not a finite number are dropped. A complex function must be holomorphic. The reference
    takes steps of `2**-bits` of each operand. `ops` are the ops whose rules the row stands for.
    """

    def __init__(self, name, function, exact, *domains, ops=(), bits=48, order=2, where=None):
        self.name, self.function, self.domains, self.ops = name, function, domains, set(ops)
        self.exact, self.bits, self.order, self.where = exact, bits, order, where

    def points(self, precision):
        """An operand in each row, and a point in each column."""
        with np.errstate(all="ignore"):
            points = np.array(list(itertools.product(*[domain(precision) for domain in self.domains]))).T
            points = points.astype(np.result_type(precision, 1j if np.iscomplexobj(points) else 0))
            is_kept = np.isfinite(self.function(*points)) & (self.where(*points) if self.where else True)
        return points[:, is_kept]


class Error(NamedTuple):
    size: float
    where: str


def _number(x):
    """A part that is zero becomes a tiny one of its sign, and so lies on that side of a branch cut."""
    if not isinstance(x, complex):
        return mp.mpf(x)
    return mp.mpc(*[part or mp.ldexp(math.copysign(abs(x), part), -100) for part in (x.real, x.imag)])


def _derivatives(row, point):
    """The value, the gradient and the Hessian, by central differences with as many digits as they need."""
    x = list(map(_number, point))
    least = min([mp.mag(p) for p in point if p] + [0]) - 100
    # Along a cut, never across it.
    steps = [
        mp.ldexp(1, (mp.mag(p) if p else least) - row.bits) * (1j if _is_imaginary(p) else 1) for p in point
    ]

    def difference(*operands):
        """It starts with the digits for a derivative of the size that the value and the operands suggest."""
        digits = 2 * row.bits + 96
        while True:
            with mp.workprec(digits):
                signs = list(itertools.product((1, -1), repeat=len(operands)))
                terms = [math.prod(s) * at(_moved(len(x), operands, s), digits) for s in signs]
                change, span = mp.fsum(terms), mp.fprod(2 * steps[k] for k in operands)
                noise = max(map(mp.mag, terms)) - digits
                if mp.mag(change) > noise + 64:
                    return change / span
                if noise - mp.mag(span) < _NOTHING:
                    return mp.mpf(0)
            digits = 2 * digits

    @functools.cache
    def at(moves, digits):
        return row.exact(*[a + count * step for a, count, step in zip(x, moves, steps, strict=True)])

    operands = range(len(x))
    second = functools.cache(difference if row.order == 2 else lambda *_: mp.nan)
    hessian = [[second(*sorted((i, j))) for j in operands] for i in operands]
    return difference(), list(map(difference, operands)), hessian


def _is_imaginary(x):
    return isinstance(x, complex) and not x.real


def _moved(count, operands, signs):
    return tuple(sum(s for k, s in zip(operands, signs, strict=True) if k == place) for place in range(count))


@functools.cache
def references(row, precision):
    """The points, and at each the value, the first derivatives and the second, with the points last."""
    points = row.points(precision)
    parts = zip(*[_derivatives(row, point) for point in points.T.tolist()], strict=True)
    rounded = np.vectorize(complex if np.iscomplexobj(points) else float)
    with np.errstate(all="ignore"):
        return points, *[np.moveaxis(rounded(np.array(part, object)), 0, -1) for part in parts]


def all_derivatives(function, modes, x, scale, first, second):
    """The value, and a derivative in each mode: by the operands that `first` and `second` have a 1 for."""

    def value(x):
        return function(*x)

    def slope(mode, f, direction, scale):
        if mode == "fwd":
            return lambda x: sg.jvp(f, (x,), (direction * scale,))[1]
        return lambda x: np.conj(np.where(direction == 1, sg.vjp(f, x)[1](scale)[0], 0).sum(0))

    results = [value(x)]
    for inner, *outer in modes:
        f = slope(inner, value, first, scale)
        results.append((slope(outer[0], f, second, np.ones_like(scale)) if outer else f)(x))
    return results


def _trials(row, precision):
    """Each point with each scale and each pair of operands: their indices, and the arguments."""
    points = references(row, precision)[0]
    count, length = points.shape
    i, j, s, p = np.indices((count, count, len(SCALES[precision]), length)).reshape(4, -1)
    unit, scales = np.eye(count, dtype=points.dtype), np.array(SCALES[precision], points.dtype)
    return (i, j, p), [np.ascontiguousarray(a) for a in (points[:, p], scales[s], unit[:, i], unit[:, j])]


def errors(rows, precision, backend="interpreter", modes=USUAL_MODES):
    """For each row, the worst error of the value and of each order. They are all one program."""
    indices, arguments = zip(*[_trials(row, precision) for row in rows], strict=True)
    plans = [(row.function, [mode for mode in modes if len(mode) <= row.order]) for row in rows]

    def program(arguments):
        return [all_derivatives(*plan, *args) for plan, args in zip(plans, arguments, strict=True)]

    results = sg.to_static(program, backend=backend)(arguments)
    found = []
    for row, (i, j, p), (x, scale, *_), (_, used), got in zip(
        rows, indices, arguments, plans, results, strict=True
    ):
        _, value, gradient, hessian = references(row, precision)
        exact = value[p], gradient[i, p], hessian[i, j, p]
        largest = abs(value[p]), abs(gradient).max(0)[p], abs(hessian).max((0, 1))[p]
        worst = [Error(0, "")] * 3
        for mode, result in zip([(), *used], got, strict=True):
            sizes = _sizes(result, exact[: len(mode) + 1], largest[: len(mode) + 1], scale.real.astype(float))
            k = np.argmax(sizes)
            by = [int(i[k]), int(j[k])][: len(mode)]
            where = (
                f"{mode} by {by} at {x[:, k]}, scaled by {scale[k]}: {result[k]}, not {exact[len(mode)][k]}"
            )
            worst[len(mode)] = max(worst[len(mode)], Error(sizes[k], where))
        found.append(worst)
    return found


@np.errstate(all="ignore")
def _sizes(got, exact, largest, scale):
    """The errors of the last of `exact`, which has a derivative of each order from 0 up to that of `got`.

    Nothing is asked where the `largest` of one of these orders overflows. Where one of `exact` underflows,
    an unscaled result only has to be finite, and negligible if it should be.
    """
    limits = np.finfo(got.dtype)
    tiny, huge = float(limits.tiny / limits.eps), float(limits.max) / 16
    scale = scale if exact[1:] else 1

    def with_scaled(orders):
        return np.abs([*orders, *[part * scale for part in orders[1:]]])

    want, is_in_range = exact[-1] * scale, (with_scaled(largest) < huge).all(0)
    is_normal = is_in_range & (with_scaled(exact) > tiny).all(0)
    is_sane = np.where(abs(want) <= tiny, abs(got) <= 2 * tiny, np.isfinite(got))
    relative = np.where(np.isfinite(got), abs(got - want) / abs(want) / float(limits.eps), np.inf)
    return np.where(is_normal, relative, np.where(is_in_range & (scale == 1) & ~is_sane, np.inf, 0))


def published_bounds():
    """By the name of a row and the precision: the bounds of the value and of each order."""
    lines = PAGE.read_text(encoding="utf-8").split(_HEADER)[1].split("\n\n")[0].splitlines()
    bounds = {}
    for line in lines:
        name, *cells = line.strip("| ").replace("`", "").split(" | ")
        numbers = [math.inf if cell == "-" else float(cell) for cell in cells]
        bounds[name] = dict(zip(PRECISIONS, (numbers[:3], numbers[3:]), strict=True))
    return bounds


def _bound(error):
    """A round number, with room for another processor's or another SciPy's roundings."""
    ladder = (m * 10**e for e in range(6) for m in (1, 2, 5))
    return next((str(bound) for bound in ladder if bound >= max(1.5 * error, 5)), "-")


def main():
    from accuracy.table_elementwise import ROWS

    parser = argparse.ArgumentParser(prog="python -m tests.accuracy.elementwise", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the names of rows")
    parser.add_argument("--backend", nargs="+", default=["interpreter"], choices=["interpreter", "native"])
    parser.add_argument("--above", type=float, default=100, help="say where each larger error is")
    parser.add_argument("--write", action="store_true", help="put the bounds into docs/accuracy.md")
    options = parser.parse_args()
    before, rest = PAGE.read_text(encoding="utf-8").split(_HEADER)
    table, after = rest.split("\n\n", 1)
    lines = {line.split("`")[1]: line for line in table.splitlines()}
    for row in filter(lambda row: re.search(options.pattern, row.name), ROWS):
        worst = []
        for precision in PRECISIONS:
            found = [errors([row], precision, backend, ALL_MODES)[0] for backend in options.backend]
            worst += map(max, zip(*found, strict=True))
        print(row.name, *[f"{error.size:.3g}" for error in worst], flush=True)
        print(*[f"    {e.size:.3g} {e.where}\n" for e in worst if e.size > options.above], sep="", end="")
        cells = [_bound(error.size) if k % 3 <= row.order else "-" for k, error in enumerate(worst)]
        lines[row.name] = f"| `{row.name}` | {' | '.join(cells)} |"
    if options.write:
        table = "\n".join(lines[row.name] for row in ROWS if row.name in lines)
        PAGE.write_text(f"{before}{_HEADER}{table}\n\n{after}", encoding="utf-8")


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    main()
