"""Files of format version 1 open in every release, and give what plain NumPy does.

If a test here fails, teach the loader to read the old form. Do not save the files again.
"""

import inspect
import math
from pathlib import Path

import numpy as np
import pytest

import check
import ssagraph as sg
from saving import originals
from ssagraph.api import saving
from ssagraph.api.saving.operations import SIGNATURES
from ssagraph.ir.references import lookup, name_of
from ssagraph.ir.vocabulary import EXCEPTIONS, FUNCTIONS, NUMBER_TYPES
from ssagraph.ops import OPS
from ssagraph.ops.routines import Routine

FILES = Path(__file__).parent / "version_1"
X = np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def load(name, backend="interpreter"):
    return sg.to_static(sg.load(FILES / f"{name}.ssa"), backend=backend)


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        *((name, "interpreter") for name in ("elementwise", "routines", "statements")),
        ("statements", "native"),
    ],
)
def test_functions(name, backend):
    ours, theirs = originals.arguments(), originals.arguments()
    got, want = load(name, backend)(*ours), getattr(originals, name)(*theirs)
    if name == "statements":
        got["range"] = originals.Extremes(**got["range"]._asdict())
    np.testing.assert_equal(check.sharing(got, ours), check.sharing(want, theirs))

    def compare(a, b):
        np.testing.assert_allclose(a, b, rtol=1e-10, atol=1e-12, strict=True)

    check.tree_map(compare, (want, theirs), (got, ours))


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_gradient(backend):
    v, a, i = originals.arguments()
    dv, da = np.cos(v), np.sin(a)
    ends = [originals.loss(v + h * dv, a + h * da, i) for h in (1e-6, -1e-6)]
    gv, ga = load("gradient", backend)(v, a, i)
    assert np.vdot(gv, dv) + np.vdot(ga, da) == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-6)


def test_a_custom_rule():
    v, custom = originals.arguments()[0], load("custom")
    assert custom(v) == originals.custom(v)
    np.testing.assert_allclose(sg.grad(custom)(v), 9 * v[::-1])


def test_layer():
    layer = load("layer")
    assert list(layer.state_dict()) == ["0.weight", "0.bias"]
    np.testing.assert_allclose(
        layer(X).numpy(), np.tanh(X @ np.arange(6.0).reshape(3, 2) / 8 + 0.5), rtol=1e-6
    )


def test_program():
    """It takes a step of SGD on `sum(x @ w)`, where `w` starts as ones."""
    program, executor = sg.load(FILES / "program.ssa"), sg.static.Executor(backend="interpreter")
    gradient, w = executor.run(program, {"x": X}, ["w@GRAD", "w"])
    np.testing.assert_allclose(gradient[:, 0], X.sum(0), atol=1e-7)
    np.testing.assert_allclose(w, 1 - 0.5 * gradient)


def test_the_files_use_every_op():
    programs = [program for path in FILES.iterdir() for program in saving.read(path).programs]
    used = {operation.kind.name for program in programs for operation in program.body.walk()}
    # A file keeps its constants as arrays, and only second derivatives shorten a tape.
    assert set(frozen("ops")) - used == {"constant", "truncate"}


def frozen(section):
    """What version 1 has for good, by name."""
    lines = (FILES.parent / "version_1.txt").read_text().split(f"[{section}]\n")[1].split("\n\n")[0]
    return {name: rest for name, *rest in map(str.split, lines.splitlines())}


def test_no_op_is_renamed_or_takes_other_arguments():
    for name, kinds in frozen("ops").items():
        assert SIGNATURES[name] == kinds
        args = [kind for kind in kinds if "=" not in kind]
        attrs = dict(kind.split("=") for kind in kinds if "=" in kind)
        required = {key: kind for key, kind in attrs.items() if not kind.endswith("?")}
        for given in (attrs, required):
            inspect.signature(OPS[name].infer).bind(*args, **given)
            if isinstance(OPS[name], Routine):
                inspect.signature(OPS[name].compute).bind_partial(**given)


def test_no_name_leaves_the_vocabulary():
    assert frozen("names").keys() <= {*FUNCTIONS, *NUMBER_TYPES, *EXCEPTIONS}


def test_each_listed_function_is_found_under_its_name():
    newer = {f"math.{name}" for name in ("fma", "sumprod") if not hasattr(math, name)}
    assert {name for name in FUNCTIONS if name_of(lookup(name)) != name} == newer
