"""The scalar arithmetic of the native back end, compiled into loops and compared with NumPy."""

import ctypes
import itertools
import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from llvmlite import binding, ir

from ssagraph.runtime.native import scalar
from ssagraph.runtime.native.scalar import loops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

POINTER, INDEX = ir.PointerType(), ir.IntType(64)
DTYPES = [np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()]
BOOL, HALF, SINGLE, DOUBLE = map(np.dtype, "?efd")
UFUNCS = sorted(
    {u for u in vars(np).values() if isinstance(u, np.ufunc) and u.nout == 1 and not u.signature}
    - {np.isnat},
    key=lambda u: u.__name__,
)
ON_X86 = platform.machine() == "x86_64"
# Plain x86-64 has no FMA, F16C or rounding instructions.
CPUS = ["host", "x86-64"] if ON_X86 else ["host"]


def target_machine(cpu):
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features().flatten() if cpu == "host" else ""
    cpu = binding.get_host_cpu_name() if cpu == "host" else cpu
    return binding.Target.from_default_triple().create_target_machine(cpu=cpu, features=features, jit=True)


def optimise(module, machine, vectorise=False):
    parsed = binding.parse_assembly(str(module))
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    parsed.verify()
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization, options.loop_unrolling, options.loop_interleaving = vectorise, False, False
    passes = binding.create_pass_builder(machine, options)
    passes.getModulePassManager().run(parsed, passes)
    return parsed


def define_map(module, name, emit, dtypes):
    """Define `name(n, *inputs, output)`, which stores `emit(builder, elements)` for n >= 1 elements."""
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [INDEX] + [POINTER] * len(dtypes)), name)
    count, *arrays = function.args
    for array in arrays:
        array.add_attribute("noalias")
    entry, loop, done = (function.append_basic_block() for _ in range(3))
    ir.IRBuilder(entry).branch(loop)
    ir.IRBuilder(done).ret_void()
    builder = ir.IRBuilder(loop)
    index = builder.phi(INDEX)
    types = [scalar.llvm_type(dtype) for dtype in dtypes]
    *sources, target = [builder.gep(a, [index], source_etype=t) for a, t in zip(arrays, types)]
    result = emit(builder, [builder.load(source, typ=t) for source, t in zip(sources, types)])
    assert result.type == types[-1] and len(function.blocks) == 3
    builder.store(result, target)
    following = builder.add(index, INDEX(1))
    index.add_incoming(INDEX(0), entry)
    index.add_incoming(following, loop)
    builder.cbranch(builder.icmp_signed("<", following, count), loop, done)


def run(jobs, cpu="host", vectorise=False):
    """Map each job's emitter over its input arrays. A job is (emitter, inputs, output dtype)."""
    module, machine = ir.Module(), target_machine(cpu)
    for number, (emit, inputs, output) in enumerate(jobs):
        define_map(module, f"map{number}", emit, [x.dtype for x in inputs] + [output])
    engine = binding.create_mcjit_compiler(optimise(module, machine, vectorise), machine)
    engine.finalize_object()
    results = []
    for number, (_, inputs, output) in enumerate(jobs):
        arrays = [*map(np.ascontiguousarray, inputs), np.empty(len(inputs[0]), output)]
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * len(arrays))
        prototype(engine.get_function_address(f"map{number}"))(len(arrays[0]), *(a.ctypes for a in arrays))
        results.append(arrays[-1])
    return results


def applying(name, inputs, output):
    dtypes = [x.dtype for x in inputs] + [output]
    return lambda builder, operands: scalar.apply(builder, name, operands, dtypes), inputs, output


def casting(x, target):
    return lambda builder, operands: scalar.cast(builder, operands[0], x.dtype, target), [x], target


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


def numeric_loops(ufunc):
    signatures = [tuple(map(np.dtype, codes.replace("->", ""))) for codes in ufunc.types]
    return [dtypes for dtypes in dict.fromkeys(signatures) if all(dtype in DTYPES for dtype in dtypes)]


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


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda u: u.__name__)
def test_every_loop_of_every_ufunc(ufunc, cpu):
    name, jobs = ufunc.__name__, []
    for *dtypes, output in numeric_loops(ufunc):
        inputs = combinations(dtypes)
        if name == "power" and output.kind == "i":
            inputs = [x[inputs[1] >= 0] for x in inputs]
        if name == "reciprocal" and output.kind in "iu" and not ON_X86:
            inputs = [x[x != 0] for x in inputs]
        jobs.append(applying(name, inputs, output))
    for (_, inputs, output), actual in zip(jobs, run(jobs, cpu, vectorise=cpu == "host")):
        exact = scalar.is_inline(name, [x.dtype for x in inputs]) and name not in ("exp", "log", "tanh")
        # On other CPUs, NumPy's compiler fuses the products of a complex division.
        exact &= not (name == "divide" and output.kind == "c" and not ON_X86)
        signed_zeros = name not in ("maximum", "minimum", "fmax", "fmin")
        assert_same(actual, ufunc(*inputs), inputs, 0 if exact else 4, signed_zeros)


def test_is_inline_tells_whether_apply_calls_out():
    for ufunc in UFUNCS:
        for dtypes in numeric_loops(ufunc):
            module = ir.Module()
            emit, _, _ = applying(ufunc.__name__, [np.empty(0, dtype) for dtype in dtypes[:-1]], dtypes[-1])
            define_map(module, "map", emit, dtypes)
            calls_out = any(f.is_declaration and not f.name.startswith("llvm.") for f in module.functions)
            assert scalar.is_inline(ufunc.__name__, dtypes) != calls_out, (ufunc, dtypes)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_names_that_are_not_ufuncs(dtype):
    cases = [("where", combinations([BOOL, dtype, dtype]), np.where)]
    if dtype.kind in "fc":
        cases.append(("scale", combinations([dtype, dtype]), lambda x, y: np.where(x == 0, 0, x * y)))
    if dtype.kind == "c":
        z = edge_values(dtype)
        cases += [("real", [z], np.real), ("imag", [z], np.imag), ("complex", [z.real, z.imag], lambda *_: z)]
    for name, inputs, reference in cases:
        expected = reference(*inputs)
        assert_same(*run([applying(name, inputs, expected.dtype)]), expected, inputs)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_division_does_not_overflow_early(dtype):
    x, y = np.array([[3 + 4j, 1 - 2j], [1 + 2j, 4 - 1j]], dtype) * (np.finfo(dtype).max / 64)
    assert_same(*run([applying("divide", [x, y], x.dtype)]), x / y, [x, y], ulps=2)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts(source):
    jobs = []
    for target in DTYPES:
        x = edge_values(source)
        # Out of range, NumPy's own answer depends on the CPU, and for uint32 on the array's length.
        if source.kind in "fc" and target.kind in "iu" and (target == np.uint32 or not ON_X86):
            x = x[(x.real >= np.iinfo(target).min) & (x.real < np.iinfo(target).max)]
        jobs.append(casting(x, target))
    for (_, [x], target), actual in zip(jobs, run(jobs)):
        assert_same(actual, x.astype(target), [x])


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("wide", [SINGLE, DOUBLE], ids=str)
def test_every_float16_and_every_tie_between_two(wide, cpu):
    halves = np.arange(2**16, dtype=np.uint16).view(HALF)
    exact = halves.astype(wide)
    ties = np.append((exact[:-1] + exact[1:]) / 2, wide.type(65520))
    x = np.concatenate([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    widened, narrowed = run([casting(halves, wide), casting(x, HALF)], cpu, vectorise=True)
    assert_same(widened, exact, [halves])
    assert_same(narrowed, x.astype(HALF), [x])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_constants(dtype):
    values = edge_values(dtype)
    jobs = [(lambda *_, x=x: scalar.constant(x.item(), dtype), [values[:1]], dtype) for x in values]
    assert_same(np.concatenate(run(jobs)), values, [values])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
@pytest.mark.parametrize("exponent", [0, 1, 2, 13, 127])
def test_constant_exponents(exponent, dtype):
    def power(builder, operands):
        return scalar.apply(builder, "power", [*operands, scalar.constant(exponent, x.dtype)], [x.dtype] * 3)

    x = edge_values(np.dtype(dtype))
    assert_same(*run([(power, [x], x.dtype)]), x**exponent, [x])


def test_a_constant_exponent_leaves_no_loop_in_the_way():
    def cube(builder, operands):
        return scalar.apply(builder, "power", [*operands, scalar.constant(3, dtype)], [dtype] * 3)

    dtype, module = np.dtype("int32"), ir.Module()
    define_map(module, "map", cube, [dtype] * 2)
    assert re.search(r"mul <\d+ x i32>", str(optimise(module, target_machine("host"), vectorise=True)))


def ulp_error(name, dtype, cpu, count=100_000):
    """The worst error on random bit patterns, and on intervals that cover each function's reductions."""
    random, info = np.random.default_rng(0), np.finfo(dtype)
    intervals = [(-1, 1), (0.5, 2), (-21, 21), (np.log(info.smallest_subnormal) - 2, np.log(info.max) + 2)]
    samples = [random.uniform(low, high, count).astype(dtype) for low, high in intervals]
    x = np.concatenate([*samples, np.frombuffer(random.bytes(count * dtype.itemsize), dtype)])
    x = np.concatenate([x, edge_values(dtype)])
    [actual] = run([applying(name, [x], dtype)], cpu, vectorise=True)
    precise = getattr(np, name)(x.astype(np.longdouble))
    rounded = precise.astype(dtype)
    finite = np.isfinite(rounded)
    assert_same(actual[~finite], rounded[~finite], [x[~finite]])
    return np.max(abs(actual - precise)[finite] / abs(np.spacing(rounded[finite])))


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
@pytest.mark.parametrize(("name", "bound"), [("exp", 1.5), ("log", 1.5), ("tanh", 3)])
def test_accuracy(name, bound, dtype, cpu):
    if np.finfo(np.longdouble).nmant <= np.finfo(dtype).nmant:
        pytest.skip("long double is no more precise here")
    assert ulp_error(name, dtype, cpu) <= bound


@pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)
@pytest.mark.parametrize("name", ["exp", "log", "tanh"])
def test_elementary_functions_vectorise(name, dtype):
    module = ir.Module()
    define_map(module, "map", applying(name, [np.empty(0, dtype)], dtype)[0], [dtype] * 2)
    assert "llvm.fmuladd.v" in str(optimise(module, target_machine("host"), vectorise=True))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_matmul_runs_without_the_gil(dtype):
    values = np.random.default_rng(0).integers(0, 5, (2, 6, 8)).astype(dtype)
    a, b, out = values[0, :, ::2], values[1, :5, :4].T, np.empty((6, 5), dtype)

    def emit(builder, operands):
        pointers = [INDEX(x.ctypes.data).inttoptr(POINTER) for x in (a, b, out)]
        steps = [INDEX(step) for step in (0, 0, 0, *a.strides, *b.strides, *out.strides)]
        scalar.call_loop(builder, "matmul", [dtype] * 3, pointers, [INDEX(n) for n in (1, 6, 4, 5)], steps)
        return operands[0]

    run([(emit, [np.zeros(1)], DOUBLE)])  # ctypes releases the GIL.
    np.testing.assert_array_equal(out, a @ b)


LOAD_AND_RUN = """
import ctypes, sys
import numpy as np
from llvmlite import binding
from ssagraph.runtime.native import scalar

binding.initialize_native_target()
binding.initialize_native_asmprinter()
scalar.register_symbols()
machine = binding.Target.from_default_triple().create_target_machine(jit=True)
engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
engine.add_object_file(sys.argv[1])
engine.finalize_object()
x, out = np.array([1 + 2j]), np.empty(1, complex)
prototype = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)
prototype(engine.get_function_address("map"))(1, x.ctypes, out.ctypes)
assert out == np.sin(x)
"""


def test_object_code_runs_in_another_process(tmp_path):
    dtype, module, machine = np.dtype(complex), ir.Module(), target_machine("host")
    define_map(module, "map", applying("sin", [np.empty(0, dtype)], dtype)[0], [dtype] * 2)
    (tmp_path / "map.o").write_bytes(machine.emit_object(optimise(module, machine)))
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", LOAD_AND_RUN, tmp_path / "map.o"], check=True, cwd=root)


def test_the_ufunc_struct_follows_the_installed_header():
    header = re.sub(r"/\*.*?\*/", "", Path(np.get_include(), "numpy/ufuncobject.h").read_text(), flags=re.S)
    declared = re.findall(r"(\w+)[,;]", header.split("PyObject_HEAD")[1])
    ours = [name for name, _ in loops._UFuncObject._fields_[1:]]
    assert declared[: len(ours)] == ours


def test_both_spellings_of_int64_work():
    x = np.array([12, -18], np.longlong)
    jobs = [applying(name, [x, x[::-1]], x.dtype) for name in ("gcd", "add")]
    assert [result.tolist() for result in run(jobs)] == [[6, 6], [-6, -6]]


def test_refusals():
    with pytest.raises(TypeError, match="no type for dtype"):
        scalar.llvm_type(DOUBLE.newbyteorder())
    with pytest.raises(LookupError, match="no loop of gcd"):
        run([applying("gcd", [np.ones(1), np.ones(1)], DOUBLE)])
