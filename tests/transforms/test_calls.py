"""Calls that stay calls: through simplification, derivatives, batching, both back ends and files."""

import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ssagraph as sg
from generated.oracles import check
from generated.outlining import keeping_calls, outlining_at_random
from generated.programs import draw_sample
from ssagraph.analysis.calls import expanded_size
from ssagraph.ir import Program, functions_in, parse, verify
from ssagraph.ops import OPS
from ssagraph.ops.calls import calls_in
from ssagraph.runtime.backends import BACKENDS
from ssagraph.transforms.simplify import simplify

X, W = np.linspace(0.1, 0.9, 5), np.linspace(1.0, 2.0, 5)
BOTH = pytest.mark.parametrize("backend", ["interpreter", "native"])


@pytest.fixture
def kept():
    with keeping_calls():
        yield


def simplified(text):
    program = Program("f", simplify(parse(text, OPS).body))
    verify(program)
    return program


def run(program):
    return BACKENDS["interpreter"](program, {})([0.3])


def names(program):
    return [operation.kind.name for operation in program.body.walk()]


def chain(steps, length=30):
    """A program whose steps call a function of this many operations."""
    sines = "".join(f"%x{k + 1} = sin(%x{k})\n" for k in range(length))
    function = f"function &g(%x: f64, %c: float) {{ %x0 = add(%x, %c) {sines} return %x{length} }}"
    return f"{function} program f(%y0: f64) {{ {' '.join(steps)} return %y{len(steps)} }}"


def call(k):
    return f"%y{k + 1} = call(%y{k}, {k / 7}, callee=&g)"


def test_a_small_program_is_inlined_whole():
    assert "call" not in names(simplified(chain([call(k) for k in range(7)])))


def test_a_large_program_keeps_its_calls_but_for_those_in_loops():
    loop = "%y7 = for(9, [%y6]) (%i: int, %z: f64) { %r = call(%z, 1.5, callee=&g) yield %r }"
    program = simplified(chain([*map(call, range(6)), loop], length=100))
    assert [operation.kind.name for operation in program.body.operations] == ["call"] * 6 + ["for"]
    assert len(list(calls_in(program.body))) == 6


def test_a_run_of_calls_becomes_a_loop():
    steps = [f"%t{k} = call(%y{k}, {k / 7}, callee=&g) %y{k + 1} = add(%t{k}, %y{k})" for k in range(40)]
    program = simplified(chain(steps))
    assert names(program).count("for") == 1 and len(names(program)) < 40
    assert run(program) == run(parse(chain(steps), OPS))


def test_a_result_that_is_used_later_ends_the_loop():
    text = chain([*map(call, range(24)), "%y25 = multiply(%y24, %y12)"])
    assert names(simplified(text)).count("for") == 2
    assert run(simplified(text)) == run(parse(text, OPS))


def test_dead_results_and_agreed_literals_leave_the_function(kept):
    program = simplified("""
        function &g(%x: f64, %c: float, %y: f64) { %a = add(%x, %c)  %b = exp(%y)  return %a, %b }
        program f(%x: f64, %y: f64) {
          %a, %b = call(%x, 2.0, %y, callee=&g)  %c, %d = call(%a, 2.0, %b, callee=&g)  return %c
        }""")
    assert str(program).startswith(
        "function &g(%x: f64) {\n  %a: f64 = add(%x, 2.0)\n  return %a\n}\nprogram"
    )


UPDATES = """
    function &put(%i: int, %x: f64[500], %y: f64[500]) {
      %v = slice(%y, [%i])  %z = set_slice(%x, [%i], %v)  return %v, %z
    }
    function &swap(%a: f64[500], %b: f64[500]) {
      %c, %d = for(3, [%a, %b]) (%t: int, %p: f64[500], %q: f64[500]) { %r = add(%p, 1.0)  yield %q, %r }
      return %c, %d
    }
    program f(%y: f64[500]) {
      %x0 = sin(%y)
      %v1, %x1 = call(1, %x0, %y, callee=&put)
      %v2, %x2 = call(2, %x1, %y, callee=&put)
      %v3, %x3 = call(3, %x2, %x2, callee=&put)
      %a, %b = call(%x3, %y, callee=&swap)
      return %a, %b, %v2
    }"""


@BOTH
def test_a_function_updates_the_buffers_of_its_caller(backend):
    executable, y = BACKENDS[backend](parse(UPDATES, OPS), {}), np.arange(500.0)
    x = np.sin(y)
    x[1:3] = y[1:3]
    for got, want in zip(executable([y]), [y + 1, x + 2, 2.0], strict=True):
        assert_allclose(got, want)
    assert y[0] == 0 and list(executable.plan.copies.values()).count("the same step needs it twice") == 1
    assert len(executable.plan.copies) <= 2


THREADED = """
    function &g(%x: f64[4000], %i: int, %bad: int) {
      %ok = not_equal(%i, %bad)
      check(%ok, %i, error=ValueError("row {}"))
      %a = sin(%x)  %top = max(%a, axes=[0])  %b = multiply(%a, %top)  %s = sum(%b, axes=[0])
      return %s
    }
    program f(%rows: f64[64,4000], %bad: int) {
      %zeros = broadcast(f64(0), [64])
      %sums = for(64, [%zeros]) (%i: int, %out: f64[64]) {
        %x = slice(%rows, [%i, 0:+4000])  %s = call(%x, %i, %bad, callee=&g)
        %next = set_slice(%out, [%i], %s)
        yield %next
      }
      return %sums
    }"""


def test_a_call_runs_and_fails_on_threads():
    executable, rows = (
        BACKENDS["native"](parse(THREADED, OPS), {}),
        np.linspace(0, 9, 256_000).reshape(64, -1),
    )
    assert_allclose(executable([rows, -1])[0], np.sin(rows).sum(axis=1) * np.sin(rows).max(axis=1))
    with pytest.raises(ValueError, match="row 61"):
        executable([rows, 61])


def test_the_small_arrays_of_many_calls_share_blocks():
    steps = [f"%y{k + 2} = call(%y{k + 1}, %y{k * 7 // 11}, callee=&g)" for k in range(150)]
    program = parse(
        f"""function &g(%a: f64[700], %b: f64[700]) {{ %c = sin(%a)  %d = add(%c, %b)  return %d }}
        program f(%y0: f64[700], %y1: f64[700]) {{ {" ".join(steps)} return %y151, %y100 }}""",
        OPS,
    )
    inputs = [np.linspace(0, 1, 700), np.linspace(1, 2, 700)]
    native, interpreter = (BACKENDS[name](program, {})(inputs) for name in ("native", "interpreter"))
    assert_allclose(native, interpreter, rtol=1e-7)


def layer(x, w, c):
    h = np.tanh(x * w + c)
    if h[0] > 0.5:
        h[1:] += h[:-1]
    for i in range(3):
        h[i] = h[i] * np.cos(h[i + 1])
    return x + np.sin(h / (1.0 + (h * h).sum())) * w


def block(x, w):
    return layer(layer(x, w, 0.1), w * x, -0.4)


def network(x, w):
    for _ in range(2):
        x = block(block(block(x, w), w), x) / 2
    return (block(w, x) * block(x, x) * block(x, -w)).sum()


def differences(function, x):
    return np.array([function(x + step) - function(x - step) for step in 1e-6 * np.eye(len(x))]) / 2e-6


def compiled_with_calls(function, *args, backend="interpreter"):
    compiled = sg.to_static(function, backend=backend)
    assert functions_in(compiled.program(*args).body)
    return compiled


@BOTH
def test_gradient(kept, backend):
    gradient = compiled_with_calls(sg.grad(network, argnums=(0, 1)), X, W, backend=backend)
    assert_allclose(gradient(X, W)[0], differences(lambda x: network(x, W), X), rtol=1e-6)
    assert_allclose(gradient(X, W)[1], differences(lambda w: network(X, w), W), rtol=1e-6)


def layers(x, w):
    return layer(layer(layer(layer(x, w, 0.1), w, 0.2), x, 0.3), w, 0.4).sum()


def test_second_derivatives_in_both_modes(kept):
    gradient = sg.to_static(sg.grad(layers), backend="interpreter")
    want = differences(lambda x: gradient(x, W), X) @ W
    forward = compiled_with_calls(lambda x: sg.jvp(lambda x: gradient(x, W), (x,), (W,))[1], X)
    reverse = compiled_with_calls(sg.grad(lambda x: gradient(x, W) @ W), X)
    assert_allclose([forward(X), reverse(X)], [want, want], rtol=1e-5)


def dense(x, w):
    h = np.tanh(x * w + 0.5)
    return np.sin(h) / (2.0 + np.cos(h).sum()) + np.exp(-h * h) * x - 0.25 * w * h


def test_whole_batches(kept):
    def model(x, w):
        return dense(dense(dense(dense(x, w), x), w), x)

    rows = np.stack([X, W, X * W])
    batched = compiled_with_calls(sg.vmap(model, in_axes=(0, None)), rows, W)
    assert "for" not in names(batched.program(rows, W))
    assert_allclose(batched(rows, W), [model(row, W) for row in rows])


def length(x, w):
    return np.linalg.norm(np.sin(x - X) * w)


def test_a_root_at_zero_is_followed_out_of_a_function(kept):
    smooth = sg.hessian(lambda x: ((np.sin(x - X) * W) ** 2).sum() * 3)
    kinked = sg.hessian(lambda x: length(x, W) ** 2 + length(x, W) ** 2 + length(x, W) ** 2)
    assert_allclose(*(sg.to_static(f, backend="interpreter")(X) for f in (kinked, smooth)))


def pick(x, i):
    return dense(x, x)[i]


@BOTH
def test_a_failure_names_the_line_in_the_callee(kept, backend):
    picked = compiled_with_calls(
        lambda x, at: pick(x, at[0]) + pick(-x, at[0]) + pick(x, at[1]), X, np.array([0, 1]), backend=backend
    )
    with pytest.raises(IndexError, match=r"(?s)index 7 .*dense\(x, x\)\[i\]"):
        picked(X, np.array([0, 7]))
    assert "stays a function" in picked.explain(X, np.array([0, 1]))


def test_the_derivative_of_a_tree_of_calls_is_as_small_as_its_source():
    def tree(depth):
        def node(x, w):
            return below(w, below(x, w))

        below = tree(depth - 1) if depth else dense
        return node

    root = tree(9)
    body = sg.grad(lambda x: root(x, W).sum()).program(X).body
    assert (
        sum(len(function.body.operations) for function in functions_in(body))
        < 1500
        < expanded_size(body) / 20
    )


def test_a_file_holds_functions(kept, tmp_path):
    sg.save(network, tmp_path / "network.ssa", [X, W])
    with zipfile.ZipFile(tmp_path / "network.ssa") as archive:
        assert json.loads(archive.read("manifest.json"))["version"] == 2
    gradient = compiled_with_calls(sg.grad(sg.load(tmp_path / "network.ssa")), X, W)
    assert_allclose(gradient(X, W), differences(lambda x: network(x, W), X), rtol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_random_program_with_random_functions(seed):
    with outlining_at_random(seed):
        check(draw_sample(seed), ["interpreter"])
