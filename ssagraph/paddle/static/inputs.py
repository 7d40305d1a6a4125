"""`data`: declares an input of a Program."""

from __future__ import annotations

from collections.abc import Sequence

from ssagraph.api.input_spec import InputSpec
from ssagraph.trace.objects.typing import DTypeLike

from ..tensor.creation import dtype_or_default
from .program import default_main_program, require_static
from .variable import Variable


def data(
    name: str, shape: Sequence[int | None], dtype: DTypeLike | None = None, lod_level: int = 0
) -> Variable:
    """An input of the default main program, which `Executor.run` is fed under this name."""
    require_static("static.data")
    spec = InputSpec(shape, dtype_or_default(dtype))
    return default_main_program()._graph.feed(name, spec.dtype, spec.shape)
