"""Layers that hold a row of other layers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ..tensor.core import Tensor
from .layer import Layer


class LayerList(Layer):
    """A list of Layers, which are named by their positions."""

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self._names: list[str] = []
        self.extend(sublayers or ())

    def add_sublayer(self, name: str, sublayer: Layer) -> Layer:
        if name not in self._names:
            self._names.append(name)
        return super().add_sublayer(name, sublayer)

    def append(self, sublayer: Layer) -> LayerList:
        """Add a Layer at the end."""
        self.add_sublayer(str(len(self)), sublayer)
        return self

    def extend(self, sublayers: Iterable[Layer]) -> LayerList:
        """Add Layers at the end."""
        for sublayer in sublayers:
            self.append(sublayer)
        return self

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Layer]:
        return iter([getattr(self, name) for name in self._names])

    def __getitem__(self, key: int | slice | str) -> Any:
        if isinstance(key, slice):
            return [getattr(self, name) for name in self._names[key]]
        return getattr(self, key if isinstance(key, str) else self._names[key])


class Sequential(LayerList):
    """Calls its layers in turn. Each is given as itself, or as a pair of a name and a layer."""

    def __init__(self, *layers: Layer | tuple[str, Layer]) -> None:
        super().__init__()
        for layer in layers:
            if isinstance(layer, (tuple, list)):
                self.add_sublayer(*layer)
            else:
                self.append(layer)

    def forward(self, input: Tensor) -> Tensor:
        for layer in self:
            input = layer(input)
        return input
