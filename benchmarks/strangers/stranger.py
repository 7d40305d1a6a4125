"""A package under test, and the list of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# Imports the package. Returns a function that calls it and gives a real number or array, and then that
# function's arguments: floats and float arrays, all of which are differentiated.
Stranger = Callable[[], tuple[Any, ...]]

STRANGERS: dict[str, Stranger] = {}


def stranger(prepare: Stranger) -> Stranger:
    """Adds a package to the list, under the function's name."""
    STRANGERS[prepare.__name__] = prepare
    return prepare
