"""Paddle's spelling of `save`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from . import saving
from .static.program import Program


def save(
    layer: Callable[..., object] | Program,
    path: str | os.PathLike[str],
    input_spec: Sequence[object] | None = None,
    *,
    output_spec: None = None,
) -> None:
    """`sg.save`, with Paddle's names for the arguments. It makes the folders that `path` lacks."""
    if output_spec is not None:
        raise ValueError("output_spec must be None: save a function that returns just those outputs")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    saving.save(layer, path, input_spec)
