"""Every public name of the package. `as` marks a name as exported, for type checkers."""

from math import pi as pi

from ssagraph import jit as jit
from ssagraph import nn as nn
from ssagraph import optimizer as optimizer
from ssagraph import static as static
from ssagraph.derivatives import check_grads as check_grads
from ssagraph.derivatives import custom_vjp as custom_vjp
from ssagraph.derivatives import debug_nans as debug_nans
from ssagraph.derivatives import grad as grad
from ssagraph.derivatives import hessian as hessian
from ssagraph.derivatives import jacobian as jacobian
from ssagraph.derivatives import jvp as jvp
from ssagraph.derivatives import stop_gradient as stop_gradient
from ssagraph.derivatives import value_and_grad as value_and_grad
from ssagraph.derivatives import vjp as vjp
from ssagraph.derivatives import vmap as vmap
from ssagraph.errors import CompileError as CompileError
from ssagraph.saving import load as load
from ssagraph.saving import save as save
from ssagraph.static import InputSpec as InputSpec
from ssagraph.static.program import disable_static as disable_static
from ssagraph.static.program import enable_static as enable_static
from ssagraph.static_function import StaticFunction as StaticFunction
from ssagraph.static_function import to_static as to_static
from ssagraph.tensor import device as device
from ssagraph.tensor.accumulation import *  # noqa: F403
from ssagraph.tensor.arithmetic import *  # noqa: F403
from ssagraph.tensor.core import Tensor as Tensor
from ssagraph.tensor.creation import *  # noqa: F403
from ssagraph.tensor.device import *  # noqa: F403
from ssagraph.tensor.dtypes import *  # noqa: F403
from ssagraph.tensor.indexing import *  # noqa: F403
from ssagraph.tensor.modes import in_dynamic_mode as in_dynamic_mode
from ssagraph.tensor.modes import no_grad as no_grad
from ssagraph.tensor.parameters import ParamAttr as ParamAttr
from ssagraph.tensor.parameters import create_parameter as create_parameter
from ssagraph.tensor.reductions import *  # noqa: F403
from ssagraph.tensor.shapes import *  # noqa: F403
