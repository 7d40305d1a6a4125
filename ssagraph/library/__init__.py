"""Rules for Python, NumPy and SciPy, composed from primitives. Importing a module registers its rules."""

import importlib
import pkgutil

from ssagraph.trace.language import special_methods  # noqa: F401 - some rules build on those of `Instance`
from ssagraph.trace.rules import WAITING

# `import numpy` leaves these out, and many programs do without them. Their rules wait for their import.
_OPTIONAL = "numba", "numpy.fft", "numpy.ma", "numpy.polynomial", "numpy.random", "pandas", "scipy"

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    _modelled = f"{_module.name.removeprefix(f'{__name__}.')}."
    if _needed := next((name for name in _OPTIONAL if _modelled.startswith(f"{name}.")), None):
        WAITING[_module.name] = _needed
    else:
        importlib.import_module(_module.name)
