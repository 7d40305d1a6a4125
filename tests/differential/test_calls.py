"""A few seeded calls of every function. One that is added to the registry is checked from then on."""

import re

import pytest

from differential.arguments import choices
from differential.calls import draw_call
from differential.oracle import check
from differential.subjects import all_subjects

SUBJECTS = all_subjects()
# The ufuncs share one rule for each of these, and some have no call that NumPy takes.
METHODS = ["reduce", "accumulate", "reduceat", "outer", "at"]
FUNCTIONS = [name for name in SUBJECTS if not re.fullmatch(rf"np\.\w+\.({'|'.join(METHODS)})", name)]
LEAST, MOST = 6, 100


def verdict_on(name, seed, backend="interpreter"):
    call = draw_call(SUBJECTS[name], seed)
    verdict = check(call, backend)
    if verdict.is_fault:
        pytest.fail(f"{verdict.name} (seed {seed}): {call}\n{verdict.detail}", pytrace=False)
    return verdict.name


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function(name):
    for parameter in SUBJECTS[name].parameters:
        assert all(choices(name, parameter))
    verdicts = [verdict_on(name, seed) for seed in range(LEAST)]
    is_covered = "agreed" in verdicts or any(verdict_on(name, k) == "agreed" for k in range(LEAST, MOST))
    assert is_covered, "no call gave a result: add values for its parameters to arguments.py"


@pytest.mark.parametrize("method", METHODS)
def test_method_of_ufuncs(method):
    names = [name for name in SUBJECTS if name.endswith(f".{method}")]
    assert "agreed" in [verdict_on(name, seed) for name in names for seed in range(2)]


def test_native_code():
    assert "agreed" in [verdict_on(name, 0, "native") for name in FUNCTIONS[::12]]
