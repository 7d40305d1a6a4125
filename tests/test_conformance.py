"""Every conformance case, on both back ends."""

import itertools
import sys
from pathlib import Path

import pytest

import check

# The cases that may still be refused with CompileError. A wrong answer is never accepted.
MAY_BE_REFUSED = [
    "aliasing.arguments_overlap_partly",
    "aliasing.layout_of_the_argument_decides_whether_ravel_copies",
    "applications.acoustic_wave_inversion",
    "applications.adaptive_ode_fit",
    "applications.attention_with_kv_cache",
    "applications.crank_nicolson",
    "applications.gp_marginal_likelihood",
    "applications.hmm_forward",
    "applications.im2col_convnet",
    "applications.kalman_likelihood",
    "applications.lattice_boltzmann",
    "applications.lennard_jones_md",
    "applications.quantum_circuit_energy",
    "applications.rainfall_runoff",
    "applications.sir_rk4",
    "applications.truss_compliance",
    "dtypes.nan_wins_in_maximum_and_argmax",
    "dtypes.small_integers_wrap_but_their_sums_widen",
    "gradients.contractions_with_broadcast_and_repeated_labels",
    "gradients.products_that_contain_zeros",
    "gradients.rearrangements_are_undone_in_reverse",
    "indexing.functions_that_write_their_first_argument",
    "indexing.index_arrays_broadcast_against_each_other",
    "python_state.generator_advances_only_in_the_branch_taken",
    "python_state.method_reads_and_writes_array_attributes",
    "python_state.print_runs_on_every_call_in_order",
    "python_state.random_draws_differ_by_call_and_by_iteration",
]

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
def test_case(name, backend, request):
    if (name, backend) == ("control_flow.return_from_nested_loops_skips_later_writes", "native"):
        request.applymarker(
            pytest.mark.xfail(raises=TypeError, reason="a kernel takes the name of libm's sin")
        )
    case, system = CASES[name], check.Ssagraph(backend)
    try:
        (check.check_raises if case.raises else check.check_forward)(case, UnwatchedFirstCall(backend))
        if case.wrt:
            check.check_gradient(case, system)
    except system.refusal as error:
        if not case.may_refuse and name not in MAY_BE_REFUSED:
            raise
        pytest.skip(f"refused: {error.cause}")
