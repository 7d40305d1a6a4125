"""Numbers of unusual kinds: instances of subclasses of int and float, and a uint64 that may be an int."""

import enum
import math

import numpy as np
import pytest
import scipy.ndimage

import ssagraph as sg
from python.comparing import agree, assert_same


class Field(enum.IntEnum):
    DENSITY = 0
    PRESSURE = 1
    HEAT = 2


class Mask(enum.IntFlag):
    LOW = 1
    HIGH = 4


class Weight(float, enum.Enum):
    HALF = 0.5


class Count(int):
    pass


class Metres(float):
    pass


class Doubling(float):
    def __rmul__(self, other):
        return 2.0 * other


def chosen(x, n):
    field = Field.HEAT if x[0, 0] > 0 else Field.PRESSURE
    return x[:, field] * field, np.roll(x, field), n


def stored(x, n):
    y = np.zeros(4, np.int8)
    y[n] = n
    x *= n
    return y


def counted(x, n):
    total = 0.0
    for k in range(n):
        total += x[k, n] ** n
    return total if n else -1.0


USES_OF_INTS = [
    lambda x, n: (x[n], x[:n, n], x[[n, 0]], x[x[:, 0] > 0, n], [5.0, 6.0, 7.0][n]),
    lambda x, n: (x * n, n * x, x[0, 0] ** n, n - x[0, 0], x > n, np.maximum(x, n), np.where(x > 0, x, n)),
    lambda x, n: (float(x[0, 0]) * n, n / float(x[0, 0]), n + 1, 0.5 * n, -n, n == 1, n * n),
    lambda x, n: (x.sum(axis=n), np.zeros((n, 2)), np.full(2, n), np.arange(n), np.array([n, x[0, 0]])),
    lambda x, n: (x.astype(np.int8) + n, np.clip(x, 0, n), np.pad(x, n), np.round(x, n), x.reshape(n, -1)),
    lambda x, n: (float(n), int(n), math.sqrt(n), math.comb(3, n), np.float32(n), abs(n)),
    lambda x, n: scipy.ndimage.sobel(x, axis=n),
    chosen,
    stored,
    counted,
]
USES_OF_FLOATS = [
    lambda x, f: (x * f, f / x, x[0, 0] + f, x < f, np.exp(f), np.full(2, f), np.array([f, 1])),
    lambda x, f: (float(x[0, 0]) * f, 3 * f, f - 1, f < 1, float(f), math.cos(f), np.linspace(0, f, 3)),
]


def check(function, numbers):
    compiled = sg.to_static(function, backend="interpreter")
    for sign, number in zip((1, -1, 1, -1), numbers):
        ours, theirs = (sign * np.arange(1, 7, dtype=np.float32).reshape(2, 3) for _ in range(2))
        assert_same(compiled(ours, number), function(theirs, number))
        assert_same(ours, theirs)


@pytest.mark.parametrize("function", USES_OF_INTS)
def test_an_instance_of_a_subclass_of_int_is_a_number(function):
    check(function, [Field.PRESSURE, Mask.LOW, Count(1)])


@pytest.mark.parametrize("function", USES_OF_FLOATS)
def test_an_instance_of_a_subclass_of_float_is_a_number(function):
    check(function, [Weight.HALF, Metres(0.25), Metres(4.0), Doubling(3.0)])


EITHER = "w = np.uint64(2**64 - 9) + np.uint64(k); v = -1\nif x[0] > 0: v = w\n"


@pytest.mark.parametrize("backend", ["interpreter", "native"])
def test_an_int_or_a_uint64_keeps_its_value_and_type(backend):
    agree(EITHER + "y = np.zeros(1); y[0] = v\nreturn v, v < 0, v * x, v >> 1, float(v), y", backend)


@pytest.mark.parametrize(
    ("body", "raises"),
    [
        (EITHER + "y = np.zeros(1, np.uint64); y[0] = v; return y", True),
        (EITHER + "y = np.zeros(1, np.int64); y[0] = v; return y", True),
        ("v = -1\nif x[0] > 0: v = np.uint64(k)\nreturn x[v], x[:v]", False),
        ("v = 0\nfor w in x[x > 0].astype(np.uint64): v ^= ~w\nreturn v", False),
        ("v = 2**63 + 5\nfor w in np.abs(x).astype(np.uint64): v ^= w\nreturn np.array([v])", False),
        ("v = 0\nfor w in np.abs(x).astype(np.uint64): v += w\nreturn np.array([v])", False),
        (
            "y = np.zeros(4, 'u8')\nfor i in range(4): y[i] = ~np.uint64(k) if x[i] > 0 else 0\nreturn y",
            False,
        ),
    ],
)
def test_uses_of_an_int_or_a_uint64(body, raises):
    agree(body, raises=raises)
