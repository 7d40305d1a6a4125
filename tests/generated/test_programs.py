from dataclasses import replace

from hypothesis import Phase, given, note, reject, settings
from hypothesis import strategies as st

import ssagraph as sg

from .oracles import check
from .programs import draw_sample, draw_threaded_sample

# A smaller seed is no smaller program: `python -m tests.generated 1 --seed SEED` cuts a failure down.
samples = st.integers(0, 2**32).map(draw_sample)


@settings(max_examples=36, derandomize=True, database=None, deadline=None, phases=[Phase.generate])
@given(samples)
def test_program_agrees_with_numpy_and_finite_differences(sample):
    note(str(sample))
    try:
        check(sample)
    except sg.CompileError as error:
        # Data may decide neither an array's dtype, nor which elements two arrays share.
        if "share" not in error.cause and "array on another" not in error.cause:
            raise
        reject()


def test_workers_run_chunks_of_a_tiny_program():
    sample = replace(
        draw_threaded_sample(0), lines=("return s, u, np.sin(a) + b, r",), has_native_gradient=False
    )
    assert {"with chunks run by workers", "after LLVM's optimiser"} <= set(check(sample, ["native"]))
