"""The scalar arithmetic of the native back end, compiled into loops and compared with NumPy."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from native.maps import (
    BOOL,
    CPUS,
    DOUBLE,
    HALF,
    INDEX,
    ON_X86,
    POINTER,
    SINGLE,
    applying,
    assert_same,
    combinations,
    define_map,
    edge_values,
    optimise,
    run,
    target_machine,
    with_constant,
)
from ssagraph.codegen import llvm_ir as ir
from ssagraph.codegen import scalar
from ssagraph.codegen.scalar import casts, loops
from ssagraph.ops.elementwise import UFUNCS as UFUNC_OPS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DTYPES = [np.dtype(code) for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()]
UFUNCS = sorted(
    {u for u in vars(np).values() if isinstance(u, np.ufunc) and u.nout == 1 and not u.signature}
    - {np.isnat},
    key=lambda u: u.__name__,
)


def casting(x, target):
    return lambda builder, operands: scalar.cast(builder, operands[0], x.dtype, target), [x], target


def is_rounded(ufunc, dtype):
    """Whether two right ways to compute it may differ in the last places."""
    is_complex_size = dtype.kind == "c" and ufunc in (np.absolute, np.sqrt)
    return is_complex_size or (dtype.kind in "fc" and UFUNC_OPS[ufunc].is_costly)


def numeric_loops(ufunc):
    signatures = [tuple(map(np.dtype, codes.replace("->", ""))) for codes in ufunc.types]
    return [dtypes for dtypes in dict.fromkeys(signatures) if all(dtype in DTYPES for dtype in dtypes)]


@pytest.mark.parametrize(("cpu", "lanes"), [("host", 4), (CPUS[-1], 1)])
@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda u: u.__name__)
def test_every_loop_of_every_ufunc(ufunc, cpu, lanes):
    name, jobs = ufunc.__name__, []
    for *dtypes, output in numeric_loops(ufunc):
        inputs = combinations(dtypes)
        if name == "power" and output.kind == "i":
            inputs = [x[inputs[1] >= 0] for x in inputs]
        if name == "reciprocal" and output.kind in "iu" and not ON_X86:
            inputs = [x[x != 0] for x in inputs]
        jobs.append(applying(name, inputs, output))
    for (_, inputs, output), actual in zip(jobs, run(jobs, cpu, lanes)):
        exact = scalar.is_inline(name, [x.dtype for x in inputs]) and not is_rounded(ufunc, inputs[0].dtype)
        # On other CPUs, NumPy's compiler fuses the products of a complex division.
        exact &= not (name == "divide" and output.kind == "c" and not ON_X86)
        signed_zeros = name not in ("maximum", "minimum", "fmax", "fmin")
        assert_same(actual, ufunc(*inputs), inputs, 0 if exact else 8, signed_zeros)


def test_is_inline_tells_whether_apply_calls_out():
    for ufunc in UFUNCS:
        for dtypes in numeric_loops(ufunc):
            module = ir.Module()
            emit, _, _ = applying(ufunc.__name__, [np.empty(0, dtype) for dtype in dtypes[:-1]], dtypes[-1])
            define_map(module, "map", emit, dtypes)
            usual = [block for block in module.globals["map"].blocks if not block.name.startswith("rare")]
            calls_out = any('@"numpy.' in line for block in usual for line in block.instructions)
            assert scalar.is_inline(ufunc.__name__, dtypes) != calls_out, (ufunc, dtypes)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_names_that_are_not_ufuncs(dtype):
    cases = [("where", combinations([BOOL, dtype, dtype]), np.where)]
    if dtype.kind in "fc":
        cases.append(("scale", combinations([dtype, dtype]), lambda x, y: np.where(x == 0, 0, x * y)))
    if dtype.kind != "c":
        pairs = combinations([dtype, dtype])
        cases.append(("larger", pairs, lambda x, y: np.array(list(map(max, x, y)))))
        cases.append(("smaller", pairs, lambda x, y: np.array(list(map(min, x, y)))))
    else:
        z = edge_values(dtype)
        cases += [("real", [z], np.real), ("imag", [z], np.imag), ("complex", [z.real, z.imag], lambda *_: z)]
    for name, inputs, reference in cases:
        expected = reference(*inputs)
        for lanes in 1, 4:
            assert_same(*run([applying(name, inputs, expected.dtype)], lanes=lanes), expected, inputs)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_division_does_not_overflow_early(dtype):
    x, y = np.array([[3 + 4j, 1 - 2j], [1 + 2j, 4 - 1j]], dtype) * (np.finfo(dtype).max / 64)
    assert_same(*run([applying("divide", [x, y], x.dtype)]), x / y, [x, y], ulps=2)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("lanes", [1, 4])
@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts(source, lanes):
    jobs = [casting(edge_values(source), target) for target in DTYPES]
    for (_, [x], target), actual in zip(jobs, run(jobs, lanes=lanes)):
        # One by one, since out of range NumPy's vector loops may disagree with its scalar ones.
        assert_same(actual, np.concatenate([one.astype(target) for one in x[:, None]]), [x])


@pytest.mark.parametrize("source", [SINGLE, DOUBLE], ids=str)
def test_vectors_become_int64_without_avx512(source, monkeypatch):
    monkeypatch.setattr(casts, "is_x86", lambda: True)
    monkeypatch.setattr(casts, "has_feature", lambda name: False)
    random = np.random.default_rng(0)
    x = np.ldexp(random.uniform(-1, 1, 20_000), random.integers(-2, 66, 20_000))
    x = np.concatenate(
        [x, edge_values(source), np.arange(-4, 5) * 2.0**31, [2.0**63, -(2.0**63)]], dtype=source
    )
    expected = np.array([int(number) if abs(number) < 2**63 else -(2**63) for number in x.tolist()])
    assert_same(*run([casting(x, expected.dtype)], lanes=4), expected, [x])


@pytest.mark.parametrize("source", [SINGLE, DOUBLE], ids=str)
def test_casts_for_arm_saturate(source, monkeypatch):
    monkeypatch.setattr(casts, "is_x86", lambda: False)
    x = np.array([np.nan, np.inf, -np.inf, -1.5, 300, 3e9, -3e9], source)
    # What NumPy 2.4 gives on aarch64 Linux.
    expected = {
        "i1": [0, -1, 0, -1, 44, -1, 0],
        "u1": [0, 255, 0, 0, 44, 0, 0],
        "i4": [0, 2**31 - 1, -(2**31), -1, 300, 2**31 - 1, -(2**31)],
        "u4": [0, 2**32 - 1, 0, 0, 300, 3 * 10**9, 0],
        "i8": [0, 2**63 - 1, -(2**63), -1, 300, 3 * 10**9, -3 * 10**9],
        "u8": [0, 2**64 - 1, 0, 0, 300, 3 * 10**9, 0],
    }
    results = run([casting(x, np.dtype(target)) for target in expected], lanes=2)
    assert [result.tolist() for result in results] == list(expected.values())


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("wide", [SINGLE, DOUBLE], ids=str)
def test_every_float16_and_every_tie_between_two(wide, cpu):
    halves = np.arange(2**16, dtype=np.uint16).view(HALF)
    exact = halves.astype(wide)
    ties = np.append((exact[:-1] + exact[1:]) / 2, wide.type(65520))
    x = np.concatenate([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    widened, narrowed = run([casting(halves, wide), casting(x, HALF)], cpu, lanes=4)
    assert_same(widened, exact, [halves])
    assert_same(narrowed, x.astype(HALF), [x])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_constants(dtype):
    values = edge_values(dtype)
    jobs = [(lambda *_, x=x: scalar.constant(x.item(), dtype), [values[:1]], dtype) for x in values]
    assert_same(np.concatenate(run(jobs)), values, [values])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64"])
@pytest.mark.parametrize("lanes", [1, 4])
def test_constant_exponents(lanes, dtype):
    x, exponents = edge_values(np.dtype(dtype)), [0, 1, 2, 13, 127]
    results = run([with_constant("power", x, n) for n in exponents], lanes=lanes)
    for n, actual in zip(exponents, results):
        assert_same(actual, x**n, [x])


@pytest.mark.parametrize(
    ("name", "dtype", "number", "absent"),
    [
        ("power", "i4", 3, "call"),
        ("power", "f8", -1.5, 'call <8 x double> @"lanes'),
        ("remainder", "i8", 8, "div"),
    ],
)
def test_vectors_take_the_shortcuts_for_constants(name, dtype, number, absent):
    module, (emit, _, dtype) = ir.Module(), with_constant(name, np.empty(0, dtype), number)
    define_map(module, "map", emit, [dtype] * 2, lanes=8)
    assert absent not in str(module)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8"])
def test_integer_division_of_vectors(dtype, cpu):
    """Dividends of every magnitude, most of them next to a multiple of the divisor."""
    random = np.random.default_rng(0)
    y, quotients = random.integers(-(2**63), 2**63, (2, 50_000)) >> random.integers(8, 64, (2, 50_000))
    x, y = (y * quotients + random.integers(-1, 2, len(y))).astype(dtype), y.astype(dtype)
    names, divisors = ["floor_divide", "remainder", "fmod"], [0, 1, 7, 16, np.array(-1).astype(dtype)]
    jobs = [applying(name, [x, y], x.dtype) for name in names]
    jobs += [with_constant(name, x, divisor) for divisor in divisors for name in names]
    expected = [getattr(np, name)(x, divisor) for divisor in [y, *divisors] for name in names]
    for actual, wanted in zip(run(jobs, cpu, lanes=2), expected, strict=True):
        assert_same(actual, wanted, [x, y])


@pytest.mark.parametrize("lanes", [2, 16, 64])
def test_each_lane_gets_the_bits_of_a_single_element(lanes):
    cases = [("sin", "f"), ("power", "dd"), ("exp", "F"), ("tan", "D"), ("gcd", "bb"), ("power", "hh")]
    jobs = [applying(name, combinations(map(np.dtype, codes)), np.dtype(codes[0])) for name, codes in cases]
    for (_, inputs, _), actual, expected in zip(jobs, run(jobs, lanes=lanes), run(jobs)):
        assert_same(actual, expected, inputs)


def test_zeros_take_no_fallback():
    for ufunc in UFUNCS:
        for dtypes in numeric_loops(ufunc):
            if dtypes[0].char in "ldD" and scalar.is_inline(ufunc.__name__, dtypes):
                module, zeros = ir.Module(), [scalar.constant(0, dtype, 2) for dtype in dtypes[:-1]]
                emit, _, _ = applying(ufunc.__name__, [np.empty(0, d) for d in dtypes[:-1]], dtypes[-1])
                define_map(module, "map", lambda builder, _, e=emit, z=zeros: e(builder, z), dtypes, lanes=2)
                if "lanes." in str(module):
                    assert "@lanes." not in str(optimise(module, target_machine("host"))), (ufunc, dtypes)


@pytest.mark.parametrize("dtype", [BOOL, DOUBLE, np.dtype("F")], ids=str)
def test_splat(dtype):
    def first(builder, operands):
        return scalar.splat(builder, scalar.extract_lane(builder, operands[0], INDEX(0)), 2)

    x = edge_values(dtype)
    assert_same(*run([(first, [x], dtype)], lanes=2), x[::2].repeat(2), [x])
    assert scalar.splat(None, scalar.constant(1, dtype), 8).typed == scalar.constant(1, dtype, 8).typed


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_matmul_runs_without_the_gil(dtype):
    values = np.random.default_rng(0).integers(0, 5, (2, 6, 8)).astype(dtype)
    a, b, out = values[0, :, ::2], values[1, :5, :4].T, np.empty((6, 5), dtype)

    def emit(builder, operands):
        pointers = [builder.inttoptr(INDEX(x.ctypes.data), POINTER) for x in (a, b, out)]
        steps = [INDEX(step) for step in (0, 0, 0, *a.strides, *b.strides, *out.strides)]
        scalar.call_loop(builder, "matmul", [dtype] * 3, pointers, [INDEX(n) for n in (1, 6, 4, 5)], steps)
        return operands[0]

    run([(emit, [np.zeros(1)], DOUBLE)])  # ctypes releases the GIL.
    np.testing.assert_array_equal(out, a @ b)


LOAD_AND_RUN = """
import ctypes, sys
import numpy as np
from llvmlite import binding
from ssagraph.codegen import scalar

binding.initialize_native_target()
binding.initialize_native_asmprinter()
scalar.register_symbols("sin")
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
    # NumPy 2.5 has found a use for the spare int.
    assert [name.replace("_ufunc_flags", "reserved1") for name in declared[: len(ours)]] == ours


def test_both_spellings_of_int64_work():
    x = np.array([12, -18], np.longlong)
    jobs = [applying(name, [x, x[::-1]], x.dtype) for name in ("gcd", "add")]
    assert [result.tolist() for result in run(jobs)] == [[6, 6], [-6, -6]]


def test_refusals():
    with pytest.raises(TypeError, match="no type for dtype"):
        scalar.llvm_type(DOUBLE.newbyteorder())
    with pytest.raises(LookupError, match="no loop of gcd"):
        run([applying("gcd", [np.ones(1), np.ones(1)], DOUBLE)])
