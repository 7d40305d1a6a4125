"""`fill_constant`, where Paddle has it."""

from ssagraph.paddle.tensor.creation import fill_constant

__all__ = ["fill_constant"]
