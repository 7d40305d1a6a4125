"""Which mode is on, and the other settings of the process."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from ssagraph.dynamic.tape import RECORDING
from ssagraph.ir import Type


class Graph(Protocol):
    """What static mode does with an operation on tensors."""

    def emit(self, rule: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any: ...

    def draw(self, sample: Callable[[], Any], type_: Type) -> Any:
        """A variable that gets a new sample on each run."""

    def adopt(self, tensor: Any, startup: Any = None) -> None:
        """Note a tensor that lives across runs, and that running the startup program resets."""


class Mode:
    # In static mode: where operations go.
    graph: Graph | None = None


class Settings:
    dtype: np.dtype[Any] = np.dtype(np.float32)

    @functools.cached_property
    def generator(self) -> np.random.Generator:
        return np.random.default_rng()


MODE, SETTINGS = Mode(), Settings()


def in_dynamic_mode() -> bool:
    return MODE.graph is None


class no_grad(contextlib.ContextDecorator):
    """Keeps what happens inside it off the tape. Use as `with no_grad():` or `@no_grad()`."""

    def __enter__(self) -> None:
        self._token = RECORDING.set(False)

    def __exit__(self, *_: object) -> None:
        RECORDING.reset(self._token)

    def _recreate_cm(self) -> no_grad:
        return no_grad()  # So that a decorated function can call itself.
