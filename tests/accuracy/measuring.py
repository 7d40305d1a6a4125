"""Measures the errors of a program's derivatives, of first and second order, in every sequence of modes.

An item of a derivative is a sum of terms, one for each item of the tangent or cotangent. Its error is counted
in roundings of the sum of their magnitudes, and of how far a rounding of the inputs moves them. Unless the
case is `itemwise`, the largest such sum in an array serves for all of its items.

A result that is NaN or infinite is discarded: its cotangent is zero, and its tangent is not looked at.
"""

import warnings
from typing import NamedTuple

import mpmath as mp
import numpy as np

import ssagraph as sg
from accuracy.differences import Expansion, exact, items
from accuracy.points import ordinary
from library.test_tables import is_inexact, leaves

# By mode: the order, and whether it takes a cotangent and so gives something like the inputs.
MODES = {
    "forward": (1, False),
    "reverse": (1, True),
    "forward over forward": (2, False),
    "forward over reverse": (2, True),
    "reverse over forward": (2, True),
    "reverse over reverse": (2, True),
}
# At the ordinary point, cotangents are also multiplied by these and tangents divided, and vice versa.
_FACTORS = {np.float64: 1e100, np.float32: 1e15}
# A value that is off by more roundings than this is lost, as by an overflow inside NumPy.
_LOST = 1000


class Error(NamedTuple):
    roundings: float
    order: int
    where: str


def _derivatives(function, order, inputs, varied, kept, tangents, cotangents):
    def results(*moving):
        args = list(inputs)
        for position, x in zip(varied, moving):
            args[position] = x
        found = leaves(function(*args))
        return tuple([found[k] for k in kept])

    def forward(*moving):
        return sg.jvp(results, moving, tangents)[1]

    def reverse(*moving):
        return sg.vjp(results, *moving)[1](cotangents)

    point = tuple([inputs[position] for position in varied])
    if order == 1:
        return forward(*point), reverse(*point)
    pushed, pushed_twice = sg.jvp(forward, point, tangents)
    pulled, pulled_and_pushed = sg.jvp(reverse, point, tangents)
    seconds = sg.vjp(forward, *point)[1](cotangents), sg.vjp(reverse, *point)[1](tangents)
    return pushed, pulled, pushed_twice, pulled_and_pushed, *seconds


class Trial:
    """One program of a case, in one precision on one back end, up to `order` if the case goes so far."""

    def __init__(self, case, program, reference, dtype, backend, order=2):
        self._order = min(order, case.order)
        self._case, self._program, self._reference, self._dtype = case, program, reference, dtype
        self._inputs = [_narrowed(x, dtype) for x in program.inputs()]
        self._varied = tuple(k for k, x in enumerate(self._inputs) if is_inexact(x))
        self._compiled = sg.to_static(_derivatives, backend=backend)
        self._last_call = None

    def errors(self):
        """An error for each mode at each point, but for points where NumPy raises or loses the value."""
        found = []
        with warnings.catch_warnings(action="ignore"):
            for point in self._case.points:
                found += self._errors_at(point)
        return found

    def ops(self):
        """The names of the ops in the program and in its derivatives, once those have been taken."""
        plain = sg.to_static(self._program.function, backend="interpreter")
        programs = plain.program(*self._inputs), self._compiled.program(*self._last_call)
        return {operation.kind.name for program in programs for operation in program.body.walk()}

    def _arguments(self, moving):
        given = dict(zip(self._varied, moving, strict=True))
        args = [given.get(k, x) for k, x in enumerate(self._inputs)]
        return [x.copy(order="K") if isinstance(x, np.ndarray) else x for x in args]

    def _errors_at(self, point):
        case, random = self._case, np.random.default_rng(0)
        moving = point([self._inputs[k] for k in self._varied])
        try:
            results = leaves(self._program.function(*self._arguments(moving)))
        except (ValueError, ArithmeticError):
            if point is ordinary:
                raise
            return []
        kept = tuple(k for k, result in enumerate(results) if is_inexact(result))
        values = [np.asarray(results[k]) for k in kept]

        def reference(*moving):
            found = leaves(self._reference(*self._arguments(moving)))
            return [found[k] for k in kept]

        coarsest = min((np.finfo(x.dtype) for x in [*moving, *values]), key=lambda info: info.bits)
        sizes = [_sizes(x, case.itemwise) for x in moving]
        tangents = [_noise(random, x, np.isfinite(x)) * size for x, size in zip(moving, sizes)]
        try:
            if not case.itemwise and _is_lost(values, items(reference(*map(exact, moving))), coarsest):
                assert point is not ordinary, f"the reference of {self._program.text} gives another value"
                return []
            expansion = Expansion(reference, moving, tangents, sizes, case.order, case.bits)
        except ZeroDivisionError:  # mpmath has no infinite quotients.
            if point is ordinary:
                raise
            return []
        is_finite = _shaped([mp.isfinite(y) for y in expansion.value], values)
        if not case.itemwise:
            is_finite = [flags & np.isfinite(y) for flags, y in zip(is_finite, values)]
        cotangents = [_noise(random, y, flags) for y, flags in zip(values, is_finite)]
        factor = _FACTORS[coarsest.dtype.type]
        found = []
        for by in (1, factor, 1 / factor) if point is ordinary else (1,):
            given = tuple((t / by)[()] for t in tangents), tuple((g * by)[()] for g in cotangents)
            self._last_call = self._program.function, self._order, self._arguments(moving), self._varied, kept
            self._last_call += given
            sums = _sums(expansion, *map(items, given), by)
            for (mode, (order, is_pulled)), got in zip(MODES.items(), self._compiled(*self._last_call)):
                wanted, scales = sums[order, is_pulled]
                likes, counted = (moving, None) if is_pulled else (values, is_finite)
                assert [np.shape(x) for x in got] == [x.shape for x in likes]
                roundings = _roundings(got, wanted, scales, counted, coarsest, case.itemwise)
                where = (
                    f"{self._program.text}, {mode}, {self._dtype.__name__}, {point.__name__}, times {by:g}"
                )
                found.append(Error(roundings, order, where))
        return found


def _narrowed(x, dtype):
    if dtype == np.float64 or not is_inexact(x):
        return x
    return x.astype(np.result_type(dtype, 1j) if np.iscomplexobj(x) else dtype)


def _sizes(x, itemwise):
    magnitudes = np.where(np.isfinite(x), abs(x), 0)
    sizes = magnitudes if itemwise else np.full_like(magnitudes, magnitudes.max(initial=0))
    return np.where(sizes == 0, 1, sizes)


def _noise(random, like, is_wanted):
    real, imag = random.uniform(0.5, 1, (2, *like.shape)) * random.choice([-1, 1], (2, *like.shape))
    return np.where(is_wanted, real + 1j * imag if np.iscomplexobj(like) else real, 0).astype(like.dtype)


def _shaped(flat, likes):
    parts = np.split(np.array(flat), np.cumsum([np.size(x) for x in likes])[:-1])
    return [part.reshape(np.shape(x)) for part, x in zip(parts, likes)]


def _is_lost(values, exact_items, info):
    if sum(y.size for y in values) != len(exact_items):
        return True
    for y, wanted in zip(values, _shaped([complex(item) for item in exact_items], values)):
        is_finite = np.isfinite(wanted)
        allowed = _LOST * float(info.eps) * abs(wanted[is_finite]).max(initial=0)
        if not (abs(y - wanted)[is_finite] <= allowed).all():
            return True
    return any(mp.isfinite(y) and y != 0 and not 0 < abs(complex(y)) < np.inf for y in exact_items)


def _sums(expansion, tangents, cotangents, by):
    """By order and whether it is pulled back: the items of a derivative, and the scales of their errors.

    The expansion is along `by` times these tangents.
    """
    pushed, pulled = ([[0] * len(like) for _ in range(3)] for like in (cotangents, tangents))
    with mp.workprec(100):
        for i, j, unit, first, second in expansion.entries:
            size, t, g = abs(first) + abs(second), tangents[j], cotangents[i]
            if t:
                step = t.real if unit == 1 else t.imag
                for total, term in zip(pushed, (first * step, second * step, size * abs(t))):
                    total[i] += term
            if g:
                terms = [(g.conjugate() * slope).real * unit for slope in (first, second)]
                for total, term in zip(pulled, (*terms, size * abs(g))):
                    total[j] += term
        sums = {}
        for is_pulled, (firsts, seconds, scales) in ((False, pushed), (True, pulled)):
            sums[1, is_pulled] = firsts, scales
            sums[2, is_pulled] = [x / mp.mpf(by) for x in seconds], [x / mp.mpf(by) for x in scales]
    return sums


def _roundings(got, wanted, scales, counted, info, itemwise):
    """The largest error among the items that are `counted`, and whose terms the dtype can hold."""
    wanted, scales = _shaped(list(map(complex, wanted)), got), _shaped(list(map(float, scales)), got)
    worst = 0.0
    for x, y, scale, is_counted in zip(got, wanted, scales, counted or [True] * len(got)):
        scale = scale if itemwise else np.max(scale, initial=0)
        errors = abs(x - y) / np.maximum(scale, float(info.tiny)) / float(info.eps)
        errors = np.where(is_counted & (scale < info.max / 16), np.nan_to_num(errors, nan=np.inf), 0)
        worst = max(worst, float(errors.max(initial=0)))
    return worst
