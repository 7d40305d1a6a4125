import pytest

import ssagraph as sg

from .oracles import check
from .programs import draw_sample


@pytest.mark.parametrize("seed", range(12))
def test_program_agrees_with_numpy_and_finite_differences(seed):
    sample = draw_sample(seed)
    print(sample)
    try:
        check(sample, ["interpreter", "always_copy", "native"] if seed % 3 == 0 else ["native_plan"])
    except sg.CompileError as error:
        # Data may decide neither an array's dtype, nor which elements two arrays share.
        if "share" not in error.cause and "array on another" not in error.cause:
            raise
        pytest.skip(f"refused: {error.cause}")
