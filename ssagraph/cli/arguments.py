"""From what is typed to arguments: examples of a type for `dump`, and data for `run`."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ssagraph.api.input_spec import InputSpec
from ssagraph.ir.values import DTYPE_NAMES, PYTHON_TYPES, is_supported
from ssagraph.trace.objects.typing import DType

from .options import UsageError

_SIZE = r"(?:[0-9]+|\?|none|-1)"
_TYPE = re.compile(rf"(?:np\.|numpy\.)?(?P<dtype>\w+)(?:\[(?P<sizes>(?:{_SIZE},)*{_SIZE}?)\])?")
# By the IR's names, NumPy's and Python's. NumPy's codes are left out: its `i8` has 64 bits, and ours 8.
_DTYPES: dict[str, DType] = {
    **{name: dtype for dtype, short in DTYPE_NAMES.items() for name in (short, dtype.name)},
    **{python.__name__: np.dtype(python) for python in PYTHON_TYPES.values()},
    "bool_": np.dtype(bool),
}
# Stands for an open size. It shows only where the function needs the size while it is compiled.
_SOME_SIZE = 7


def example(spec: str) -> tuple[object, InputSpec | None]:
    """A value of the type or with the value that `spec` gives, and an `InputSpec` if a size is open."""
    text = re.sub(r"\s*([\[\],])\s*", r"\1", spec.strip().lower())
    match = _TYPE.fullmatch(text)
    if not match or match["dtype"] not in _DTYPES:
        return _literal(
            spec, f"--arg {spec!r} is neither a type, such as f32[5,3], nor a Python literal"
        ), None
    dtype = _DTYPES[match["dtype"]]
    if match["sizes"] is None:
        # A Python int or bool would be a constant of the program, so NumPy's stands in for it.
        return dtype.type(0).item() if match["dtype"] in ("float", "complex") else dtype.type(0), None
    try:
        shape = [int(size) if size.isdecimal() else None for size in re.findall(_SIZE, match["sizes"])]
        array = np.empty([_SOME_SIZE if size is None else size for size in shape], dtype)
    except (ValueError, MemoryError):
        raise UsageError(f"--arg {spec!r} is too large") from None
    return array, InputSpec(shape, dtype) if None in shape else None


def read_inputs(inputs: Sequence[str]) -> tuple[list[object], dict[str, object]]:
    """The positional arguments, and those with a name."""
    args, kwargs = [], {}
    for text in inputs:
        name, equals, rest = text.partition("=")
        is_named = bool(equals) and name.isidentifier() and not Path(text).is_file()
        value = _read(rest if is_named else text)
        if is_named or not isinstance(value, _Bundle):
            value = {name if is_named else None: dict(value) if isinstance(value, _Bundle) else value}
        for key, item in value.items():
            if key in kwargs:
                raise UsageError(f"the argument {key} is given twice")
            # `np.savez` numbers the arrays that it is given without names.
            if key is None or (not is_named and re.fullmatch(r"arr_[0-9]+", key)):
                args.append(item)
            else:
                kwargs[key] = item
    return args, kwargs


class _Bundle(dict[str, object]):
    """The arrays of a .npz file."""


def _read(text: str) -> Any:
    if not text.lower().endswith((".npy", ".npz")) and not Path(text[:255]).is_file():
        return _literal(text, f"{text!r} is neither a .npy or .npz file nor a Python literal")
    if not Path(text).is_file():
        raise UsageError(f"no such file: {text}")
    with open(text, "rb") as file:
        if not file.read(6).startswith((np.lib.format.MAGIC_PREFIX, b"PK")):
            raise UsageError(f"{text} is not a .npy or .npz file")
        file.seek(0)
        try:
            loaded = np.load(file, allow_pickle=False)
            arrays = {None: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        except Exception as error:
            # NumPy lets through whatever the zip file or the header raises.
            raise UsageError(f"cannot read {text}: {error}") from None
    numbered = sorted(arrays, key=lambda key: (len(key or ""), key))
    values = {key: _plain(arrays[key], f"{key} in {text}" if key else text) for key in numbered}
    return values[None] if None in values else _Bundle(values)  # type: ignore[arg-type]


def _plain(array: object, name: str) -> object:
    """In native byte order. An array with no axes is the number or the string that was saved."""
    if isinstance(array, np.ndarray) and array.dtype.kind == "U" and not array.shape:
        return array.item()
    if not isinstance(array, np.ndarray) or not is_supported(array.dtype.newbyteorder("=")):
        raise UsageError(f"{name} holds {getattr(array, 'dtype', 'no array')}, and not plain numbers")
    return array.astype(array.dtype.newbyteorder("="), copy=False)[()]


def _literal(text: str, otherwise: str) -> object:
    text = text.strip()
    try:
        return float(text) if text.lower() in ("inf", "-inf", "nan") else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise UsageError(otherwise) from None
