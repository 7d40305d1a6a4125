"""One definition per primitive, a file per family, and the compositions built on them."""

from . import checks, control, derivatives, gathering, planning, products
from .definition import OPS

# Importing a family is what enters its ops in `OPS`.
__all__ = ["OPS", "checks", "control", "derivatives", "gathering", "planning", "products"]
