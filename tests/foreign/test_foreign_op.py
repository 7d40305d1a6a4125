"""Calls of Python from a program, on both back ends."""

import gc
import signal
import weakref

import numpy as np
import pytest

from ssagraph import CompileError
from ssagraph.errors import Location
from ssagraph.ir import INT, Builder, Program, Type, Value, building, parse, verify
from ssagraph.ir.parser import ParseError
from ssagraph.ops import OPS
from ssagraph.ops import elementwise as ew
from ssagraph.ops.definition import Update
from ssagraph.ops.foreign import call_foreign
from ssagraph.runtime.backends import BACKENDS
from ssagraph.transforms.simplify import simplify

F64, I64 = np.dtype(float), np.dtype(int)
VECTOR = Type(F64, (4,))
X = np.array([3.0, 1.0, 3.0, 2.0])


def program(body):
    builder = Builder(lambda: Location("user.py", 7))
    region = builder.scope.region
    region.params.append(Value(VECTOR, "x"))
    with building(builder):
        region.results = body(*region.params)
    built = Program("f", simplify(region))
    verify(built)
    return built


@pytest.fixture(params=BACKENDS)
def run(request):
    return lambda body: BACKENDS[request.param](program(body), {})([X])


def unique(x):
    types = [Type(F64, ("n",)), Type(I64, ("n",))]
    values, counts = call_foreign(np.unique, [ew.negative(x)], types, kwargs={"return_counts": True})
    return [ew.multiply(values, counts), values.type.shape[0]]


def test_sizes_that_depend_on_data(run):
    weighted, size = run(unique)
    assert (weighted.tolist(), size) == ([-6, -2, -1], 3)


def test_text_names_the_function_and_parses_back():
    text = str(program(unique))
    assert "function=@numpy.unique" in text
    assert str(parse(text, OPS)) == text
    with pytest.raises(ParseError, match="not one of the numeric functions"):
        parse(text.replace("numpy.unique", "builtins.print"), OPS)


def test_scalars_keep_their_kinds(run):
    scalars = (True, 3, 2.5, 1j, np.float16(1.5), np.complex64(2j), np.uint64(2**63), np.True_)
    types = [Type(np.asarray(s).dtype, (), not isinstance(s, np.generic)) for s in scalars]

    def body(x):
        return call_foreign(lambda *given: given, call_foreign(lambda: scalars, [], types), types)

    assert [(type(r), r) for r in run(body)] == [(type(s), s) for s in scalars]


def test_effects_all_run_in_order_and_pure_calls_merge_or_go(run):
    log = []

    def pure(x):
        log.append("pure")
        return 1

    def body(x):
        call_foreign(pure, [ew.negative(x)], [INT])
        for item in ("a", "a", x):
            call_foreign(log.append, [item], [], effect=True)
        return call_foreign(pure, [x], [INT]) + call_foreign(pure, [x], [INT])

    assert run(body) == [1, 1]
    assert list(map(str, log)) == ["a", "a", str(X), "pure"]


@pytest.mark.parametrize("wrong", [X[:2], X.astype("f4"), 1.0, (X, X), None, np.ma.array(X)])
def test_results_are_checked(run, wrong):
    with pytest.raises(CompileError, match=r"(?s)compiled for \(f64\[4\]\).*user.py"):
        run(lambda x: call_foreign(lambda: wrong, [], [VECTOR]))


def test_arguments_are_read_only_and_results_are_new(run):
    with pytest.raises(ValueError, match="read-only"):
        run(lambda x: call_foreign(np.ndarray.sort, [x], [VECTOR]))
    (same,) = run(lambda x: call_foreign(np.asarray, [x], [VECTOR]))
    assert same.flags.writeable and not np.shares_memory(same, X)


@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt, SystemExit])
def test_an_exception_comes_out_as_itself(run, kind):
    class Error(kind):
        pass

    def fail(x):
        raise Error(x)

    with pytest.raises(Error) as caught:
        run(lambda x: call_foreign(fail, [ew.negative(x)], [VECTOR]))
    assert "user.py" in caught.value.__notes__[0]
    np.testing.assert_array_equal(caught.value.args[0], -X)
    argument = weakref.ref(caught.value.args[0])
    del caught
    gc.collect()
    assert argument() is None


def test_a_failed_run_may_be_collected_in_a_cycle_with_its_code(run):
    def fail():
        try:
            run(lambda x: call_foreign(np.ndarray.sort, [ew.negative(x)], [VECTOR]))
        except ValueError as error:
            error.cycle = error
            error.witness = X.copy()
            return weakref.ref(error.witness)

    witness = fail()
    gc.collect()
    assert witness() is None


def test_an_interrupt_stops_the_program(run, request):
    # A shell starts its background jobs with this signal ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    with pytest.raises(KeyboardInterrupt):
        run(lambda x: call_foreign(signal.raise_signal, [int(signal.SIGINT)], [], effect=True))


def test_an_update_with_no_lowering_runs_its_kernel(run):
    class AddReversed(Update):
        def infer(self, x, index, y):
            return x.type

        def run_in_place(self, x, index, y):
            x += y[::-1]
            return x

    add_reversed = AddReversed("add_reversed")
    del OPS["add_reversed"]
    (result,) = run(lambda x: [add_reversed(ew.negative(x), (), ew.add(x, x))])
    np.testing.assert_array_equal(result, 2 * X[::-1] - X)
