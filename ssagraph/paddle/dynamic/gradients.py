"""Gradients at chosen nodes of the tape. They may go on the tape themselves, for higher derivatives."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from ssagraph.ir import Operand, Shape, building, type_of
from ssagraph.ops.elementwise import add
from ssagraph.ops.reductions import fit

from .backward import Adjoints, Key, behind, zeros_like
from .cells import eager_that
from .compiled import Result, Variant
from .recorder import as_node
from .tape import Node, Step


@np.errstate(all="ignore")
def gradients_at(
    wanted: Collection[Key],
    results: Sequence[Node],
    cotangents: Sequence[Node],
    *,
    stopped: Collection[Key],
    retain_graph: bool,
    create_graph: bool,
) -> dict[Key, Node | None]:
    """The gradient at each of `wanted` that lies behind `results`, None if it is zero.

    None passes through `stopped`. Unless it is retained, the graph between the two is freed.
    """
    steps = behind(results)[0]
    _require_separate(wanted, steps)
    steps = _leading_to(wanted, steps)
    reached = {_key(node) for node in results} | {_key(node) for step in steps for node in step.inputs}
    found: dict[Key, Node | None] = dict.fromkeys(reached.intersection(wanted))
    adjoints = _RecordedAdjoints() if create_graph else Adjoints({*wanted, *stopped})
    with building(eager_that(records=True) if create_graph else None):
        for result, cotangent in zip(results, cotangents, strict=True):
            adjoints.add(result, cotangent if create_graph else cotangent.data)
        for step in steps:
            for key in ((step, position) for position in range(len(step.outputs))):
                if key in found:
                    found[key] = adjoints.total(key)
                if key in stopped:
                    adjoints.totals.pop(key, None)
            adjoints.transpose(step)
            if not retain_graph:
                step.free()
    return {key: adjoints.total(key) or gradient for key, gradient in found.items()}


def _key(node: Node) -> Key:
    return node.source, node.position


def _leading_to(wanted: Collection[Key], steps: list[Step]) -> list[Step]:
    """Those of the steps, latest first, that have something wanted behind them."""
    leading: set[Step] = set()
    for step in reversed(steps):
        if any(_key(node) in wanted or node.source in leading for node in step.inputs):
            leading.add(step)
    # A compiled call with several results lists its inputs with the step of each.
    return [step for step in steps if step in leading or not step.inputs]


def _require_separate(wanted: Collection[Key], steps: list[Step]) -> None:
    """A compiled call is one step, so a gradient cannot be had between two of its results."""
    for source, _ in wanted:
        if isinstance(source, Result) and any(source.feeds(step) for step in steps):
            raise ValueError(
                "an input of grad is a result of a compiled call, and the outputs depend on another result "
                "that the same call made from it. Compile the two parts separately."
            )


class _RecordedAdjoints:
    """A `Pullback` that works on nodes, so that the ops which the rules apply are recorded."""

    def __init__(self) -> None:
        self.totals: dict[Key, Node] = {}
        self._step: Step

    @property
    def result(self) -> Operand:
        return self.results[0]

    @property
    def results(self) -> Sequence[Operand]:
        return [as_node(data, self._step, position) for position, data in enumerate(self._step.outputs)]

    def total(self, key: Key) -> Node | None:
        return self.totals.get(key)

    def value(self, arg: Any) -> Any:
        return arg

    def shape(self, x: Operand) -> Shape:
        return type_of(x).shape

    def wants(self, x: Operand) -> bool:
        return isinstance(x, Node) and x.source is not None

    def add(self, x: Operand, contribution: Operand) -> None:
        if self.wants(x):
            term, total = fit(contribution, x.type), self.totals.get(_key(x))
            self._set(x, term if total is None else add(total, term))

    def update(self, x: Operand, change: Callable[[Operand], Operand]) -> None:
        if self.wants(x):
            self._set(x, change(self.totals.get(_key(x)) or Node(zeros_like(x.data))))

    def transpose(self, step: Step) -> None:
        self._step = step
        totals = [self.totals.pop((step, position), None) for position in range(len(step.outputs))]
        if not any(totals):
            return
        gs = [g or Node(zeros_like(output)) for g, output in zip(totals, step.outputs, strict=True)]
        if isinstance(step.kind, Variant):
            step.kind.recorded_vjp(self, gs, *step.args)
        else:
            step.kind.vjp(self, gs if len(gs) > 1 else gs[0], *step.args, **step.attrs)

    def _set(self, x: Node, total: Operand) -> None:
        self.totals[_key(x)] = total if isinstance(total, Node) else Node(total)
