"""NumPy's and Python's names, composed from the primitives. Importing a module registers its rules."""

import importlib
import pkgutil

from ssagraph.trace.rules import WAITING

# The modules with rules for packages that `import numpy` leaves out, and that many programs do without.
_NEEDED_FOR = {
    "fft": "numpy.fft",
    "power_series": "numpy.polynomial",
    "randomness": "numpy.random",
    "scipy_linalg": "scipy",
    "scipy_matrices": "scipy",
    "scipy_special": "scipy",
}

for _module in pkgutil.iter_modules(__path__):
    if _module.name in _NEEDED_FOR:
        WAITING[f"{__name__}.{_module.name}"] = _NEEDED_FOR[_module.name]
    else:
        importlib.import_module(f"{__name__}.{_module.name}")
