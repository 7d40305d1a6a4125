"""The Tensors that a compiled call leaves behind when it raises."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from ssagraph.analysis.dataflow import reachable
from ssagraph.errors import CompileError
from ssagraph.ir import Region, Value, values_in
from ssagraph.ops.definition import applies
from ssagraph.ops.unwinding import Reported, report
from ssagraph.transforms.autodiff.activity import smooth_dependencies

from .tape import RECORDING, Node, Step


def node_left_by(body: Region, inputs: Sequence[object], reported: Reported, position: int) -> Node:
    """For one of the values that a cleanup reported. Among `inputs`, a Tensor is given as its node."""
    data, attrs = reported.values[position], {"of": reported.of, "number": reported.number}
    values = [op.values[position] for op in body.walk() if applies(op, report) and op.attrs == attrs]
    behind: set[Value] = reachable(values_in(values), smooth_dependencies(body))
    pairs = zip(body.params, inputs, strict=True)
    sources = [x for param, x in pairs if param in behind and isinstance(x, Node) and x.source is not None]
    return Node(data, Step(_Interrupted(), (), {}, sources, [data]) if sources and RECORDING.get() else None)


class _Interrupted:
    """Stands on the tape for a call that did not get as far as saving what its gradient needs."""

    def vjp(self, *_: object) -> NoReturn:
        raise CompileError(
            "backward() reached a Tensor that was computed by a compiled call which then raised an exception",
            "Call detach() on it, or test for the failure before the call.",
        )
