"""Paddle's names for dtypes and devices. The dtypes are NumPy's; functions also take their names."""

import numpy as np

__all__ = [
    "CPUPlace",
    "bool",
    "complex64",
    "complex128",
    "float16",
    "float32",
    "float64",
    "get_device",
    "int8",
    "int16",
    "int32",
    "int64",
    "set_device",
    "uint8",
]

bool = np.dtype("bool")
uint8, int8, int16, int32, int64 = map(np.dtype, ("uint8", "int8", "int16", "int32", "int64"))
float16, float32, float64 = map(np.dtype, ("float16", "float32", "float64"))
complex64, complex128 = map(np.dtype, ("complex64", "complex128"))


class CPUPlace:
    """The one device."""


def set_device(device: str) -> CPUPlace:
    """Accepts only "cpu"."""
    if device != get_device():
        raise ValueError(f"the only device is 'cpu', not {device!r}")
    return CPUPlace()


def get_device() -> str:
    """Always "cpu"."""
    return "cpu"
