"""A compiler that differentiates ordinary NumPy code, unchanged, and runs it at native speed."""

from ssagraph.derivatives import grad, value_and_grad
from ssagraph.errors import CompileError
from ssagraph.static_function import StaticFunction, to_static

__all__ = ["CompileError", "StaticFunction", "grad", "to_static", "value_and_grad"]
