"""Programs that spend their time in BLAS."""

import numpy as np

from benchmarks.kernels.kernel import kernel


@kernel(
    lambda rng, n: (rng.normal(size=(n, n)), *rng.normal(size=(6, n)), 1.5 / n, 1.2 / n),
    tiny=(4,),
    small=(600,),
    large=(3_200,),
    writes=(0,),
    wrt=(0, 1, 2, 5),
    on_arrays=True,
)
def gemver(a, u1, v1, u2, v2, y, z, alpha, beta):
    a += np.outer(u1, v1) + np.outer(u2, v2)
    x = beta * (y @ a) + z
    return alpha * (a @ x)


def network(rng, batch, width):
    """A batch, and the weights and biases of three layers, in single precision."""
    arrays = [rng.normal(size=(batch, width))]
    for fan_in, fan_out in ((width, 2 * width), (2 * width, width), (width, 10)):
        arrays += [rng.normal(size=(fan_in, fan_out)) / np.sqrt(fan_in), rng.normal(size=fan_out)]
    return tuple(array.astype(np.float32) for array in arrays)


@kernel(network, tiny=(3, 2), small=(384, 256), large=(2_048, 1_024), wrt=(1, 2, 3, 4, 5, 6), on_arrays=True)
def perceptron(x, w1, b1, w2, b2, w3, b3):
    hidden = np.tanh(x @ w1 + b1)
    hidden = np.maximum(hidden @ w2 + b2, 0)
    logits = hidden @ w3 + b3
    return logits - np.log(np.sum(np.exp(logits), axis=1, keepdims=True))
