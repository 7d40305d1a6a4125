"""Remembers what a rule does for operands of given types, so that a training loop does not ask it again.

A rule spends far longer on shapes and dtypes than a small kernel takes. Once it has been called alike a few
times, it is traced and differentiated like any function, and from then on only the kernels run.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ssagraph.ir import Builder, Program, Value, building
from ssagraph.ops.pointwise import cast
from ssagraph.passes.simplify import simplify
from ssagraph.trace.cells import Cell
from ssagraph.trace.handles import Array
from ssagraph.trace.operands import as_array

from .cells import EagerCell
from .compiled import TapedProgram
from .recorder import is_promotion
from .tape import Node

# Tracing a rule costs about as much as running it this many times.
_CALLS_BEFORE_TRACING = 8
_MOST_KEYS = 4096

_calls: Counter[Hashable] = Counter()
_recipes: dict[Hashable, Recipe] = {}


def recipe_for(key: Hashable, rule: Callable[..., Any], args: Sequence[Any]) -> Recipe | None:
    """`key` must determine what `rule` does with `args`. The rule gives one array or view, and writes none."""
    recipe = _recipes.get(key)
    if recipe is None:
        if len(_calls) > _MOST_KEYS:
            _calls.clear()
            _recipes.clear()
        _calls[key] += 1
        if _calls[key] == _CALLS_BEFORE_TRACING:
            recipe = _recipes[key] = Recipe(rule, args)
    return recipe


class Recipe:
    def __init__(self, rule: Callable[..., Any], args: Sequence[Any]) -> None:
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
        self._promotions = _take_promotions(program)
        self._program = TapedProgram(program, [0], _Kernels)

    def __call__(self, cells: Sequence[EagerCell]) -> Array:
        if self._base is not None:
            return Array(cells[self._base], self._view, writable=self._writable)
        nodes = [cell.read() for cell in cells]
        data = [node.data for node in nodes]
        for position, dtype in self._promotions:
            data[position] = nodes[position].promoted(dtype)
        outputs, taped = self._program.run(nodes, data)
        cell = EagerCell(taped[0] if taped else Node(outputs[0]), self._strides)
        return Array(cell, self._view, writable=self._writable)


def _take_promotions(program: Program) -> list[tuple[int, np.dtype[Any]]]:
    """Have the program take in promoted form each input that it only promotes, since nodes keep those."""
    body, promotions = program.body, []
    for position, param in enumerate(body.params):
        users = [operation for operation in body.operations if param in operation.inputs]
        if len(users) == 1 and users[0].kind is cast and param not in body.results:
            if is_promotion(param.type, users[0].result.type.dtype):
                body.operations.remove(users[0])
                body.params[position] = promoted = users[0].result
                promoted.operation = None
                promotions.append((position, promoted.type.dtype))
    return promotions


class _Kernels:
    """Runs a program of one region by calling its kernels in turn. It overwrites nothing."""

    def __init__(self, program: Program, written: Mapping[int, int]) -> None:
        body = program.body
        self._constants: list[Any] = []
        values = body.defined()

        def slot(arg: Any) -> int:
            if isinstance(arg, Value):
                return values.index(arg)
            self._constants.insert(0, arg)
            return -len(self._constants)

        self._steps = [
            (partial(op.kind.run, **op.attrs), [slot(arg) for arg in op.args], len(op.results) == 1)
            for op in body.operations
        ]
        self._results = [slot(result) for result in body.results]

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        values, constants = list(inputs), self._constants
        for kernel, slots, is_single in self._steps:
            result = kernel(*[values[k] if k >= 0 else constants[k] for k in slots])
            if is_single:
                values.append(result)
            else:
                values += result
        return [values[k] if k >= 0 else constants[k] for k in self._results]
