"""The functions that random programs call, and those that call them. `program` is the drawn one."""

import numpy as np

import ssagraph as sg

program = None


def squash(x):
    return x / (1 + x * np.conj(x))


def row(x, i):
    return x[i]


def relax(x, y):
    x[1:] += 0.5 * y[:-1]
    return x


def first_above(x, level):
    for item in x:
        if item.real > level:
            return item
    return x[0] * 2


def loss(*args):
    total = 0.0
    for x in (*program(*args), *args[:4]):
        total = total + np.square(np.real(x) + 0.5 * np.imag(x) + 0.3).sum()
    return total + (args[0] * args[2]).real.sum()


def steepness(*args):
    da, du = sg.grad(loss, (0, 2))(*args)
    return np.sin(da).real.sum() + np.sin(du).real.sum()
