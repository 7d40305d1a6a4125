"""The programs that call BLAS, with their products written out as loops."""

import numpy as np

from benchmarks.kernels.products import gemver, perceptron
from benchmarks.twins.twin import twin


@twin(gemver)
def gemver_loops(a, u1, v1, u2, v2, y, z, alpha, beta):
    n = len(a)
    for i in range(n):
        for j in range(n):
            a[i, j] += u1[i] * v1[j] + u2[i] * v2[j]
    x = z.copy()
    for i in range(n):
        for j in range(n):
            x[j] += beta * y[i] * a[i, j]
    w = np.zeros(n)
    for i in range(n):
        for j in range(n):
            w[i] += alpha * a[i, j] * x[j]
    return w


@twin(gemver)
def gemver_swapped(a, u1, v1, u2, v2, y, z, alpha, beta):
    n = len(a)
    for j in range(n):
        for i in range(n):
            a[i, j] += u1[i] * v1[j] + u2[i] * v2[j]
    x = z.copy()
    for j in range(n):
        for i in range(n):
            x[j] += beta * y[i] * a[i, j]
    w = np.zeros(n)
    for j in range(n):
        for i in range(n):
            w[i] += alpha * a[i, j] * x[j]
    return w


def layer_ikj(x, weights, bias):
    y = np.empty((len(x), len(bias)), dtype=x.dtype)
    for i in range(len(x)):
        for j in range(len(bias)):
            y[i, j] = bias[j]
        for k in range(len(weights)):
            for j in range(len(bias)):
                y[i, j] += x[i, k] * weights[k, j]
    return y


def layer_ijk(x, weights, bias):
    y = np.empty((len(x), len(bias)), dtype=x.dtype)
    for i in range(len(x)):
        for j in range(len(bias)):
            total = bias[j]
            for k in range(len(weights)):
                total += x[i, k] * weights[k, j]
            y[i, j] = total
    return y


def log_probabilities(layer, x, w1, b1, w2, b2, w3, b3):
    first = layer(x, w1, b1)
    for i in range(len(x)):
        for j in range(len(b1)):
            first[i, j] = np.tanh(first[i, j])
    second = layer(first, w2, b2)
    for i in range(len(x)):
        for j in range(len(b2)):
            if second[i, j] < 0:
                second[i, j] = 0
    logits = layer(second, w3, b3)
    for i in range(len(x)):
        total = np.float32(0)
        for j in range(len(b3)):
            total += np.exp(logits[i, j])
        for j in range(len(b3)):
            logits[i, j] -= np.log(total)
    return logits


@twin(perceptron)
def perceptron_loops(x, w1, b1, w2, b2, w3, b3):
    return log_probabilities(layer_ikj, x, w1, b1, w2, b2, w3, b3)


@twin(perceptron)
def perceptron_swapped(x, w1, b1, w2, b2, w3, b3):
    return log_probabilities(layer_ijk, x, w1, b1, w2, b2, w3, b3)
