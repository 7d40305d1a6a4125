"""The backward pass over the tape, by the ops' own derivative rules."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from ssagraph.ir import Operand, Shape, building, map_values, type_of
from ssagraph.ops.definition import Write
from ssagraph.ops.pointwise import cast
from ssagraph.ops.reductions import fit
from ssagraph.ops.shapes import reshape

from .kernels import Kernels, buffer_of
from .recorder import data_of
from .tape import GradAccumulator, Node, Step

# Where the gradient of a node adds up.
Key: TypeAlias = tuple[Step | GradAccumulator | None, int]
_serial = attrgetter("serial")


@np.errstate(all="ignore")
def backward(result: Node, cotangent: Operand, *, retain_graph: bool) -> None:
    """Add to the accumulator of each leaf behind `result`. Unless it is retained, the graph is freed."""
    steps, accumulators = behind([result])
    adjoints = Adjoints()
    with building(None):
        adjoints.add(result, cotangent)
        for step in steps:
            adjoints.transpose(step)
            if not retain_graph:
                step.free()
    for accumulator in accumulators:
        if accumulator.is_open:
            accumulator.add(adjoints.totals.get((accumulator, 0)))


def behind(results: Sequence[Node]) -> tuple[list[Step], set[GradAccumulator]]:
    """The steps, latest first, and the accumulators. A loop, since a tape may be deeper than the stack."""
    found: set[Step] = set()
    accumulators: set[GradAccumulator] = set()
    nodes = list(results)
    for node in nodes:
        source = node.source
        if type(source) is GradAccumulator:
            accumulators.add(source)
        elif isinstance(source, Step) and source not in found:
            if source.is_freed:
                raise RuntimeError(
                    "backward() reached a part of the graph that an earlier backward() has freed. "
                    "Pass retain_graph=True to the earlier call, or detach() the tensor that is carried over."
                )
            found.add(source)
            nodes += source.inputs
    return sorted(found, key=_serial, reverse=True), accumulators


def zeros_like(like: Operand) -> Operand:
    array = np.asarray(like)
    return np.zeros(array.shape, array.dtype)[()]


class Adjoints:
    """The `Pullback` of dynamic mode. An adjoint whose buffer is private is updated in place."""

    def __init__(self, wanted: Collection[Key] = ()) -> None:
        """The totals at `wanted` are complete when their steps come to be transposed."""
        self._wanted = wanted
        self.totals: dict[Key, Operand] = {}
        self._private: set[Key] = set()
        self._kernels = Kernels()
        self._step: Step

    @property
    def result(self) -> Operand:
        return self._step.outputs[0]

    @property
    def results(self) -> Sequence[Operand]:
        return self._step.outputs

    def total(self, key: Key) -> Node | None:
        """What has added up so far."""
        self._private.discard(key)
        return Node(self.totals[key]) if key in self.totals else None

    def value(self, arg: Any) -> Any:
        return map_values(data_of, arg)

    def shape(self, x: Operand) -> Shape:
        return type_of(x).shape

    def wants(self, x: Operand) -> bool:
        return isinstance(x, Node) and x.source is not None

    def add(self, x: Operand, contribution: Operand) -> None:
        if type(x) is not Node or x.source is None:
            return
        dtype, shape, _ = x.type
        if getattr(contribution, "shape", None) != shape:
            with building(None):
                contribution = fit(contribution, x.type)
        elif contribution.dtype != dtype:
            contribution = cast.run(contribution, to=x.type)
        key = x.source, x.position
        total = self.totals.get(key)
        self.totals[key] = contribution if total is None else total + contribution
        private = self._kernels.private
        if private is not None and total is None and buffer_of(contribution) is private:
            self._private.add(key)
        elif self._private:
            self._private.discard(key)

    def update(self, x: Operand, change: Callable[[Operand], Operand]) -> None:
        if not self.wants(x):
            return
        if (
            isinstance(x.source, Step)
            and x.source.kind is reshape
            and (x.source, 0) not in self._wanted
            and type_of(base := x.source.args[0]).shape
        ):
            return self.update(base, lambda g: reshape(change(reshape(g, x.type.shape)), base.type.shape))
        key = x.source, x.position
        total = self.totals.get(key)
        if key not in self._private:
            total = np.zeros(x.type.shape, x.type.dtype) if total is None else np.array(total, order="C")
        self.totals[key] = changed = self._in_place(total, lambda: change(total))
        (self._private.add if buffer_of(changed) is buffer_of(total) else self._private.discard)(key)

    def transpose(self, step: Step) -> None:
        self._step = step
        if len(step.outputs) > 1:
            return self._transpose_several(step)
        key = step, 0
        g = self.totals.pop(key, None)
        if g is None:
            return
        is_private = key in self._private
        if isinstance(step.kind, Write) or (is_private and step.kind is reshape):
            g = g if is_private else np.array(g, order="C")
            self._in_place(g, lambda: step.kind.vjp(self, g, *step.args, **step.attrs))
        else:
            step.kind.vjp(self, g, *step.args, **step.attrs)

    def _transpose_several(self, step: Step) -> None:
        gs, is_reached = [], False
        for position, output in enumerate(step.outputs):
            g = self.totals.pop((step, position), None)
            is_reached |= g is not None
            gs.append(zeros_like(output) if g is None else g)
        if is_reached:
            step.kind.vjp(self, gs, *step.args, **step.attrs)

    def _in_place(self, array: Operand, action: Callable[[], Operand]) -> Operand:
        self._kernels.private = buffer_of(array)
        try:
            with building(self._kernels):
                return action()
        finally:
            self._kernels.private = None
