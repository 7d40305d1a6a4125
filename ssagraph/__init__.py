"""A compiler that differentiates ordinary NumPy code, unchanged, and runs it at native speed."""

import importlib.util as _modules
import logging as _logging  # noqa: F401 - its hook must lock after ours, since compilations log
import os as _os
import typing as _typing
from importlib import import_module as _import


def _forks() -> _typing.Any:
    """If another thread is importing that module, this waits for it."""
    return _import(f"{__name__}.support.forks")


if hasattr(_os, "register_at_fork"):
    _os.register_at_fork(
        before=lambda: _forks().prepare(),
        after_in_parent=lambda: _forks().finish(),
        after_in_child=lambda: _forks().finish(),
    )

# The names are listed in `public`. That imports the whole compiler, so it waits until one of them is used.
if _typing.TYPE_CHECKING:
    from ssagraph.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        is_public = name.isidentifier() and not name.startswith("_")
        if is_public and _modules.find_spec(f"{__name__}.{name}"):
            return _forks().import_module(f"{__name__}.{name}")
        if is_public or name == "__all__":
            _export()
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        _export()
        return sorted(globals())

    def _export() -> None:
        public = vars(_forks().import_module(f"{__name__}.public"))
        names = sorted(name for name in public if not name.startswith("_"))
        globals().update({name: public[name] for name in names}, __all__=names)
