"""A compiler that differentiates ordinary NumPy code, unchanged, and runs it at native speed."""

import importlib.util as _modules
import typing as _typing
from importlib import import_module as _import

# The names are listed in `public`. That imports the whole compiler, so it waits until one of them is used.
if _typing.TYPE_CHECKING:
    from ssagraph.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        is_public = name.isidentifier() and not name.startswith("_")
        if is_public and _modules.find_spec(f"{__name__}.{name}"):
            return _import(f"{__name__}.{name}")
        if is_public or name == "__all__":
            _export()
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        _export()
        return sorted(globals())

    def _export() -> None:
        public = vars(_import(f"{__name__}.public"))
        names = sorted(name for name in public if not name.startswith("_"))
        globals().update({name: public[name] for name in names}, __all__=names)
