"""A module is compiled in parts, each with the passes that it repays."""

import threading
from unittest import mock

import numpy as np
import pytest

import ssagraph as sg
from generated.economies import without_cache_keys
from loops.nest_text import parse
from ssagraph.codegen import llvm_ir as ir
from ssagraph.codegen.effort import worth_optimising
from ssagraph.codegen.instructions import INT64, ONE, counted_loop, define, export
from ssagraph.codegen.processor import host_machine
from ssagraph.loops.parallel.vectorising import vectorise
from ssagraph.runtime.native import compilation
from ssagraph.runtime.native.partition import partition


def with_functions(*sizes):
    module = ir.Module()
    for size in sizes:
        builder = export(module, "f", INT64, [INT64])
        (x,) = builder.function.args
        for _ in range(size):
            x = builder.mul(x, x)
        builder.ret(x)
    return module


def test_parts_are_about_even_and_keep_efforts_apart():
    module = with_functions(900, 500, 400, 10)
    assert [len(part.functions) for part in partition(module, 1)] == [4]
    assert sorted(len(part.functions) for part in partition(module, 2)) == [2, 2]
    module.exported[-1].effort = ir.Effort.FULL
    assert partition(module, 1)[-1] == (ir.Effort.FULL, module.exported[-1:])
    assert len(partition(with_functions(10, 10), 8)) == 1


def test_a_part_has_its_own_copy_of_an_internal_function_and_declares_the_others():
    module = with_functions(1)
    helper, caller = define(module, "helper", INT64, []), export(module, "caller", INT64, [])
    helper.ret(helper.call(module.function("f"), [ONE]))
    caller.ret(caller.call(helper.function, []))
    text = module.part([caller.function])
    assert 'define internal i64 @"helper"' in text and 'declare i64 @"f"' in text


def test_what_is_invariant_leaves_its_loops_unless_it_can_trap():
    builder = export(ir.Module(), "f", INT64, [INT64])
    (n,) = builder.function.args
    with counted_loop(builder, n) as i, counted_loop(builder, n) as j:
        values = builder.mul(n, n), builder.mul(i, n), builder.mul(j, i), builder.sdiv(n, n)
        assert builder.mul(n, n) is values[0]
    assert [x.depth for x in values] == [0, 1, 2, 2]


def test_an_equal_result_serves_only_where_it_is_sure_to_exist():
    builder = export(ir.Module(), "f", INT64, [INT64])
    (n,) = builder.function.args
    before = builder.mul(n, n)
    with builder.if_then(builder.icmp_signed("<", n, ONE)):
        assert builder.mul(n, n) is before
        inside = builder.add(n, n)
    assert builder.mul(n, n) is before and builder.add(n, n) is not inside


def test_every_loop_has_a_hint_so_that_none_inherits_one_that_llvm_would_warn_of():
    builder = export(ir.Module(), "f", INT64, [INT64])
    with counted_loop(builder, INT64(2), may_unroll=True), counted_loop(builder, *builder.function.args):
        pass
    assert str(builder.function).count("!llvm.loop") == 2


def test_only_a_scalar_loop_with_a_fair_share_of_the_work_gets_the_whole_optimiser():
    program = parse("""
def f(a: f64[9000], b: f64[9]):
    for i < 8:
        u = b[i]
        b[i + 1] = u
    for j < 8000:
        v = a[j]
        a[j + 1] = v
""")
    assert [loop.counter.name for loop in worth_optimising(program.body)] == ["j"]


@pytest.mark.parametrize(("length", "names"), [("i + 1", ["i"]), ("64", [])])
def test_a_nest_in_lanes_gets_the_whole_optimiser_if_its_rows_are_ragged(length, names):
    program = parse(f"""
def f(a: f64[64, 64], b: f64[64, 64]):
    for i < 64:
        for j < {length}:
            v = a[i, j]
            b[i, j] = v
""")
    body = vectorise(program.body, host_machine())
    assert [loop.counter.name for loop in worth_optimising(body)] == names


def smooth_and_accumulate(x):
    y = np.sin(x[1:] + x[:-1])
    for i in range(1, len(y)):
        y[i] += 0.5 * y[i - 1]
    return np.tanh(y / y.max())


def test_results_do_not_depend_on_the_threads_that_compile(monkeypatch):
    def result():
        with without_cache_keys():
            return sg.to_static(smooth_and_accumulate, backend="native")(x).tobytes()

    x = np.linspace(0, 1, 100)
    np.testing.assert_allclose(np.frombuffer(alone := result()), smooth_and_accumulate(x))
    monkeypatch.setattr(compilation, "thread_count", lambda: 4)
    assert result() == alone
    with mock.patch.object(threading.Thread, "start", side_effect=RuntimeError("can't start new thread")):
        assert result() == alone
    assert not any(isinstance(thread, compilation.Compilation) for thread in threading.enumerate())


def test_an_error_on_another_thread_reaches_the_caller():
    with mock.patch.object(compilation._Unit, "optimise", side_effect=MemoryError):
        started = compilation.Compilation([str(with_functions(1))], ir.Effort.LEAN, in_background=True)
        with pytest.raises(MemoryError):
            started.result()
