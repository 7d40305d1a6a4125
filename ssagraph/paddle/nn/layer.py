"""`Layer`: an object whose attributes are its parameters and its sublayers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ssagraph.trace.objects.typing import DTypeLike

from ..tensor.core import Tensor
from ..tensor.initializers import Initializer
from ..tensor.parameters import ParamAttr, create_parameter, set_keeping_parameters
from ..tensor.typing import TensorLike


class Layer:
    """Subclass it, make parameters in `__init__`, and define `forward`.

    Parameters and sublayers are found among its attributes, also inside lists, tuples and dicts.
    """

    training = True
    _dtype: DTypeLike | None = None
    __setattr__ = set_keeping_parameters

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike | None = None) -> None:
        self._dtype = dtype

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.forward(*inputs, **kwargs)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """What calling the Layer computes."""
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def create_parameter(
        self,
        shape: Sequence[int],
        attr: ParamAttr | Initializer | str | None = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Tensor:
        """A new parameter: zeros for a bias, and otherwise Xavier's uniform, unless `attr` says."""
        return create_parameter(shape, dtype or self._dtype, None, attr, is_bias, default_initializer)

    def add_parameter(self, name: str, parameter: Tensor) -> Tensor:
        """Keep a parameter as the attribute `name`, and return it."""
        setattr(self, name, parameter)
        return parameter

    def add_sublayer(self, name: str, sublayer: Layer) -> Layer:
        """Keep a Layer as the attribute `name`, and return it."""
        setattr(self, name, sublayer)
        return sublayer

    def named_sublayers(self, prefix: str = "", include_self: bool = False) -> Iterator[tuple[str, Layer]]:
        """Each Layer within this one, at any depth, after its path of attributes."""
        return iter([(name, layer) for layer, name in _layers(self, prefix).values()][not include_self :])

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        """Each Layer within this one, at any depth."""
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Each parameter once, under the first name that leads to it."""
        found: dict[int, tuple[str, Tensor]] = {}
        for path, layer in self.named_sublayers(prefix, True) if include_sublayers else [(prefix, self)]:
            for name, member in _members(vars(layer), path):
                if isinstance(member, Tensor) and member.is_parameter:
                    found.setdefault(id(member), (name, member))
        return iter(found.values())

    def parameters(self, include_sublayers: bool = True) -> list[Tensor]:
        """Each parameter once."""
        return [parameter for _, parameter in self.named_parameters(include_sublayers=include_sublayers)]

    def state_dict(self) -> dict[str, Tensor]:
        """The parameters themselves, by their paths of attributes."""
        return dict(self.named_parameters())

    def set_state_dict(self, state_dict: Mapping[str, TensorLike]) -> tuple[list[str], list[str]]:
        """Copy values into the parameters. Returns the names that were missing, and those not expected.

        If any value does not fit, nothing is changed.
        """
        own = self.state_dict()
        values = {name: np.array(state_dict[name]) for name in own if name in state_dict}
        for name, value in values.items():
            if list(value.shape) != own[name].shape or not np.can_cast(
                value.dtype, own[name].dtype, "same_kind"
            ):
                raise ValueError(
                    f"{name} is {own[name].dtype} of shape {own[name].shape}, "
                    f"but the state has {value.dtype} of shape {list(value.shape)}"
                )
        for name, value in values.items():
            own[name].set_value(value)
        return [name for name in own if name not in values], [name for name in state_dict if name not in own]

    def clear_gradients(self) -> None:
        """`clear_grad()` of every parameter."""
        for parameter in self.parameters():
            parameter.clear_grad()

    def train(self) -> None:
        """Set `training` to True, here and in every sublayer."""
        for layer in self.sublayers(include_self=True):
            layer.training = True

    def eval(self) -> None:
        """Set `training` to False, here and in every sublayer."""
        for layer in self.sublayers(include_self=True):
            layer.training = False


def _members(
    container: dict[str, object] | list[object] | tuple[object, ...], path: str
) -> Iterator[tuple[str, object]]:
    for key, member in container.items() if isinstance(container, dict) else enumerate(container):
        name = f"{path}.{key}" if path else str(key)
        if isinstance(member, (list, tuple, dict)):
            yield from _members(member, name)
        else:
            yield name, member


def _layers(
    layer: Layer, path: str, found: dict[int, tuple[Layer, str]] | None = None
) -> dict[int, tuple[Layer, str]]:
    found = {} if found is None else found
    found[id(layer)] = layer, path
    for name, member in _members(vars(layer), path):
        if isinstance(member, Layer) and id(member) not in found:
            _layers(member, name, found)
    return found
