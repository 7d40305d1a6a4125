"""Activations and losses, as functions."""

from ssagraph.paddle.nn.functional import mse_loss, pad, relu, sigmoid, softmax, tanh

__all__ = ["mse_loss", "pad", "relu", "sigmoid", "softmax", "tanh"]
