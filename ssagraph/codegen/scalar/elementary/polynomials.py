"""Polynomials that meet a function at Chebyshev's nodes, and so come close to the best of their degree."""

import math
from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from typing import Any

from ..values import Real

_TAYLOR_TERMS = 40


class _Polynomial:
    """Stands for a function on an interval, with so many terms for each width in bits."""

    def __init__(
        self, source: Callable[[Any], Any], interval: tuple[float, float], terms: dict[int, int]
    ) -> None:
        self.source, self.interval = source, interval
        self._terms = terms
        self._coefficients: dict[int, list[float]] = {}

    def __call__(self, x: Real) -> Real:
        """Estrin's scheme: its latency grows as the logarithm of the degree."""
        if x.width not in self._coefficients:
            (low, high), count = self.interval, self._terms[x.width]
            cosines = [math.cos(math.pi * (n + 0.5) / count) for n in range(count)]
            self._coefficients[x.width] = self._through(
                [(high + low + (high - low) * c) / 2 for c in cosines]
            )
        terms = [x.like(coefficient) for coefficient in self._coefficients[x.width]]
        while len(terms) > 1:
            paired = [odd.multiply_add(x, even) for even, odd in zip(terms[::2], terms[1::2], strict=False)]
            terms, x = paired + terms[2 * len(paired) :], x * x
        return terms[0]

    def _through(self, nodes: list[float]) -> list[float]:
        """The coefficients, lowest power first."""
        raise NotImplementedError


class Series(_Polynomial):
    """The source gives the n-th coefficient of a Taylor series."""

    def _through(self, nodes: list[float]) -> list[float]:
        # What remains after division by the polynomial that vanishes at the nodes.
        count, divisor = len(nodes), [1.0]
        for node in nodes:
            divisor = _times_root(divisor, node)
        remainder = [self.source(n) for n in range(_TAYLOR_TERMS)]
        while len(remainder) > count:
            leading = remainder.pop()
            remainder[-count:] = [a - leading * b for a, b in zip(remainder[-count:], divisor, strict=False)]
        return remainder


class Interpolant(_Polynomial):
    """The source gives the function's value, from one `Decimal` to another."""

    def _through(self, nodes: list[float]) -> list[float]:
        # Newton's divided differences.
        with localcontext(Context(prec=40, traps=[])):
            points = list(map(Decimal, nodes))
            differences = list(map(self.source, points))
            for order in range(1, len(points)):
                for n in reversed(range(order, len(points))):
                    differences[n] = (differences[n] - differences[n - 1]) / (points[n] - points[n - order])
            coefficients: list[Decimal] = []
            for point, difference in zip(points[::-1], differences[::-1], strict=True):
                coefficients = _times_root(coefficients, point)
                coefficients[0] += difference
        return list(map(float, coefficients))


def _times_root(coefficients: list[Any], root: Any) -> list[Any]:
    """A polynomial times (x - root)."""
    return [a - root * b for a, b in zip([0, *coefficients], [*coefficients, 0], strict=True)]
