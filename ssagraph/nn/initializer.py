"""What parameters start as, under Paddle's names."""

from ssagraph.paddle.tensor.initializers import Assign, Constant, Initializer, Normal, Uniform, XavierUniform

__all__ = ["Assign", "Constant", "Initializer", "Normal", "Uniform", "XavierUniform"]
