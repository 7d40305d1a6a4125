"""How the text form names a Python function or class: `@numpy.linalg.solve`."""

from __future__ import annotations

import functools
import importlib
import re
import sys
from typing import Any

# Reading a program imports nothing but these packages.
_PACKAGES = ("numpy", "scipy")
_NUMBER_TYPES = {f"builtins.{kind.__name__}": kind for kind in (bool, int, float, complex)}


def name_of(thing: Any) -> str:
    """A dotted name for `thing`. For what NumPy and SciPy define, `lookup` finds it again."""
    if isinstance(thing, functools.partial):
        return f"partial.{name_of(thing.func)}"
    name = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", None)
    if name is None:
        return name_of(type(thing))
    owner = getattr(thing, "__self__", None)
    if type(owner).__name__ == "ufunc":
        return f"{name_of(owner)}.{thing.__name__}"
    # SciPy's ufuncs do not say where they live.
    module = getattr(thing, "__module__", None) or getattr(thing, "__objclass__", type(thing)).__module__
    if getattr(sys.modules.get("scipy.special"), name, None) is thing:
        module = "scipy.special"
    public = re.sub(r"\._.*", "", module)
    if getattr(sys.modules.get(public), name, None) is thing:
        module = public
    return re.sub(r"[^\w.]", "", f"{module}.{name}")


def lookup(name: str) -> Any:
    """What `name_of` gave this name, or None unless that is part of NumPy or SciPy."""
    package, *path = name.split(".")
    if package not in _PACKAGES:
        return _NUMBER_TYPES.get(name)
    try:
        found = functools.reduce(getattr, path, importlib.import_module(package))
    except (ImportError, AttributeError):
        return None
    # A path may lead out of the package, through a module that it imports.
    return found if callable(found) and name_of(found).partition(".")[0] in _PACKAGES else None
