"""Every public name of the package. `as` marks a name as exported, for type checkers."""

from math import pi as pi

from ssagraph import jit as jit
from ssagraph import nn as nn
from ssagraph import optimizer as optimizer
from ssagraph import static as static
from ssagraph.api.derivatives import check_grads as check_grads
from ssagraph.api.derivatives import custom_vjp as custom_vjp
from ssagraph.api.derivatives import debug_nans as debug_nans
from ssagraph.api.derivatives import grad as grad
from ssagraph.api.derivatives import hessian as hessian
from ssagraph.api.derivatives import jacobian as jacobian
from ssagraph.api.derivatives import jvp as jvp
from ssagraph.api.derivatives import stop_gradient as stop_gradient
from ssagraph.api.derivatives import value_and_grad as value_and_grad
from ssagraph.api.derivatives import vjp as vjp
from ssagraph.api.derivatives import vmap as vmap
from ssagraph.api.input_spec import InputSpec as InputSpec
from ssagraph.api.static_function import StaticFunction as StaticFunction
from ssagraph.api.static_function import to_static as to_static
from ssagraph.errors import CompileError as CompileError
from ssagraph.paddle.saving import load as load
from ssagraph.paddle.saving import save as save
from ssagraph.paddle.static.program import disable_static as disable_static
from ssagraph.paddle.static.program import enable_static as enable_static
from ssagraph.paddle.tensor import device as device
from ssagraph.paddle.tensor.accumulation import *  # noqa: F403
from ssagraph.paddle.tensor.arithmetic import *  # noqa: F403
from ssagraph.paddle.tensor.core import Tensor as Tensor
from ssagraph.paddle.tensor.creation import *  # noqa: F403
from ssagraph.paddle.tensor.device import *  # noqa: F403
from ssagraph.paddle.tensor.dtypes import *  # noqa: F403
from ssagraph.paddle.tensor.indexing import *  # noqa: F403
from ssagraph.paddle.tensor.modes import in_dynamic_mode as in_dynamic_mode
from ssagraph.paddle.tensor.modes import no_grad as no_grad
from ssagraph.paddle.tensor.parameters import ParamAttr as ParamAttr
from ssagraph.paddle.tensor.parameters import create_parameter as create_parameter
from ssagraph.paddle.tensor.reductions import *  # noqa: F403
from ssagraph.paddle.tensor.shapes import *  # noqa: F403
