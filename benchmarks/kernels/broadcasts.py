"""Broadcasts that are reduced again, for which NumPy makes large temporaries."""

import numpy as np

from benchmarks.kernels.kernel import kernel


@kernel(
    lambda rng, n, steps: (*rng.normal(size=(2, n, 3)), rng.random(n) / n, 0.01, steps),
    tiny=(4, 2),
    small=(100, 6),
    large=(500, 8),
    writes=(0, 1),
    wrt=(0, 1, 2),
    on_arrays=True,
)
def n_body(position, velocity, mass, dt, steps):
    for _ in range(steps):
        offset = position[None, :, :] - position[:, None, :]
        inverse_cube = (np.sum(offset**2, axis=2) + 0.01) ** -1.5
        velocity += dt * np.sum(offset * (mass * inverse_cube)[:, :, None], axis=1)
        position += dt * velocity


@kernel(
    lambda rng, n, features: (rng.normal(size=(n, features)), rng.normal(size=(n + 1, features))),
    tiny=(4, 3),
    small=(200, 16),
    large=(800, 32),
    wrt=(0, 1),
    on_arrays=True,
)
def pairwise_distances(x, y):
    return np.sqrt(np.sum((x[:, None, :] - y[None, :, :]) ** 2, axis=-1))


@kernel(
    lambda rng, batch, n: (rng.standard_normal((batch, 8, n, n), dtype=np.float32),),
    tiny=(1, 3),
    small=(6, 128),
    large=(32, 256),
    wrt=(0,),
    on_arrays=True,
)
def softmax(scores):
    weights = np.exp(scores - np.max(scores, axis=-1, keepdims=True))
    return weights / np.sum(weights, axis=-1, keepdims=True)
