"""The tape is a graph of immutable values. A write makes a new node, even where it runs in place."""

from __future__ import annotations

import functools
import itertools
from contextvars import ContextVar
from typing import Any

from ssagraph.ir import Type, Value
from ssagraph.ops.pointwise import cast

RECORDING: ContextVar[bool] = ContextVar("recording", default=True)


_type = functools.lru_cache(maxsize=1024)(Type)


class Sink:
    """Where the gradient of a leaf adds up."""

    def __init__(self) -> None:
        # The cell that holds it, once there is one.
        self.cell: Any = None
        self.is_open = True


class Step:
    """One recorded op. It holds its results' data and not their nodes, so the graph has no cycles."""

    __slots__ = ("args", "attrs", "kind", "outputs", "serial")
    _serials = itertools.count()

    def __init__(self, kind: Any, args: tuple[Any, ...], attrs: dict[str, Any], outputs: list[Any]) -> None:
        self.kind = kind
        self.args = args
        self.attrs = attrs
        self.outputs = outputs
        self.serial = next(self._serials)

    @property
    def is_freed(self) -> bool:
        return self.kind is None

    def free(self) -> None:
        self.kind, self.args, self.attrs, self.outputs = None, (), {}, []


class Node(Value):
    """An array or a NumPy scalar, and where its gradient goes: to a step, to a sink, or nowhere."""

    __slots__ = ("casts", "data", "position", "source")

    def __init__(self, data: Any, source: Step | Sink | None = None, position: int = 0) -> None:
        self.type = _type(data.dtype, data.shape)
        self.name = self.operation = self.limit = None
        self.data = data
        self.source = source
        self.position = position
        # Its promoted copies, by dtype. Since a write makes a new node, none can go stale.
        self.casts: dict[Any, Any] | None = None

    def promoted(self, dtype: Any) -> Any:
        if self.casts is None:
            self.casts = {}
        if dtype not in self.casts:
            self.casts[dtype] = cast.run(self.data, to=Type(dtype))
        return self.casts[dtype]

    def with_source(self, source: Step | Sink | None) -> Node:
        node = Node(self.data, source)
        node.casts = self.casts = {} if self.casts is None else self.casts
        return node

    def __repr__(self) -> str:
        return f"<node: {self.type}>"


def can_have_gradient(data: Any) -> bool:
    return data.dtype.kind in "fc"
