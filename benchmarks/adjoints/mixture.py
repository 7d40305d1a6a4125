"""The log-likelihood of a Gaussian mixture, less its constant.

A component's precision matrix is `Q.T @ Q`, where `Q` is the lower triangle of its factor.
"""

import numpy as np

from benchmarks.adjoints.problem import Problem


def make_inputs(rng, points, components, dimensions):
    factors = 0.1 * rng.normal(size=(components, dimensions, dimensions)) + np.eye(dimensions)
    means = 0.5 * rng.normal(size=(components, dimensions))
    return rng.normal(size=(points, dimensions)), rng.normal(size=components), means, factors


def arrays(x, logits, means, factors):
    log_weights = logits - np.log(np.exp(logits).sum())
    log_determinants = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    whitened = (x - means[:, None, :]) @ np.tril(factors).transpose(0, 2, 1)
    scores = (log_weights + log_determinants)[:, None] - 0.5 * (whitened**2).sum(axis=2)
    top = scores.max(axis=0)
    return (top + np.log(np.exp(scores - top).sum(axis=0))).sum()


def loops(x, logits, means, factors):
    components, dimensions = means.shape
    normaliser = 0.0
    for k in range(components):
        normaliser += np.exp(logits[k])
    offsets = np.empty(components)
    for k in range(components):
        offsets[k] = logits[k] - np.log(normaliser)
        for r in range(dimensions):
            offsets[k] += np.log(factors[k, r, r])
    scores = np.empty(components)
    total = 0.0
    for i in range(len(x)):
        top = -np.inf
        for k in range(components):
            distance = 0.0
            for r in range(dimensions):
                whitened = 0.0
                for c in range(r + 1):
                    whitened += factors[k, r, c] * (x[i, c] - means[k, c])
                distance += whitened**2
            scores[k] = offsets[k] - 0.5 * distance
            top = max(top, scores[k])
        density = 0.0
        for k in range(components):
            density += np.exp(scores[k] - top)
        total += top + np.log(density)
    return total


PROBLEM = Problem(
    "mixture",
    arrays,
    loops,
    make_inputs,
    extents=lambda x, logits, means, factors: (len(x), *means.shape),
    wrt=(1, 2, 3),
    tiny=(70, 3, 4),
    full=(20_000, 12, 16),
)
