"""The public transformations of functions."""

from .checking import check_grads, debug_nans
from .custom import custom_vjp, stop_gradient
from .products import jvp, vjp
from .wrappers import grad, hessian, jacobian, value_and_grad, vmap

__all__ = [
    "check_grads",
    "custom_vjp",
    "debug_nans",
    "grad",
    "hessian",
    "jacobian",
    "jvp",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "vmap",
]
