"""One definition per primitive, a file per family, and the compositions built on them."""

import importlib
import pkgutil

from .definition import OPS

# Importing a family is what enters its ops in `OPS`.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["OPS"]
