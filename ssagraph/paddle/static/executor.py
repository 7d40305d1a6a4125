"""Runs Programs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ssagraph import ir
from ssagraph.analysis.dataflow import dependencies, has_effect, reachable
from ssagraph.api.input_spec import InputSpec
from ssagraph.ir import Operand, Region, Value
from ssagraph.runtime.backends import BACKENDS, backend_name
from ssagraph.runtime.executable import Executable
from ssagraph.transforms.lowering import lower
from ssagraph.transforms.simplify import simplify

from ..tensor.core import Tensor, constant_tensor
from .graph import Graph
from .program import Program, default_main_program
from .variable import Variable


class Executor:
    """Compiles a Program for each choice of results, and runs it. `backend` is as for `to_static`."""

    def __init__(self, place: object = None, *, backend: str | None = None) -> None:
        self._backend = backend_name(backend)
        # By program and results: the code, and the inputs that it takes.
        self._compiled: WeakKeyDictionary[
            Program, dict[tuple[Value, ...], tuple[Executable, list[Value]]]
        ] = WeakKeyDictionary()

    def run(
        self,
        program: Program | None = None,
        feed: Mapping[str, object] | None = None,
        fetch_list: Tensor | str | Sequence[Tensor | str] | None = None,
        return_numpy: bool = True,
        use_program_cache: bool = False,
    ) -> list[Any]:
        """The values of the variables or names in `fetch_list`; a parameter's as the run leaves it.

        Compiled code is kept whatever `use_program_cache` says.
        """
        program = default_main_program() if program is None else program
        if not isinstance(program, Program):
            raise TypeError(f"Executor.run takes a Program, not a {type(program).__name__}")
        graph, updates = program._graph, program._updates
        if not isinstance(feed, (Mapping, type(None))):
            raise TypeError(f"feed must be a dict from names to arrays, not a {type(feed).__name__}")
        wanted = (
            []
            if fetch_list is None
            else fetch_list
            if isinstance(fetch_list, (list, tuple))
            else [fetch_list]
        )
        updated = {graph.variable_of(tensor): new for tensor, new in updates.items()}
        fetched = [updated.get(variable, variable) for variable in (_fetch(graph, x) for x in wanted)]
        results = tuple(variable.value for variable in (*fetched, *updates.values()))
        given = _fed(graph, feed or {})
        for tensor, initial in program._initial.items():
            tensor.set_value(initial)
        if not results:
            return []
        cache = self._compiled.setdefault(program, {})
        if results not in cache:
            region, params = _pruned(graph, results)
            cache[results] = BACKENDS[self._backend](ir.Program("main", simplify(lower(region))), {}), params
        executable, params = cache[results]
        if missing := [name for name, param in graph.feeds.items() if param in params and param not in given]:
            raise ValueError(f"the feed lacks {', '.join(map(repr, missing))}, which this run needs")
        given.update(
            {param: cell.read().data for cell, (param, _) in graph.tensors.items() if param in params}
        )
        given.update({param: sample() for param, sample in graph.draws.items() if param in params})
        outputs = executable([given[param] for param in params])
        for tensor, new in zip(updates, outputs[len(fetched) :], strict=True):
            tensor.set_value(new)
        arrays = [np.asarray(output) for output in outputs[: len(fetched)]]
        return arrays if return_numpy else [constant_tensor(array) for array in arrays]


def _fetch(graph: Graph, x: object) -> Variable:
    if isinstance(x, Tensor):
        return graph.variable_of(x)
    if not isinstance(x, str):
        raise TypeError(f"fetch_list takes Variables and their names, not {x!r}")
    if x not in graph.variables:
        hint = " Call append_backward first, with stop_gradient False on that variable." * x.endswith("@GRAD")
        raise ValueError(f"cannot fetch {x!r}: the program has no variable of that name.{hint}")
    return graph.variables[x]


def _fed(graph: Graph, feed: Mapping[str, object]) -> dict[Value, Operand]:
    """The inputs that `feed` gives: arrays, and their open sizes."""
    given: dict[Value, Operand] = {}
    for name, value in feed.items():
        if name not in graph.feeds:
            raise ValueError(f"the feed has {name!r}, but the program's inputs are {list(graph.feeds)}")
        param, array = graph.feeds[name], np.asarray(value)
        spec = InputSpec(graph.variables[name].shape, param.type.dtype)
        if not spec.admits(array.shape):
            raise ValueError(
                f"feed {name!r} has shape {list(array.shape)}, but must have shape {list(spec.shape)}"
            )
        if not np.can_cast(array.dtype, spec.dtype, "same_kind"):
            raise ValueError(f"feed {name!r} has dtype {array.dtype}, but must have dtype {spec.dtype}")
        given[param] = array.astype(spec.dtype, copy=False)
        if spec.dtype.kind in "iu" and not np.array_equal(given[param], array):
            raise ValueError(f"feed {name!r} has values that do not fit its dtype {spec.dtype}")
        given.update(
            {
                size: n
                for size, n in zip(param.type.shape, array.shape, strict=True)
                if isinstance(size, Value)
            }
        )
    return given


def _pruned(graph: Graph, results: tuple[Value, ...]) -> tuple[Region, list[Value]]:
    """What gives `results`, with its checks that use no other input, and the inputs that it takes."""
    region, relied_on = graph.region, graph.added_for(results)
    needed = reachable(results, dependencies(region))
    # A size is fed with its array.
    params = [param for param in region.params if param in needed or not needed.isdisjoint(_sizes(param))]
    needed.update(size for param in params for size in _sizes(param))
    params = [param for param in region.params if param in needed or param in params]
    available, operations = set(params), []
    for operation in region.operations:
        is_wanted = operation in relied_on or not has_effect(operation)
        if is_wanted and available.issuperset(operation.inputs):
            available.update(operation.results)
            operations.append(operation)
    return Region(params, operations, list(results)), params


def _sizes(value: Value) -> list[Value]:
    return ir.values_in(value.type.shape)
