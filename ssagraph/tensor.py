"""`fill_constant`, where Paddle has it."""

import sys

from ssagraph.paddle.tensor import base
from ssagraph.paddle.tensor.creation import fill_constant

__all__ = ["fill_constant"]

# Tensors that version 0.1 pickled name this module.
sys.modules[f"{__name__}.base"] = base
