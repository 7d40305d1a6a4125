"""The inline elementary functions against `long double`. As a script, this prints their worst errors."""

import math
from fractions import Fraction

import numpy as np
import pytest

import ssagraph as sg
from native.maps import (
    CPUS,
    DOUBLE,
    SINGLE,
    applying,
    assert_same,
    define_map,
    edge_values,
    optimise,
    run,
    target_machine,
    with_constant,
)
from ssagraph.codegen import llvm_ir as ir
from ssagraph.codegen import scalar
from ssagraph.codegen.scalar.elementary.tools import PI

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="long double is no more precise here"),
]
each_real = pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)

# In units in the last place. Under 1, a result that the format can hold is exact.
BOUNDS = {
    name: bound
    for bound, names in {
        0.99: "log2 log10 power cbrt",
        1.5: "exp log log1p hypot",
        2: "sin cos cosh exp2 expm1 arccos",
        3: "sinh tanh arcsin arctan arctan2 arcsinh arccosh arctanh",
        4: "tan",
    }.items()
    for name in names.split()
}


def samples(dtype, count, seed=0):
    """Every magnitude, and intervals that cover each function's reductions and limits."""
    random, info = np.random.default_rng(seed), np.finfo(dtype)
    least, most = np.log(info.smallest_subnormal), np.log(info.max)
    intervals = [(-1, 1), (0.5, 2), (-21, 21), (least - 2, most + 2), (1.5 * least, 1.5 * most)]
    groups = [random.uniform(low, high, count) for low, high in intervals]
    signs, sizes = random.choice([-1, 1], count), 2 ** random.uniform(-50, 50, count)
    groups += [signs * sizes, signs + sizes, random.integers(-40, 40, count) / 2]
    groups += [most + random.uniform(-1, 1, count), info.tiny * random.uniform(-9, 9, count)]
    bits = np.frombuffer(random.bytes(count * dtype.itemsize), dtype)
    return np.concatenate([*groups, bits * 1, edge_values(dtype)], dtype=dtype)


def operands(name, dtype, count, seed=0):
    x = samples(dtype, count, seed)
    if getattr(np, name).nin == 1:
        return [x]
    y = samples(dtype, count, seed + 1)
    return [np.concatenate([x, x]), np.concatenate([y, np.random.default_rng(seed).permutation(y)])]


def worst_error(actual, precise, inputs, least=0):
    """In units in the last place. Infinities, NaNs and the signs of zeros must be the same."""
    rounded = precise.astype(actual.dtype)
    special = ~np.isfinite(rounded) | (precise == 0)
    assert_same(actual[special], rounded[special], [x[special] for x in inputs])
    unit = np.spacing(np.clip(abs(rounded), least, np.finfo(actual.dtype).max * 0.75))
    return np.max((abs(actual - precise) / unit)[~special])


def ulp_error(name, inputs, cpu="host"):
    [actual] = run([applying(name, inputs, inputs[0].dtype)], cpu, lanes=4)
    return worst_error(actual, getattr(np, name)(*[x.astype(np.longdouble) for x in inputs]), inputs)


@pytest.mark.parametrize("cpu", CPUS)
@each_real
@pytest.mark.parametrize("name", BOUNDS)
def test_accuracy(name, dtype, cpu):
    assert ulp_error(name, operands(name, dtype, 3000), cpu) <= BOUNDS[name]


@each_real
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_nearest_to_multiples_of_a_right_angle(name, dtype):
    """Continued fractions give the hardest float of each binade, as far as the C library is not asked."""
    places, angles = np.finfo(dtype).nmant, [np.arange(20_000) * (np.pi / 2)]
    for exponent in range(39):
        rest, previous, numerator = PI / 2 * Fraction(2) ** (places - exponent), 0, 1
        while numerator < 2 ** (places + 1):
            angles.append(np.ldexp([numerator, 2.0 * numerator], exponent - places))
            previous, numerator = numerator, math.floor(rest) * numerator + previous
            rest = 1 / (rest % 1)
    assert ulp_error(name, [np.concatenate(angles, dtype=dtype)]) <= BOUNDS[name]


@pytest.mark.parametrize("cpu", CPUS)
@each_real
@pytest.mark.parametrize(("name", "bound"), [("erf", 4), ("erfc", 8)])
def test_error_functions(name, bound, dtype, cpu):
    x = samples(dtype, 3000)
    [actual] = run([applying(name, [x], dtype)], cpu, lanes=4)
    assert worst_error(actual, np.array(list(map(getattr(math, name), x)), np.longdouble), [x]) <= bound


@each_real
def test_powers_of_bases_near_one_up_to_overflow(dtype):
    random, most = np.random.default_rng(0), np.log(np.finfo(dtype).max)
    x = (1 + random.uniform(-1, 1, 50_000) * 2 ** random.uniform(-12, 0, 50_000)).astype(dtype)
    y = (random.uniform(-1.1, 1.1, len(x)) * most / np.log(x)).astype(dtype)
    assert ulp_error("power", [x, y]) <= BOUNDS["power"]


@each_real
@pytest.mark.parametrize("n", [-12, -3, -2, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 11.5, 12, 13, 0.3, 0])
def test_constant_exponents(n, dtype):
    x = samples(dtype, 2000)
    [actual] = run([with_constant("power", x, n)], lanes=4)
    precise = np.power(x.astype(np.longdouble), np.full(len(x), dtype.type(n), np.longdouble))
    assert worst_error(actual, precise, [x]) <= 1 + 1.5 * abs(n)


@each_real
@pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide"])
def test_remainders_are_exact(name, dtype):
    x, y = operands(name, dtype, 3000)
    multiples = y * np.rint(x)
    inputs = [np.concatenate([x, multiples, np.nextafter(multiples, 0)]), np.tile(y, 3)]
    assert_same(*run([applying(name, inputs, dtype)], lanes=4), getattr(np, name)(*inputs), inputs)


@each_real
@pytest.mark.parametrize("name", ["logaddexp", "logaddexp2"])
def test_sums_of_exponentials(name, dtype):
    x, y = inputs = operands(name, dtype, 3000)
    [actual], expected = run([applying(name, inputs, dtype)], lanes=4), getattr(np, name)(x, y)
    # The two terms can cancel, in NumPy too.
    tolerance = 4 * np.spacing(np.maximum(abs(expected), abs(np.maximum(x, y))))
    differs = ~(abs(actual - expected) <= tolerance)
    assert_same(actual[differs], expected[differs], [x[differs], y[differs]])


def complex_samples(dtype):
    x, y = operands("hypot", dtype, 2000)
    z = np.empty(len(x), np.result_type(dtype, 1j))
    z.real, z.imag = x, y
    return np.concatenate([z, np.exp(1j * x[:2000])])


@each_real
@pytest.mark.parametrize("name", ["exp", "log", "sqrt"])
def test_each_part_of_a_complex_result(name, dtype):
    z = complex_samples(dtype)
    [actual], precise = run([applying(name, [z], z.dtype)], lanes=4), getattr(np, name)(z.astype("G"))
    # On the unit circle, the real part of a logarithm is only what rounding left.
    assert worst_error(actual.real, precise.real, [z], np.finfo(dtype).eps * (name == "log")) <= 4
    assert worst_error(actual.imag, precise.imag, [z]) <= 4


@pytest.mark.parametrize("dtype", ["F", "D"])
def test_whole_complex_powers(dtype):
    z, n = (
        grid.ravel() for grid in np.meshgrid(edge_values(np.dtype(dtype)), np.arange(-17, 18).astype(dtype))
    )
    assert_same(*run([applying("power", [z, n], z.dtype)], lanes=4), np.power(z, n), [z, n], ulps=4)


def test_sine_and_cosine_share_their_work():
    alone, both = (optimised(names, DOUBLE).count("@llvm.fm") for names in (["sin"], ["sin", "cos"]))
    assert both == alone


def optimised(names, dtype):
    """A loop that sums these functions of the same operands."""
    module, dtypes = ir.Module(), [dtype] * getattr(np, names[0]).nargs

    def emit(builder, operands):
        total, *others = (scalar.apply(builder, name, operands, dtypes) for name in names)
        for term in others:
            total = builder.fadd(total, term)
        return total

    define_map(module, "map", emit, dtypes, lanes=4)
    return str(optimise(module, target_machine("host")))


if __name__ == "__main__":
    np.seterr(all="ignore")
    for name in sorted(BOUNDS):
        errors = [ulp_error(name, operands(name, dtype, 100_000)) for dtype in (SINGLE, DOUBLE)]
        print(f"| `{name}` | {errors[0]:.2f} | {errors[1]:.2f} |")


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_division_by_a_constant_gives_the_same_bits(dtype):
    def quotients(x):
        return x / 3, x / 5, x / 6, x / 7, x / 27, x / 1023

    bits = np.frombuffer(np.random.default_rng(0).bytes(1 << 19), dtype)
    tiny, info = np.arange(-3000, 3000, dtype=dtype), np.finfo(dtype)
    special = np.array([0, np.inf, info.max, info.tiny], dtype)
    x = np.concatenate([bits[~np.isnan(bits)], tiny * info.smallest_subnormal, special, -special])
    for got, want in zip(sg.to_static(quotients, backend="native")(x), quotients(x), strict=True):
        assert got.tobytes() == want.tobytes()
