"""Paddle's names for devices, of which there is one."""

from __future__ import annotations

from dataclasses import dataclass

from ssagraph.trace.rules import implements

__all__ = ["CPUPlace", "get_device", "is_compiled_with_cuda", "set_device"]


@dataclass(frozen=True)
class CPUPlace:
    """The one device."""

    def __repr__(self) -> str:
        return "Place(cpu)"


implements(CPUPlace)(CPUPlace)


def set_device(device: str | CPUPlace) -> CPUPlace:
    """Accepts only "cpu", or a `CPUPlace`."""
    if device not in (get_device(), CPUPlace()):
        raise ValueError(f"the only device is 'cpu', not {device!r}")
    return CPUPlace()


def get_device() -> str:
    """Always "cpu"."""
    return "cpu"


def is_compiled_with_cuda() -> bool:
    """Always False."""
    return False
