"""The squared error of an LSTM's hidden states over a batch of sequences.

The columns of the weights are those of the input, forget and output gates, and then of the candidate.
"""

import numpy as np

from benchmarks.adjoints.problem import Problem


def make_inputs(rng, steps, batch, features, width):
    return (
        rng.normal(size=(steps, batch, features)),
        rng.uniform(-1, 1, (steps, batch, width)),
        rng.normal(size=(features, 4 * width)) / np.sqrt(features),
        rng.normal(size=(width, 4 * width)) / np.sqrt(width),
        0.1 * rng.normal(size=4 * width),
    )


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def arrays(x, targets, input_weights, hidden_weights, bias):
    steps, batch, width = targets.shape
    hidden, cell = np.zeros((batch, width)), np.zeros((batch, width))
    total = 0.0
    for t in range(steps):
        gates = x[t] @ input_weights + hidden @ hidden_weights + bias
        admit = sigmoid(gates[:, :width])
        keep = sigmoid(gates[:, width : 2 * width])
        emit = sigmoid(gates[:, 2 * width : 3 * width])
        cell = keep * cell + admit * np.tanh(gates[:, 3 * width :])
        hidden = emit * np.tanh(cell)
        total += ((hidden - targets[t]) ** 2).sum()
    return total


def loops(x, targets, input_weights, hidden_weights, bias):
    steps, batch, width = targets.shape
    hidden, cell = np.zeros((batch, width)), np.zeros((batch, width))
    gates = np.empty(4 * width)
    total = 0.0
    for t in range(steps):
        for b in range(batch):
            for j in range(4 * width):
                gate = bias[j]
                for k in range(x.shape[2]):
                    gate += x[t, b, k] * input_weights[k, j]
                for k in range(width):
                    gate += hidden[b, k] * hidden_weights[k, j]
                gates[j] = gate
            for j in range(width):
                admit = sigmoid(gates[j])
                keep = sigmoid(gates[width + j])
                emit = sigmoid(gates[2 * width + j])
                cell[b, j] = keep * cell[b, j] + admit * np.tanh(gates[3 * width + j])
                hidden[b, j] = emit * np.tanh(cell[b, j])
                total += (hidden[b, j] - targets[t, b, j]) ** 2
    return total


PROBLEM = Problem(
    "lstm",
    arrays,
    loops,
    make_inputs,
    extents=lambda x, targets, *weights: (*x.shape, targets.shape[2]),
    wrt=(2, 3, 4),
    tiny=(3, 5, 2, 9),
    full=(50, 16, 32, 64),
)
