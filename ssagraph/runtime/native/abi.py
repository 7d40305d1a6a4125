"""How values pass between Python and compiled code: in rows of cells, each a scalar or an address."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from .instructions import INT64

CELL_BYTES = 16
CELL = ir.ArrayType(INT64, 2)
WORD = np.dtype(np.int64)
# Up to this size, copying an array is quicker than making one over foreign memory.
SMALL_BYTES = 4096
_small_block_at: Callable[[int], Any] = (ctypes.c_char * SMALL_BYTES).from_address
_word_at = ctypes.c_int64.from_address
# An ndarray's first field, after the header that every object has, points to its data.
_DATA_OFFSET = object.__basicsize__


def row(dtypes: list[np.dtype[Any]]) -> np.dtype[Any]:
    return np.dtype(
        {
            "names": [f"cell{position}" for position in range(len(dtypes))],
            "formats": dtypes,
            "offsets": [CELL_BYTES * position for position in range(len(dtypes))],
            "itemsize": CELL_BYTES * max(len(dtypes), 1),
        }
    )


def packed(array: Any) -> Any:
    """Compiled code takes every buffer to be contiguous and aligned."""
    return array if array.flags.c_contiguous and array.flags.aligned else np.array(array, order="C")


def address_of(array: Any) -> int:
    """What `PyArray_DATA` does in C. `array.ctypes.data` takes several times as long."""
    return _word_at(id(array) + _DATA_OFFSET).value


def copy_at(address: int, shape: Any, dtype: np.dtype[Any]) -> Any:
    """A copy of an array of at most `SMALL_BYTES`."""
    return np.ndarray(shape, dtype, _small_block_at(address)).copy()


def array_at(
    address: int, shape: tuple[int, ...], dtype: np.dtype[Any], owner: object, *, writable: bool = True
) -> Any:
    """An array over memory that stays valid as long as `owner` lives."""
    if 0 in shape:
        return np.empty(shape, dtype)
    interface = {"version": 3, "data": (address, not writable), "shape": shape, "typestr": dtype.str}
    return np.asarray(_Memory(interface, owner))


class _Memory:
    def __init__(self, interface: dict[str, Any], owner: object) -> None:
        self.__array_interface__ = interface
        self._owner = owner
