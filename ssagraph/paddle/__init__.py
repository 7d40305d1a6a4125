"""Paddle's Tensor, its dynamic and static modes, layers and optimizers: a client of `api`."""
