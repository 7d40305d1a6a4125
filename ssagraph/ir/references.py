"""How the text form names a Python function or class: `@numpy.linalg.solve`."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any

from ssagraph.support import forks


def name_of(thing: Any) -> str:
    """A dotted name for `thing`. For the functions of NumPy and SciPy, `lookup` finds it again."""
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
    # What a private module defines is public in its package, or in `x` if the module is `_x_impl`.
    publics = re.sub(r"\._.*", "", module), re.sub(r"\._(\w+)_impl$", r".\1", module)
    module = next((one for one in publics if getattr(sys.modules.get(one), name, None) is thing), module)
    return re.sub(r"[^\w.]", "", f"{module}.{name}")


def lookup(name: str) -> Any:
    """What has this name, or None. It imports the module, so the name must be known to be safe."""
    module, _, attribute = name.rpartition(".")
    try:
        return getattr(forks.import_module(module), attribute, None)
    except ImportError:
        return None
