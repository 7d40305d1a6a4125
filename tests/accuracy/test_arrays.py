"""The derivatives of array functions keep to their bounds. `python -m tests.accuracy` prints the errors."""

import random

import numpy as np
import pytest

from accuracy.cases import all_cases
from accuracy.measuring import Trial

# The rules are the same on both back ends, and native code is slow to compile.
NATIVE = random.Random(0).sample(all_cases(), 6)


def check(case, trials):
    for trial in trials:
        worst = max(trial.errors())
        assert worst.roundings <= case.bound, worst.where


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
def test_interpreter(case):
    programs = case.programs()
    trials = [Trial(case, *pair, np.float64, "interpreter") for pair in programs]
    # Compiling takes most of the time, so in float32 only the ops' own rules go to second order.
    check(case, [*trials, Trial(case, *programs[0], np.float32, "interpreter", order=2 if case.ops else 1)])
    missing = case.ops
    for trial in trials:
        missing = missing and missing - trial.ops()
    assert not missing


@pytest.mark.parametrize("case", NATIVE, ids=lambda case: case.name)
def test_native(case):
    check(case, [Trial(case, *case.programs()[0], np.float64, "native", order=1)])
