"""Tells the code of Python, NumPy and SciPy, which is never rewritten, from the user's."""

from __future__ import annotations

import functools
import sys
import sysconfig
from types import FunctionType, ModuleType

_PACKAGES = {"numba", "numpy", "scipy", "ssagraph", "tqdm"}
# These classes are plain Python, and their instances are traced as the user's are.
_TRACED_CLASSES = (
    *("argparse.Namespace", "argparse._AttributeHolder", "collections.abc.", "collections.ChainMap"),
    *("collections.User", "inspect.BoundArguments", "inspect.Parameter", "inspect.Signature", "numbers."),
    *("numpy.polynomial.", "numpy.poly1d", "numpy.matrix", "numpy.lib.mixins."),
    *("contextlib.AbstractContextManager", "contextlib.closing", "contextlib.ExitStack"),
    "contextlib._BaseExitStack",
    "scipy._lib.array_api_extra.",
)


def is_library(thing: object) -> bool:
    """Whether a module, a class, a function, or else an object's class, belongs to a library."""
    if isinstance(thing, ModuleType):
        return is_library_module(thing.__name__)
    if isinstance(thing, FunctionType):
        # Not `__module__`, which `functools.wraps` copies.
        return is_library_module(thing.__globals__.get("__name__", ""))
    if str(type(thing).__module__).startswith(("uarray", "_cython")):
        # The class of such a compiled function says nothing about whose it is.
        return is_library_module(str(getattr(thing, "__module__", "")))
    kind = thing if isinstance(thing, type) else type(thing)
    module = str(kind.__module__)
    return is_library_module(module) and not f"{module}.{kind.__name__}".startswith(_TRACED_CLASSES)


def is_tracers(kind: type) -> bool:
    """Whether it is a class of stand-ins, which the user's code must not get to see."""
    return str(kind.__module__).startswith(("ssagraph.trace.", "ssagraph.library."))


def name_of(thing: object) -> str:
    name = getattr(thing, "__qualname__", None) or getattr(thing, "__name__", type(thing).__name__)
    module = getattr(thing, "__module__", None)
    return f"{module}.{name}" if module and module != "builtins" else str(name)


@functools.cache
def is_library_module(name: str) -> bool:
    if name.startswith("ssagraph.paddle.nn."):
        return False  # Our layers are traced just as the user's are.
    package = name.partition(".")[0]
    if package in _PACKAGES:
        return True
    if package not in sys.stdlib_module_names or package not in sys.modules:
        return False
    # A user's file may have the name of a standard module.
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or file.startswith(sysconfig.get_path("stdlib"))
