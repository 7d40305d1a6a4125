"""Compiles scalar arithmetic into loops over arrays, and compares what they give."""

import ctypes
import itertools
import platform

import numpy as np
from llvmlite import binding

from ssagraph.codegen import llvm_ir as ir
from ssagraph.codegen import scalar

POINTER, INDEX = ir.PointerType(), ir.IntType(64)
BOOL, HALF, SINGLE, DOUBLE = map(np.dtype, "?efd")
ON_X86 = platform.machine() in ("x86_64", "AMD64")
# Plain x86-64 has no FMA, F16C or rounding instructions.
CPUS = ["host", "x86-64"] if ON_X86 else ["host"]


def target_machine(cpu):
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features().flatten() if cpu == "host" else ""
    cpu = binding.get_host_cpu_name() if cpu == "host" else cpu
    return binding.Target.from_default_triple().create_target_machine(cpu=cpu, features=features, jit=True)


def optimise(module, machine):
    parsed = binding.parse_assembly(str(module))
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    parsed.verify()
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization, options.loop_unrolling, options.loop_interleaving = False, False, False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(parsed, passes)
    return parsed


def define_map(module, name, emit, dtypes, lanes=1):
    """Define `name(n, *inputs, output)`, which stores `emit(builder, operands)` for n >= 1 vectors.

    In memory, too, a complex vector has all its real parts first.
    """
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [INDEX] + [POINTER] * len(dtypes)), name)
    count, *arrays = function.args
    function.noalias = True
    entry, loop, done = (function.append_basic_block() for _ in range(3))
    ir.IRBuilder(entry).branch(loop)
    ir.IRBuilder(done).ret_void()
    builder = ir.IRBuilder(loop)
    index = builder.phi(INDEX)
    types = [scalar.llvm_type(dtype, lanes) for dtype in dtypes]
    *sources, target = [builder.gep(a, [index], source_etype=t) for a, t in zip(arrays, types)]
    result = emit(builder, [builder.load(source, typ=t, align=1) for source, t in zip(sources, types)])
    assert result.type == types[-1]
    builder.store(result, target, align=1)
    following = builder.add(index, INDEX(1))
    index.add_incoming(INDEX(0), entry)
    index.add_incoming(following, builder.block)
    builder.cbranch(builder.icmp_signed("<", following, count), loop, done)


def to_vectors(x, lanes):
    x = np.resize(x, (-(-len(x) // lanes), lanes))
    return np.stack([x.real, x.imag], axis=1) if x.dtype.kind == "c" else x


def from_vectors(vectors, dtype):
    return vectors.swapaxes(1, -1).ravel().view(dtype)


def run(jobs, cpu="host", lanes=1):
    """Map each job's emitter over its input arrays. A job is (emitter, inputs, output dtype)."""
    module, machine = ir.Module(), target_machine(cpu)
    for number, (emit, inputs, output) in enumerate(jobs):
        define_map(module, f"map{number}", emit, [x.dtype for x in inputs] + [output], lanes)
    engine = binding.create_mcjit_compiler(optimise(module, machine), machine)
    engine.finalize_object()
    results = []
    for number, (_, inputs, output) in enumerate(jobs):
        count = len(inputs[0])
        arrays = [to_vectors(x, lanes) for x in (*inputs, np.empty(count, output))]
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * len(arrays))
        prototype(engine.get_function_address(f"map{number}"))(len(arrays[0]), *(a.ctypes for a in arrays))
        results.append(from_vectors(arrays[-1], output)[:count])
    return results


def with_constant(name, x, number):
    """The job that applies an operation to x and a constant."""

    def emit(builder, operands):
        second = scalar.constant(number, x.dtype, scalar.lanes_of(operands[0].type))
        return scalar.apply(builder, name, [*operands, second], [x.dtype] * 3)

    return emit, [x], x.dtype


def applying(name, inputs, output):
    dtypes = [x.dtype for x in inputs] + [output]
    return lambda builder, operands: scalar.apply(builder, name, operands, dtypes), inputs, output


def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        # The last of these rounds wrongly to float32 by way of float64.
        values = [0, 1, 2, 3, 7, 100, info.bits - 1, info.bits, info.max - 1, info.max, 2**60 + 2**36 + 1]
        values += [-value for value in values] + [info.min, info.max // 2 + 1]
        return np.array([value for value in values if info.min <= value <= info.max], dtype)
    if dtype.kind == "c":
        parts = [0.0, -0.0, 1, -2.5, 0.375, np.inf, -np.inf, np.nan]
        return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    info = np.finfo(dtype)
    values = [0, info.smallest_subnormal, info.tiny, 0.1, 0.5, 1, 1.5, 2, 2.5, 7, 300, 7e4, 3e9, 1e19]
    values = np.array([*values, info.max, np.inf, np.nan], dtype)
    return np.concatenate([values, -values])


def combinations(dtypes):
    return [grid.ravel() for grid in np.meshgrid(*map(edge_values, dtypes))]


def assert_same(actual, expected, inputs, ulps=0, signed_zeros=True):
    assert actual.dtype == expected.dtype
    if expected.dtype.kind == "c":
        assert_same(actual.real, expected.real, inputs, ulps, signed_zeros)
        assert_same(actual.imag, expected.imag, inputs, ulps, signed_zeros)
        return
    if expected.dtype.kind == "f":
        same = (actual == expected) | (abs(actual - expected) <= ulps * abs(np.spacing(expected)))
        same &= (np.signbit(actual) == np.signbit(expected)) | (not signed_zeros)
        same |= np.isnan(actual) & np.isnan(expected)
    else:
        same = actual.view(f"u{actual.itemsize}") == expected.view(f"u{actual.itemsize}")
    assert same.all(), f"{[x[~same] for x in inputs]!r} gave {actual[~same]!r}, not {expected[~same]!r}"
