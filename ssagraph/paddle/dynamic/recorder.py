"""Runs ops on nodes, and notes on the tape those that a gradient may pass through."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import Operand, Type, map_values, values_in
from ssagraph.ops.pointwise import cast
from ssagraph.trace.objects.typing import DType

from .kernels import Kernels
from .tape import RECORDING, Node, Step, can_have_gradient


class Recorder(Kernels):
    def __init__(self) -> None:
        super().__init__()
        self.is_recording = RECORDING.get()

    def apply(self, kind: Any, args: tuple[Operand, ...], attrs: dict[str, Any]) -> Operand:
        if kind is cast and is_promotion(args[0].type, attrs["to"].dtype):
            result = args[0].promoted(attrs["to"].dtype)
        else:
            result = self.run(kind, map_values(data_of, args), attrs)
        outputs = result if isinstance(result, list) else [result]
        step = None
        if self.is_recording:
            if inputs := [x for x in values_in(args) if isinstance(x, Node) and x.source]:
                step = Step(kind, args, attrs, inputs, outputs)
        nodes = [as_node(data, step, position) for position, data in enumerate(outputs)]
        return nodes if isinstance(result, list) else nodes[0]


def as_node(data: Operand, step: Step | None, position: int) -> Operand:
    """A result. A Python scalar stays plain, which makes every size and every condition a constant."""
    if not isinstance(data, (np.ndarray, np.generic)):
        return data
    return Node(data, step if can_have_gradient(data) else None, position)


def data_of(node: Any) -> Any:
    return node.data


def is_promotion(source: Type, dtype: DType) -> bool:
    return bool(source.shape) and dtype.kind in "fc" and np.can_cast(source.dtype, dtype)
