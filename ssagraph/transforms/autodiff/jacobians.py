"""Whole Jacobians: a linear map is applied to each vector of a basis, as one batch.

A complex number counts as two real ones, unless the function is holomorphic. The block for it then holds the
derivative by, or of, its real part plus i times that for its imaginary part.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce

import numpy as np

from ssagraph.analysis.costs import volume
from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Region, Span, Type, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.pointwise import conformed
from ssagraph.ops.shapes import iota, transpose
from ssagraph.ops.slicing import slice_, span_along

from ..batching import map_region
from ..regions import region_of, run_region, shows_repetition, without_warnings
from ..simplify import remove_dead_code
from .forward import push_forward
from .reverse import Sweeps

Blocks = list[list[Operand]]


def jacobian_of(
    region: Region, args: Sequence[Operand], wanted: Sequence[int], *, holomorphic: bool
) -> tuple[list[Operand], Blocks]:
    """Emit `region` on `args`. Returns its results, and for each of those at `wanted` a block per argument.

    A block has the axes of the result, and then those of the argument.
    """
    inputs, outputs = _Basis(args, holomorphic), _Basis([region.results[k] for k in wanted], holomorphic)
    # Forward mode runs the function again for each column, which must not show.
    if inputs.estimate <= outputs.estimate and not any(map(shows_repetition, region.operations)):
        with suppress(CompileError):  # A user's rule may serve reverse mode only.
            quiet = without_warnings(region)
            columns = inputs.images(lambda tangents: push_forward(quiet, args, tangents, wanted)[1])
            results = run_region(region, args)
            return results, [
                [
                    _block(column[row], x, results[k], flips=True)
                    for x, column in zip(args, columns, strict=True)
                ]
                for row, k in enumerate(wanted)
            ]
    sweeps = Sweeps.of_results(region, wanted)
    results, known = sweeps.forward(dict(zip(region.params, args, strict=True)))
    ys = [results[k] for k in wanted]
    rows = _Basis(ys, holomorphic).images(lambda cotangents: sweeps.pull(known, cotangents))
    return results, [
        [_block(ew.conjugate(g) if holomorphic else g, y, x) for x, g in zip(args, row, strict=True)]
        for y, row in zip(ys, rows, strict=True)
    ]


def _block(stack: Operand, source: Operand, target: Operand, *, flips: bool = False) -> Operand:
    """From the image in `target` of each element of `source`. With `flips`, the target's axes come first."""
    first, second = type_of(source), type_of(target)
    dtype = np.result_type(first.scalar(0), second.scalar(0))
    if flips:
        stack = transpose(stack, axes=(*range(1, type_of(stack).rank), 0))
        first, second = second, first
    return conformed(stack, Type(dtype, first.shape + second.shape, first.weak and second.weak))


class _Basis:
    """Of the space that some arrays span together."""

    def __init__(self, arrays: Sequence[Operand], holomorphic: bool) -> None:
        self._types = list(map(type_of, arrays))
        self._units = [(1, 1j) if t.dtype.kind == "c" and not holomorphic else (1,) for t in self._types]
        self.estimate = sum(volume(t.shape) * len(u) for t, u in zip(self._types, self._units, strict=True))

    def images(self, linear_map: Callable[[list[Operand]], list[Operand]]) -> Blocks:
        """For each of the arrays, and each result of the map: the images of its elements, stacked."""
        count: Operand = 0
        spans: list[dict[complex, Span]] = []
        for type_, units in zip(self._types, self._units, strict=True):
            size = sizes.product(type_.shape)
            spans.append(
                {unit: Span(sizes.plus(count, sizes.times(size, k)), size) for k, unit in enumerate(units)}
            )
            count = sizes.plus(count, sizes.times(size, len(units)))
        position = Value(Type(np.dtype(np.int64)))

        def vector(type_: Type, parts: dict[complex, Span]) -> Operand:
            ones = [
                ew.where(ew.equal(ew.add(iota(s.size), s.start), position), u, 0) for u, s in parts.items()
            ]
            return conformed(reduce(ew.add, ones), type_)

        def gathered(stack: Operand, parts: dict[complex, Span]) -> Operand:
            rows = [slice_(stack, span_along(type_of(stack).shape, 0, span)) for span in parts.values()]
            return ew.make_complex(*rows) if len(rows) == 2 else rows[0]

        image = region_of([position], lambda: linear_map(list(map(vector, self._types, spans))))
        remove_dead_code(image)
        stacks = map_region(image, [iota(count)], count)
        return [[gathered(stack, parts) for stack in stacks] for parts in spans]
