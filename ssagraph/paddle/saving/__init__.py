"""`save` and `load`, for functions, Layers and static Programs."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any

from ssagraph.api.saving import naming, read, write
from ssagraph.api.saving.functions import contents_of_function, restore_function
from ssagraph.api.saving.manifest import Saved
from ssagraph.api.saving.storage import restore_state

from ..static.program import Program
from ..tensor.core import Tensor
from .parameters import TENSORS, layer_of
from .programs import contents_of_program, restore_program


def save(
    fn: Callable[..., object] | Program,
    path: str | os.PathLike[str],
    input_spec: Sequence[object] | None = None,
) -> None:
    """Write a function, a gradient, a Layer or a static Program to one file, with the arrays that it uses.

    `input_spec` has an entry for each positional argument: an `InputSpec`, an example, or `int` or `float`
    for a number that only a run knows. Without it, what is saved are the kinds of call that `fn` has been
    compiled for, or else its own `input_spec`. If saving fails, a file that was at `path` stays as it was.
    """
    if not isinstance(input_spec, (list, tuple, type(None))):
        raise TypeError(f"input_spec must be a list with an entry for each argument, not {input_spec!r:.60}")
    if isinstance(fn, Program) and input_spec is not None:
        raise TypeError("a Program takes no input_spec: its inputs are those of static.data")
    if isinstance(fn, Program):
        write(path, lambda: contents_of_program(fn))
    else:
        write(path, lambda: contents_of_function(fn, input_spec, TENSORS))


def load(path: str | os.PathLike[str]) -> Any:
    """What `save` wrote: a `StaticFunction`, a Layer or a static Program. It needs no source, and runs none.

    A file that is damaged, foreign, too large or too new raises `CompileError`.
    """
    saved = read(path)
    with naming(path):
        return restore(saved)


def restore(saved: Saved) -> Callable[..., object] | Program:
    state = restore_state(saved.contents, TENSORS)
    tensors = {number: x for number, x in state.items() if isinstance(x, Tensor)}
    if saved.manifest["kind"] == "program":
        return restore_program(saved, tensors)
    function = restore_function(saved, state, Tensor)
    return layer_of(function, tensors.values()) if saved.manifest["kind"] == "layer" else function
