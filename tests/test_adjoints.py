"""The problems that are timed against adjoints in C, at a tiny size. Nothing is timed."""

import shutil

import numpy as np
import pytest

from benchmarks.adjoints.build import COMPILER, build_adjoint
from benchmarks.adjoints.problems import PROBLEMS

each_problem = pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)


def central_differences(function, arguments, position, step=1e-5):
    point = arguments[position]
    gradient = np.empty_like(point)
    for index in np.ndindex(point.shape):
        shift = np.zeros_like(point)
        shift[index] = step
        ahead, behind = (
            function(*arguments[:position], moved, *arguments[position + 1 :])
            for moved in (point + shift, point - shift)
        )
        gradient[index] = (ahead - behind) / (2 * step)
    return gradient


@each_problem
def test_spellings_agree(problem):
    arguments = problem.inputs("tiny")
    assert problem.loops(*arguments) == pytest.approx(problem.arrays(*arguments), rel=1e-12)
    np.testing.assert_equal(arguments, problem.inputs("tiny"))


@pytest.mark.skipif(not shutil.which(COMPILER[0]), reason="needs a C compiler")
@each_problem
def test_c_agrees_with_numpy_and_finite_differences(problem, tmp_path):
    arguments = problem.inputs("tiny")
    value, gradients = build_adjoint(problem, tmp_path)(*arguments)
    np.testing.assert_equal(arguments, problem.inputs("tiny"))
    assert value == pytest.approx(problem.arrays(*arguments), rel=1e-12)
    for position, gradient in zip(problem.wrt, gradients, strict=True):
        expected = central_differences(problem.arrays, arguments, position)
        np.testing.assert_allclose(gradient, expected, rtol=0, atol=1e-6 * np.abs(expected).max())
    # Loading the library must not have made the process flush subnormals to zero.
    assert (np.finfo(float).smallest_normal / 2).tobytes() != bytes(8)
