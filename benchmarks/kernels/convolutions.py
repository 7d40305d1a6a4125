"""Sums over sliding windows."""

import numpy as np

from benchmarks.kernels.kernel import kernel


@kernel(
    lambda rng, batch, n, channels: (rng.normal(size=(batch, n, n, 3)), rng.normal(size=(3, 3, 3, channels))),
    tiny=(2, 4, 2),
    small=(4, 16, 8),
    large=(8, 48, 16),
    wrt=(0, 1),
)
def convolution_layer(images, weights):
    """Images are (batch, height, width, channel), and weights (row, column, channel, filter)."""
    batch, height, width, _ = images.shape
    k = weights.shape[0]
    output = np.empty((batch, height - k + 1, width - k + 1, weights.shape[3]))
    for i in range(height - k + 1):
        for j in range(width - k + 1):
            window = images[:, i : i + k, j : j + k, :, np.newaxis]
            output[:, i, j, :] = np.sum(window * weights, axis=(1, 2, 3))
    return output


@kernel(
    lambda rng, n, k: (rng.random((n, n)), rng.random((k, k)) / k**2),
    tiny=(5, 3),
    small=(256, 5),
    large=(900, 7),
    wrt=(0, 1),
    on_arrays=True,
)
def blur(image, taps):
    height, width = image.shape
    k = taps.shape[0]
    padded = np.pad(image, k // 2, mode="edge")
    output = np.zeros_like(image)
    for i in range(k):
        for j in range(k):
            output += taps[i, j] * padded[i : i + height, j : j + width]
    return output
