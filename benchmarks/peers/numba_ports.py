"""The kernels that Numba cannot compile as they are, each with the least change. The rest run unchanged."""

import numpy as np

from benchmarks.kernels import elementwise, sweeps

# The functions that kernels call, of which Numba must be told.
HELPERS = (sweeps.implicit_half_step, elementwise.normal_cdf)


def softmax(scores):
    """Numba's `max` has no `axis`, and its `sum` no `keepdims`."""
    rows = scores.reshape(-1, scores.shape[-1])
    output = np.empty_like(rows)
    for i in range(len(rows)):
        weights = np.exp(rows[i] - np.max(rows[i]))
        output[i] = weights / np.sum(weights)
    return output.reshape(scores.shape)


def mandelbrot(c, limit):
    """Numba's masks have one dimension."""
    points = c.ravel()
    z = np.zeros_like(points)
    counts = np.zeros(points.shape, dtype=np.int64)
    for _ in range(limit):
        bounded = np.abs(z) < 2
        z[bounded] = z[bounded] ** 2 + points[bounded]
        counts[bounded] += 1
    return counts.reshape(c.shape)


def radial_profile(radius, intensity, bins):
    """Numba's `histogram` has no `weights`."""
    totals = np.bincount(np.minimum((radius * bins).astype(np.int64), bins - 1), intensity, bins)
    counts, _ = np.histogram(radius, bins, range=(0.0, 1.0))
    return totals / np.maximum(counts, 1)


def particle_in_cell(position, charge, cells):
    """Numba has no `add.at`."""
    left = np.floor(position).astype(np.int64)
    right = (left + 1) % cells
    share = position - left
    density = np.zeros(cells)
    for i in range(len(position)):
        density[left[i]] += charge[i] * (1 - share[i])
        density[right[i]] += charge[i] * share[i]
    field = np.cumsum(density - density.mean())
    return charge * (field[left] * (1 - share) + field[right] * share)


def perceptron(x, w1, b1, w2, b2, w3, b3):
    """Numba's `sum` has no `keepdims`."""
    hidden = np.tanh(x @ w1 + b1)
    hidden = np.maximum(hidden @ w2 + b2, 0)
    logits = hidden @ w3 + b3
    return logits - np.log(np.sum(np.exp(logits), axis=1))[:, np.newaxis]


def convolution_layer(images, weights):
    """Numba's `sum` takes one axis."""
    batch, height, width, _ = images.shape
    k, filters = weights.shape[0], weights.shape[3]
    output = np.empty((batch, height - k + 1, width - k + 1, filters))
    for i in range(height - k + 1):
        for j in range(width - k + 1):
            window = images[:, i : i + k, j : j + k, :, np.newaxis]
            output[:, i, j, :] = np.sum((window * weights).reshape(batch, -1, filters), axis=1)
    return output


def blur(image, taps):
    """Numba has no `pad`."""
    height, width = image.shape
    k = taps.shape[0]
    padded = np.empty((height + k - 1, width + k - 1))
    for i, j in np.ndindex(padded.shape):
        padded[i, j] = image[min(max(i - k // 2, 0), height - 1), min(max(j - k // 2, 0), width - 1)]
    output = np.zeros_like(image)
    for i in range(k):
        for j in range(k):
            output += taps[i, j] * padded[i : i + height, j : j + width]
    return output
