"""The conformance cases that have a gradient also have a tangent and a Hessian-vector product."""

from pathlib import Path

import numpy as np
import pytest

import check
import ssagraph as sg
from case import CASES as LOADED

CASES = {
    f"{Path(case.fn.__code__.co_filename).stem}.{case.fn.__name__}": case
    for case in LOADED or check.load([Path(check.__file__).parent / "cases"])
    if case.wrt
}
# The back end gets the same programs either way, and native code takes far longer to compile.
RUNS = [(name, "interpreter") for name in CASES] + [(name, "native") for name in list(CASES)[::8]]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("name", "backend"), RUNS)
def test_jvp_and_hessian_vector_product(name, backend):
    case, random = CASES[name], np.random.default_rng(7)
    wrt, both = case.wrt, sg.value_and_grad(case.fn, case.wrt)

    def noise(x):
        real, imag = random.normal(size=(2, *np.shape(x)))
        return real + 1j * imag if np.iscomplexobj(x) else real

    def directions():
        args = check.fresh_args(case, 0)
        return tuple(check.tree_map(noise, args[k]) for k in wrt)

    along, across = directions(), directions()

    @sg.to_static(backend=backend)
    def differentiated(args, along):
        def of_moving(*moving):
            return both(*[moving[wrt.index(k)] if k in wrt else args[k] for k in range(len(args))])

        return sg.jvp(of_moving, [args[k] for k in wrt], along)

    def at(step):
        args = list(check.fresh_args(case, 0))
        for k, direction in zip(wrt, along):
            if step:
                args[k] = check.tree_map(
                    lambda x, d: type(x)(x + step * d) if np.isscalar(x) else x + step * d, args[k], direction
                )
        return differentiated(args, along)

    try:
        _, (tangent, product) = at(0)
    except sg.CompileError as error:
        if not case.may_refuse:
            raise
        pytest.skip(f"refused: {error.cause}")
    slope = sum(check.slope(case, 0, k, direction, check.STEP) for k, direction in zip(wrt, along))
    assert tangent == pytest.approx(slope, rel=2e-5, abs=1e-6)
    ahead, behind = (check.project(at(step)[0][1], across, 0) for step in (check.STEP, -check.STEP))
    curvature = (ahead - behind) / (2 * check.STEP)
    assert check.project(product, across, 0) == pytest.approx(
        curvature, rel=2e-5, abs=1e-6 * (1 + abs(ahead))
    )
