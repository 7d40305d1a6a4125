"""The reduced broadcasts as loops, which need no large temporaries."""

import numpy as np

from benchmarks.kernels.broadcasts import n_body, pairwise_distances, softmax
from benchmarks.twins.twin import twin


def attract(position, velocity, mass, dt, i, j):
    """Accelerates body `i` towards body `j`."""
    dx = position[j, 0] - position[i, 0]
    dy = position[j, 1] - position[i, 1]
    dz = position[j, 2] - position[i, 2]
    pull = dt * mass[j] * (dx**2 + dy**2 + dz**2 + 0.01) ** -1.5
    velocity[i, 0] += pull * dx
    velocity[i, 1] += pull * dy
    velocity[i, 2] += pull * dz


@twin(n_body)
def n_body_loops(position, velocity, mass, dt, steps):
    n = len(mass)
    for _ in range(steps):
        for i in range(n):
            for j in range(n):
                attract(position, velocity, mass, dt, i, j)
        for i in range(n):
            for axis in range(3):
                position[i, axis] += dt * velocity[i, axis]


@twin(n_body)
def n_body_swapped(position, velocity, mass, dt, steps):
    n = len(mass)
    for _ in range(steps):
        for j in range(n):
            for i in range(n):
                attract(position, velocity, mass, dt, i, j)
        for axis in range(3):
            for i in range(n):
                position[i, axis] += dt * velocity[i, axis]


@twin(pairwise_distances)
def pairwise_distances_loops(x, y):
    distances = np.empty((len(x), len(y)))
    for i in range(len(x)):
        for j in range(len(y)):
            squares = 0.0
            for k in range(x.shape[1]):
                squares += (x[i, k] - y[j, k]) ** 2
            distances[i, j] = np.sqrt(squares)
    return distances


@twin(pairwise_distances)
def pairwise_distances_swapped(x, y):
    squares = np.zeros((len(x), len(y)))
    for k in range(x.shape[1]):
        for j in range(len(y)):
            for i in range(len(x)):
                squares[i, j] += (x[i, k] - y[j, k]) ** 2
    return np.sqrt(squares)


@twin(softmax)
def softmax_loops(scores):
    batch, heads, rows, columns = scores.shape
    weights = np.empty_like(scores)
    for b in range(batch):
        for h in range(heads):
            for i in range(rows):
                largest = scores[b, h, i, 0]
                for j in range(1, columns):
                    largest = max(largest, scores[b, h, i, j])
                total = np.float32(0)
                for j in range(columns):
                    weights[b, h, i, j] = np.exp(scores[b, h, i, j] - largest)
                    total += weights[b, h, i, j]
                for j in range(columns):
                    weights[b, h, i, j] /= total
    return weights


@twin(softmax)
def softmax_swapped(scores):
    batch, heads, rows, columns = scores.shape
    weights = np.empty_like(scores)
    for b in range(batch):
        for h in range(heads):
            largest = scores[b, h, :, 0].copy()
            for j in range(1, columns):
                for i in range(rows):
                    largest[i] = max(largest[i], scores[b, h, i, j])
            total = np.zeros_like(largest)
            for j in range(columns):
                for i in range(rows):
                    weights[b, h, i, j] = np.exp(scores[b, h, i, j] - largest[i])
                    total[i] += weights[b, h, i, j]
            for j in range(columns):
                for i in range(rows):
                    weights[b, h, i, j] /= total[i]
    return weights
