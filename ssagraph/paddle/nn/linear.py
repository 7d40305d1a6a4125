"""The fully connected layer."""

from __future__ import annotations

from typing import Literal

from ..tensor.core import Tensor
from ..tensor.initializers import Initializer
from ..tensor.parameters import ParamAttr
from .layer import Layer


class Linear(Layer):
    """`x @ weight + bias`, with a weight of shape [in_features, out_features]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttr | Initializer | str | None = None,
        bias_attr: ParamAttr | Initializer | str | Literal[False] | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = (
            None if bias_attr is False else self.create_parameter([out_features], bias_attr, is_bias=True)
        )

    def forward(self, input: Tensor) -> Tensor:
        product = input @ self.weight
        return product if self.bias is None else product + self.bias
