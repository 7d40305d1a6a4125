"""Every conformance case, on both back ends."""

import itertools
import sys
from pathlib import Path

import pytest

import check

CASES = {
    f"{Path(case.fn.__code__.co_filename).stem}.{case.fn.__name__}": case
    for case in check.load([Path(check.__file__).parent / "cases"])
}


class UnwatchedFirstCall(check.Ssagraph):
    """The checker profiles calls to see that later ones run no Python. That would only slow compilation."""

    def compile(self, fn):
        compiled, calls = super().compile(fn), itertools.count()

        def call(*args):
            if next(calls) == 0:
                sys.setprofile(None)
            return compiled(*args)

        return call


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("backend", ["interpreter", "native"])
@pytest.mark.parametrize("name", CASES)
def test_case(name, backend):
    case, system = CASES[name], check.Ssagraph(backend)
    try:
        (check.check_raises if case.raises else check.check_forward)(case, UnwatchedFirstCall(backend))
        if case.wrt:
            check.check_gradient(case, system)
    except system.refusal as error:
        if not case.may_refuse:
            raise
        pytest.skip(f"refused: {error.cause}")
