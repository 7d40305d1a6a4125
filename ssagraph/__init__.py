"""A compiler that differentiates ordinary NumPy code, unchanged, and runs it at native speed."""

from math import pi

from ssagraph import jit, nn, optimizer, static
from ssagraph.derivatives import grad, value_and_grad
from ssagraph.errors import CompileError
from ssagraph.static import InputSpec
from ssagraph.static.program import disable_static, enable_static
from ssagraph.static_function import StaticFunction, to_static
from ssagraph.tensor import arithmetic, creation, dtypes, reductions, shapes
from ssagraph.tensor.arithmetic import *  # noqa: F403
from ssagraph.tensor.core import Tensor
from ssagraph.tensor.creation import *  # noqa: F403
from ssagraph.tensor.dtypes import *  # noqa: F403
from ssagraph.tensor.modes import in_dynamic_mode, no_grad
from ssagraph.tensor.parameters import ParamAttr, create_parameter
from ssagraph.tensor.reductions import *  # noqa: F403
from ssagraph.tensor.shapes import *  # noqa: F403

__all__ = [
    "CompileError",
    "InputSpec",
    "ParamAttr",
    "StaticFunction",
    "Tensor",
    "create_parameter",
    "disable_static",
    "enable_static",
    "grad",
    "in_dynamic_mode",
    "jit",
    "nn",
    "no_grad",
    "optimizer",
    "pi",
    "static",
    "to_static",
    "value_and_grad",
]
__all__ += arithmetic.__all__
__all__ += creation.__all__
__all__ += dtypes.__all__
__all__ += reductions.__all__
__all__ += shapes.__all__
del arithmetic, creation, dtypes, reductions, shapes
