"""Remembers what a rule does for operands of given types, so that a training loop does not ask it again.

A rule spends far longer on shapes and dtypes than a small kernel takes. Once it has been called alike a few
times, it is traced and differentiated like any function, and from then on only the kernels run.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextvars import Context

import numpy as np

from ssagraph.ir import Builder, Program, Value, building
from ssagraph.ops.pointwise import cast
from ssagraph.runtime.interpreter import straight_line
from ssagraph.trace.arrays.cells import Cell
from ssagraph.trace.arrays.handles import Array, unboxed
from ssagraph.trace.objects.typing import DType
from ssagraph.trace.values.operands import as_array
from ssagraph.transforms.simplify import simplify

from .cells import EagerCell
from .compiled import TapedProgram
from .detached import off_tape
from .recorder import is_promotion
from .tape import RECORDING, Node

# Tracing a rule costs about as much as running it this many times.
_CALLS_BEFORE_TRACING = 8
_MOST_KEYS = 4096

_calls: Counter[Hashable] = Counter()
_recipes: dict[Hashable, Recipe] = {}

# Kernels run in a copy of this context, which is far quicker than entering `np.errstate` for each.
_QUIET = Context()
_QUIET.run(np.seterr, all="ignore")


def recipe_for(key: Hashable, rule: Callable[..., object], args: Sequence[object]) -> Recipe | None:
    """`key` must determine what `rule` does with `args`, which is to give one array and write none."""
    recipe = _recipes.get(key)
    if recipe is None:
        if len(_calls) > _MOST_KEYS:
            _calls.clear()
            _recipes.clear()
        _calls[key] += 1
        if _calls[key] == _CALLS_BEFORE_TRACING:
            recipe = _recipes[key] = Recipe(rule, [unboxed(x) for x in args])
    return recipe


class Recipe:
    def __init__(self, rule: Callable[..., object], args: Sequence[object]) -> None:
        builder = Builder()
        body = builder.scope.region
        arrays = [x for x in args if isinstance(x, Array)]
        body.params = [Value(x.cell.type) for x in arrays]
        with building(builder):
            cells = [Cell(param, x.cell.strides) for param, x in zip(body.params, arrays, strict=True)]
            traced = iter(
                [Array(cell, x.view, writable=x.writable) for cell, x in zip(cells, arrays, strict=True)]
            )
            result = as_array(rule(*[next(traced) if isinstance(x, Array) else x for x in args]))
            body.results = [result.cell.read()]
        self._base = cells.index(result.cell) if result.cell in cells else None
        self._view = None if result.is_whole else result.view
        self._strides, self._writable = result.cell.strides, result.writable
        program = Program("recipe", simplify(body))
        self._operands = list(enumerate(_take_promotions(program)))
        self._program = TapedProgram(program, [0], straight_line)

    def apply(self, cells: Sequence[EagerCell]) -> Array:
        if self._base is not None:
            view = Array(cells[self._base], self._view, writable=self._writable)
            return view if RECORDING.get() else off_tape(view)
        data, inputs = [], []
        wrt: tuple[int, ...] = ()
        for position, dtype in self._operands:
            node = cells[position].read()
            data.append(node.data if dtype is None else node.promoted(dtype))
            if node.source is not None:
                inputs.append(node)
                wrt += (position,)
        variant = self._program.variant(wrt)
        outputs = _QUIET.copy().run(variant.forward, data)
        step = variant.record(inputs, data + outputs, outputs[:1]) if variant.depends else None
        return Array(EagerCell(Node(outputs[0], step), self._strides), self._view, writable=self._writable)


def _take_promotions(program: Program) -> list[DType | None]:
    """Have the program take in promoted form each input that it only promotes, since nodes keep those."""
    body = program.body
    promotions: list[DType | None] = [None] * len(body.params)
    for position, param in enumerate(body.params):
        users = [operation for operation in body.operations if param in operation.inputs]
        if len(users) == 1 and users[0].kind is cast and param not in body.results:
            if is_promotion(param.type, users[0].result.type.dtype):
                body.operations.remove(users[0])
                body.params[position] = promoted = users[0].result
                promoted.operation = None
                promotions[position] = promoted.type.dtype
    return promotions
