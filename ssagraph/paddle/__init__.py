"""Paddle's Tensor, its dynamic and static modes, layers and optimizers: a client of `api`."""

from ssagraph.api.frameworks import FRAMEWORKS

from .framework import Paddle

FRAMEWORKS.append(Paddle())
