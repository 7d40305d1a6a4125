"""Passes the items of a long list to a program as one input, and takes them back as one result.

    (a, b, c) {                              (rows) {
      return unstack(f(stack([a, b, c])))      return f(rows)
    }                                        }

No pass and no line of machine code is then spent on an item. The results are views of the one array. Native
code gets a table of the inputs' addresses instead of a copy, where that will do.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np

from ssagraph.ir import Array, Program, Region, Type, Value, map_values, values_in
from ssagraph.ops.definition import applies, made_by
from ssagraph.ops.stacking import StackOperation, stack, unstack
from ssagraph.ops.unwinding import INPUTS, report
from ssagraph.ops.write_back import write_back
from ssagraph.transforms.addresses import Table, by_address
from ssagraph.transforms.simplify import remove_dead_code
from ssagraph.transforms.stacks import has_stacks, is_all_computed, set_rows_once

from .executable import Executable, Wrapper

# By the position of a parameter: the types of the inputs that it is a table of, which follow all others.
# With none, it is the vector at address 0. Such a parameter is given None.
Tables: TypeAlias = Mapping[int, Sequence[Type]]
Backend: TypeAlias = Callable[[Program, Mapping[int, int], Tables], Executable]
# The room for each input in a table: the cell in which native code gets any input.
TABLE_ROW_BYTES = 16
# The most elements of an item that is compared along with all the others.
_SMALL = 1024
# From the inputs of a call, some of them, or something that is made from them.
Getter: TypeAlias = Callable[[Sequence[Any]], Any]
# Brings new rows into the caller's arrays.
Store: TypeAlias = Callable[[Sequence[Array], Sequence[Array]], None]


def bundled(backend: Backend, row_bytes: int, program: Program, written: Mapping[int, int]) -> Executable:
    """`row_bytes` is the room for each input in a table, or 0 if the back end takes no `Tables`."""
    if not has_stacks(program.body):
        return backend(program, written, {})
    boundary = _Boundary(program.body, written, row_bytes)
    inner = backend(Program(program.name, boundary.body), boundary.written, boundary.tables)
    return Bundled(program, boundary, inner)


class Bundled(Wrapper):
    def __init__(self, program: Program, boundary: _Boundary, inner: Executable) -> None:
        super().__init__(program)
        self._boundary, self._inner = boundary, inner
        # A method would make a cycle, and so delay the freeing of kept memory until a collection.
        self.direct = inner.direct and functools.partial(_enter, boundary, inner)

    def _shown(self) -> Executable:
        return self._inner

    def prepare(self, inputs: Sequence[Any]) -> None:
        self._inner.compiling = self.compiling
        self._inner.prepare(self._boundary.inputs(inputs))

    def _run(self, inputs: Sequence[Any]) -> list[Any]:
        self._inner.compiling = self.compiling
        return list(self._boundary.results(inputs, self._inner._run(self._boundary.inputs(inputs))))


def _enter(boundary: _Boundary, inner: Executable, *inputs: Any) -> Any:
    outputs = inner.direct(*boundary.inputs(inputs)) if inner.direct else None
    return None if outputs is None else boundary.results(inputs, outputs)


class _Boundary:
    """A program's new body, and what converts between its old inputs and results and the new ones."""

    def __init__(self, old: Region, written: Mapping[int, int], row_bytes: int) -> None:
        # A cleanup knows an input by its position, and hands it back by itself.
        is_pinned = any(applies(op, report) and op.of == INPUTS for op in old.walk())
        self._positions = {param: position for position, param in enumerate(old.params)}
        # For each result that is split: its position, and what gives its items.
        self._splits: list[tuple[int, Callable[[Array, Sequence[Any]], Iterable[Any]]]] = []
        body = Region(old.params, old.operations, list(old.results))
        places = self._split_results(body, set(written.values()) if is_pinned else set())
        self._order = _picker(places)
        # The written inputs whose final values stay results of their own, with the places of those.
        own = {k: places[result] for k, result in written.items() if places[result] < len(body.results)}
        self._write_backs = _write_backs(old, {k: written[k] for k in written if k not in own})

        stacks = self._stacks_of_inputs(body) if row_bytes else []
        stacks = [x for x in stacks if all(isinstance(item, Value) for item in x.items)]
        stacks = [x for x in stacks if own.keys().isdisjoint(map(self._positions.get, x.items))]
        self.body, tables, memories = by_address(body, stacks, row_bytes)
        remove_dead_code(self.body)
        set_rows_once(self.body, [self.body.results[position] for position, _ in self._splits])
        given = self.body.params[: len(old.params)]
        self._positions = {param: position for position, param in enumerate(given)}
        stacked = self._stack_inputs()
        self._stacked = list(stacked.values())
        self._choose_params(given, own, list(stacked), tables, memories, keeps_all=is_pinned)

    def _choose_params(
        self,
        given: list[Value],
        own: Mapping[int, int],
        stacked: list[Value],
        tables: list[Table],
        memories: list[Value],
        *,
        keeps_all: bool,
    ) -> None:
        """The old ones that are still needed come first, and then the stacks, the tables and the memories."""
        used = {*Region([], self.body.operations, self.body.results).captures(), *(given[k] for k in own)}
        used.update(values_in([param.type.shape for param in (*used, *stacked)]))
        kept = [k for k, param in enumerate(given) if param in used or keeps_all]
        self.written = {position: own[k] for position, k in enumerate(kept) if k in own}
        self.body.params = [*(given[k] for k in kept), *stacked]
        listed = {table.param: table.items for table in tables} | dict.fromkeys(memories, ())
        self.tables = {
            k: [x.type for x in items] for k, items in enumerate(listed.values(), len(self.body.params))
        }
        self.body.params += listed
        # `inputs` puts None and then the stacks after the old inputs.
        made = [*range(len(given) + 1, len(given) + 1 + len(stacked)), *[len(given)] * len(listed)]
        self._arguments = _picker(
            [*kept, *made, *(self._positions[x] for table in tables for x in table.items)]
        )

    def inputs(self, given: Sequence[Any]) -> Any:
        return self._arguments((*given, None, *[make(given) for make in self._stacked]))

    def results(self, given: Sequence[Any], outputs: list[Any]) -> Any:
        for position, split in self._splits:
            outputs.extend(split(outputs[position], given))
        results = self._order(outputs)
        if self._write_backs:
            results = list(results)
            for (_, store), written in self._write_backs.items():
                targets = [given[position] for position in written]
                store(targets, [results[place] for place in written.values()])
                for place, target in zip(written.values(), targets, strict=True):
                    results[place] = target
        return results

    def _split_results(self, body: Region, pinned: set[int]) -> list[int]:
        """Returns where each old result is among the new ones, which the rows of all `_splits` follow."""
        old, rows = body.results, dict[Value, int]()
        for position, x in enumerate(old):
            if made_by(x, unstack) and position not in pinned:
                rows.setdefault(x, position)
        sources = [
            source
            for source in dict.fromkeys(made_by(x, unstack) for x in rows)
            if source and all(size in self._positions for size in values_in(source.shapes))
            # A few rows are not worth keeping all the others alive.
            if 2 * sum(x in rows for x in source.results) > len(source.results)
        ]
        items = [x for source in sources for x in source.results]
        from_rows = {rows[x]: k for k, x in enumerate(items) if x in rows}
        others = [position for position in range(len(old)) if position not in from_rows]
        body.results = [*(old[position] for position in others), *(source.array for source in sources)]
        for position, source in enumerate(sources, len(others)):
            is_plain = set(source.shapes) == {source.array.type.shape[1:]} and not source.weak
            split = functools.partial(_unstack, self._getter(source.shapes), source.weak)
            self._splits.append((position, (lambda rows, _: rows) if is_plain else split))
        places = {position: k for k, position in enumerate(others)}
        places |= {position: len(body.results) + k for position, k in from_rows.items()}
        return [places[position] for position in range(len(old))]

    def _stacks_of_inputs(self, body: Region) -> list[StackOperation]:
        inputs = self._positions.keys()
        return [op for op in body.walk() if applies(op, stack) and inputs >= set(op.operands)]

    def _stack_inputs(self) -> dict[Value, Getter]:
        """Turn the result of each `stack` of inputs into a parameter. Returns how to make each."""
        stacked: dict[Value, Getter] = {}
        for operation in self._stacks_of_inputs(self.body):
            operation.result.operation = None
            items, row = map(self._getter, operation.args)
            stacked[operation.result] = functools.partial(_stack, items, row)
        for region in self.body.tree():
            region.operations = [op for op in region.operations if stacked.keys().isdisjoint(op.results)]
        return stacked

    def _getter(self, arg: tuple[Any, ...]) -> Getter:
        """For an argument of an operation, all of whose values are inputs."""
        positions = self._positions
        if not values_in(arg):
            return lambda _: arg
        if all(isinstance(x, Value) for x in arg):
            return _picker([positions[x] for x in arg])
        return lambda given: map_values(lambda value: given[positions[value]], arg)


def _write_backs(body: Region, written: Mapping[int, int]) -> dict[tuple[Type, Store], dict[int, int]]:
    """`written`, by type and by how to store it. One with no axes is a scalar, which the caller stores."""
    parts: defaultdict[tuple[Type, Store], dict[int, int]] = defaultdict(dict)
    is_new = functools.cache(is_all_computed)
    for position, result in written.items():
        type_, source = body.params[position].type, made_by(body.results[result], unstack)
        if type_.shape:
            parts[type_, _store_all if source and is_new(source.array) else _store_changes][position] = result
    return parts


def _stack(items: Getter, row: Getter, given: Sequence[Any]) -> Array:
    return stack.run(items(given), row(given))


def _unstack(shapes: Getter, weak: bool, rows: Array, given: Sequence[Any]) -> Sequence[Any]:
    return unstack.run(rows, shapes(given), weak=weak)


def _store_all(targets: Sequence[Array], rows: Sequence[Array]) -> None:
    for target, row in zip(targets, rows, strict=True):
        target[...] = row


def _store_changes(targets: Sequence[Array], rows: Sequence[Array]) -> None:
    """Another thread may be using the other elements. For small arrays, one test is quicker than many."""
    if rows[0].size > _SMALL or rows[0].dtype.kind == "c":
        for target, row in zip(targets, rows, strict=True):
            write_back.run(target, row, target)
        return
    bits = f"u{rows[0].itemsize}"
    masks = np.array(targets).view(bits) != np.array(rows).view(bits)
    for target, mask, row in zip(targets, masks, rows, strict=True):
        np.putmask(target, mask, row)


def _picker(positions: Sequence[int]) -> Getter:
    """`itemgetter` gives a tuple only for two positions or more."""
    return itemgetter(*positions) if len(positions) > 1 else lambda given: tuple(given[k] for k in positions)
