"""Random programs on the vectors of a decomposition. Whether they are matrix functions or not, the pass that
looks for those may not change their derivative where the values are distinct."""

import random
import sys
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ssagraph as sg

RANDOM = np.random.default_rng(0)
M, W = RANDOM.normal(size=(2, 3, 3))

# Each takes a stack of matrices, another one, the values and the matrix that was decomposed.
STEPS = [
    lambda x, y, w, a: x * np.exp(w / 3)[..., None, :],
    lambda x, y, w, a: x / (2 + np.sin(w * a[..., 0, :1].real))[..., :, None],
    lambda x, y, w, a: x * np.cos(w[..., None] - 2 * w[..., None, :]),
    lambda x, y, w, a: x * w[..., ::-1][..., None, :],
    lambda x, y, w, a: x * np.cumsum(w, -1)[..., None, :],
    lambda x, y, w, a: x * np.exp(1j * w[..., None, :] * M[0, :, None]),
    lambda x, y, w, a: x * a[..., :1, :],
    lambda x, y, w, a: x * M,
    lambda x, y, w, a: np.where(w[..., None, :] > w.mean(), x, 0),
    lambda x, y, w, a: np.where(M[:, :1] > 0, x, y),
    lambda x, y, w, a: x @ (np.eye(3) * w[..., None, :]),
    lambda x, y, w, a: x @ np.diag(M[0]),
    lambda x, y, w, a: x.mT,
    lambda x, y, w, a: x.conj(),
    lambda x, y, w, a: x.conj().mT,
    lambda x, y, w, a: x[..., ::-1],
    lambda x, y, w, a: x[..., [2, 0, 1], :],
    lambda x, y, w, a: x[..., 1:] @ y[..., 1:].conj().mT,
    lambda x, y, w, a: x[..., [0, 0]] @ y[..., [0, 0]].conj().mT,
    lambda x, y, w, a: x[..., :1, :] * y,
    lambda x, y, w, a: a @ x,
    lambda x, y, w, a: x @ a,
    lambda x, y, w, a: x @ y,
    lambda x, y, w, a: x @ y.conj().mT,
    lambda x, y, w, a: x.conj().mT @ y,
    lambda x, y, w, a: x * y.conj(),
    lambda x, y, w, a: np.abs(x) ** 2,
    lambda x, y, w, a: x - 2 * y,
    lambda x, y, w, a: x + w[..., None, :],
    lambda x, y, w, a: x.real,
    lambda x, y, w, a: x.sum(-2, keepdims=True) * w[..., None, :] * np.ones((3, 1)),
    lambda x, y, w, a: x.sum(-1, keepdims=True) + a,
    lambda x, y, w, a: x.reshape(-1, 3).reshape(x.shape) * 2,
]


def program(seed):
    choose = random.Random(seed)
    uses_svd, is_complex, stack = choose.random() < 0.4, choose.random() < 0.4, choose.choice([(), (), (2,)])
    steps = [(choose.choice(STEPS), choose.randrange(2)) for _ in range(choose.randint(1, 5))]
    parts = np.random.default_rng(seed).normal(size=(2, *stack, 3, 3))

    def function(a):
        if uses_svd:
            u, w, vh = np.linalg.svd(a)
            sides = [u, vh.conj().mT]
        else:
            w, v = np.linalg.eigh(a)
            sides = [v, v]
        for step, side in steps:
            sides[side] = step(sides[side], sides[1 - side], w, a)
        return np.sum(W * (sides[0] @ sides[1].conj().mT)).real

    return function, parts[0] + 1j * parts[1] if is_complex else parts[0]


def check(seed):
    """Whether there was a derivative to compare."""
    function, a = program(seed)
    try:
        with mock.patch("ssagraph.transforms.autodiff.reverse.with_matrix_functions", lambda region: region):
            want = sg.grad(sg.to_static(function, backend="interpreter"))(a)
    except sg.CompileError as error:
        assert "phase" in str(error)
        return False
    got = sg.grad(sg.to_static(function, backend="interpreter"))(a)
    assert_allclose(got, want, atol=1e-9 * (1 + np.abs(want).max()), err_msg=f"seed {seed}")
    return True


@pytest.mark.parametrize("first", range(0, 40, 10))
def test_the_gradient_is_that_of_the_plain_rules(first):
    assert sum(map(check, range(first, first + 10)))


if __name__ == "__main__":
    print(sum(map(check, range(*map(int, sys.argv[1:])))), "programs agree")
