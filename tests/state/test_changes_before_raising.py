"""What a function changed before it raised stays changed."""

import numpy as np
import pytest

import ssagraph as sg

attempts = 0


class Solver:
    def __init__(self):
        self.steps, self.history, self.best = 0, [], None

    def run(self, x):
        global attempts
        attempts += 1
        for value in x:
            self.steps += 1
            if value < 0:
                self.best = x * value
                raise ValueError(f"{value} is negative")
            self.history.append(value * 2)
        assert len(x) > 3, "too short"
        self.steps = -1


def outcome(solver, run, x):
    before = attempts
    try:
        run(np.array(x))
    except (ValueError, AssertionError) as error:
        return type(error), attempts - before, repr(vars(solver))
    return None, attempts - before, repr(vars(solver))


@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize("x", [[1.0, 2.0, -3.0, 4.0], [1.0, 2.0, 3.0, 4.0], [1.0]])
def test_attributes_lists_and_globals(backend, x):
    plain, traced = Solver(), Solver()
    compiled = sg.to_static(traced.run, backend=backend)
    for _ in range(2):
        assert outcome(traced, compiled, x) == outcome(plain, plain.run, x)
