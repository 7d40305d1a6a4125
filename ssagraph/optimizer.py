"""Optimizers."""

from ssagraph.paddle.optimizer import SGD, Adam

__all__ = ["SGD", "Adam"]
