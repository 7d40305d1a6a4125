"""The package and its rules are imported as they are needed."""

import pkgutil
import subprocess
import sys
from types import ModuleType

import ssagraph as sg

SCRIPT = """
import sys
import ssagraph as sg
assert [name for name in sys.modules if name.startswith("ssagraph.")] == []
assert not hasattr(sg, "__wrapped__") and not hasattr(sg, "absent")

import numpy as np
assert sg.grad(sg.to_static(lambda x: np.sin(x).sum(), backend="interpreter"))(np.zeros(1)) == 1
assert not {"llvmlite", "numpy.fft", "numpy.polynomial", "numpy.random", "scipy"} & sys.modules.keys()

def late(x):
    noise = np.random.default_rng(0).normal(size=4)
    return np.polynomial.polynomial.polyval(np.fft.fft(x).real * noise, [0, 2]).sum()

x = np.ones(4)
np.testing.assert_allclose(sg.grad(sg.to_static(late, backend="interpreter"))(x) @ x, late(x))
"""


def test_nothing_is_imported_before_it_is_needed(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    subprocess.run([sys.executable, script], check=True)


def test_no_submodule_hides_a_public_name():
    submodules = {module.name for module in pkgutil.iter_modules(sg.__path__)}
    assert {"to_static", "nn", "exp"} <= set(sg.__all__) <= set(dir(sg))
    for name in submodules.intersection(sg.__all__):
        assert isinstance(getattr(sg.public, name), ModuleType)


def test_the_namespaces_can_be_imported_by_path():
    import ssagraph.nn.functional as F
    from ssagraph.jit import to_static
    from ssagraph.nn import Linear
    from ssagraph.optimizer import SGD
    from ssagraph.static.nn import cond

    assert (F, to_static, Linear) == (sg.nn.functional, sg.to_static, sg.nn.Linear)
    assert (SGD, cond) == (sg.optimizer.SGD, sg.static.nn.cond)
