"""Draws a program, and arguments for it, from a seed."""

import functools
import random
import warnings
from dataclasses import dataclass, field, replace

import numpy as np

from . import prelude
from .grammar import CASTS, GRAMMAR, HEADER, NAMES, ROWS, STENCILS, SWEEPS
from .writing import INDENT, Writer, shorter

LAYOUTS = {
    "C": lambda x: x,
    "F": np.asfortranarray,
    "reversed": lambda x: x[::-1].copy()[::-1],
    "strided": lambda x: np.repeat(x, 2, axis=-1)[..., ::2],
}
# Ways to make some of the arguments a, b, u and v share memory.
SHARING = {
    "apart": lambda a, b, u, v: (a, b, u, v),
    "same": lambda a, b, u, v: (a, a, u, u),
    "turned": lambda a, b, u, v: (a, a.T, u, u[::-1]),
    "parts": lambda a, b, u, v: (a, b, a[1], a[:, 2]),
}
# Each with the length of its axes.
THEMES = [({}, 4), ({}, 4), ({}, 6), ({}, 20), (SWEEPS, 6), (SWEEPS, 6), (STENCILS, 20), (ROWS, 6), (ROWS, 7)]

# Most faults need few statements, and cost goes with length.
MOST_LINES = [*[5] * 16, *[8] * 12, *[14] * 3, 32]


@dataclass(frozen=True)
class Sample:
    seed: int
    # The length of every axis, for each draw of arguments.
    sizes: tuple[int, ...]
    # Of a, b, u and v.
    dtypes: tuple[str, ...]
    layouts: tuple[str, ...]
    sharing: str
    scalar_type: type
    # Whether the compiler treats its small arrays as it does large ones.
    is_miniature: bool
    # Whether its small kernels and loops are cut into chunks, some of which workers must run.
    is_threaded: bool
    # These cost as much as all the rest or more, so only a share of the programs have them.
    has_native_gradient: bool
    is_optimised: bool
    has_optimised_machine_code: bool
    has_second_derivative: bool
    lines: tuple[str, ...] = field(default=(), repr=False)

    @property
    def source(self):
        return HEADER + "".join(f"{INDENT}{line}\n" for line in self.lines)

    @property
    def is_double(self):
        """Whether finite differences are accurate enough to check a gradient."""
        return set(self.dtypes) <= {"float64", "complex128"} and "float32" not in self.source

    def arguments(self, draw, step=0.0):
        """Fresh arguments, moved by `step` along `direction(draw)`."""
        n = self.sizes[draw]
        point, direction, positions = _numbers(self.seed, draw, n, self.dtypes)
        *arrays, s = [x + step * d for x, d in zip(point, direction)]
        arrays = [
            LAYOUTS[layout]((x * 3 if "int" in dtype else x).astype(dtype))
            for x, dtype, layout in zip(arrays, self.dtypes, self.layouts)
        ]
        return (
            *SHARING[self.sharing](*arrays),
            self.scalar_type(s),
            self.seed % (n - 1),
            positions.copy(),
        )

    def direction(self, draw):
        return _numbers(self.seed, draw, self.sizes[draw], self.dtypes)[1]

    def smaller(self):
        return (replace(self, lines=lines + self.lines[-1:]) for lines in shorter(self.lines[:-1]))

    def emptied(self):
        return replace(self, lines=("return s, u, a, r",))

    def __str__(self):
        return f"# {self!r}\n{self.source}"


@functools.lru_cache(maxsize=3)
def _numbers(seed, draw, n, dtypes):
    """The float arguments, a direction to move them in, and positions along an axis."""
    rng = np.random.default_rng([seed, draw])

    def floats():
        parts = [rng.uniform(-1, 1, (2, *[n] * rank)) for rank in (2, 2, 1, 1)]
        arrays = [x + 1j * y if "complex" in dtype else x for (x, y), dtype in zip(parts, dtypes)]
        return [*arrays, rng.uniform(-1, 1)]

    return floats(), floats(), rng.integers(n, size=n)


def load(sample, filename="sample"):
    """The globals of the prelude, with the sample as their `program`."""
    exec(compile(sample.source, filename, "exec"), vars(prelude))
    return vars(prelude)


def draw_sample(seed, thorough=False, most_lines=MOST_LINES[-1]):
    rng = random.Random(seed)
    mixed = ["float64", "float32", "float32", "int64", "int16", "complex128", "complex64"]
    dtypes = rng.choice([["float64"]] * 6 + [["complex128"], ["float32"], mixed[:2], mixed])
    layouts = rng.choice([["C"], ["C"], list(LAYOUTS)])
    theme, size = rng.choice(THEMES)
    sample = Sample(
        seed,
        (size, size + 2, size + 4) if rng.random() < 1 / 10 else (size,) * 3,
        tuple(rng.choices(dtypes, k=4)),
        tuple(rng.choices(layouts, k=4)),
        rng.choice([*["apart"] * 12, *SHARING]),
        rng.choice([float, np.float64]),
        is_miniature=theme is ROWS or seed % 2 == 1,
        is_threaded=theme is ROWS or seed % 2 == 1,
        has_native_gradient=seed % 4 < 2 or thorough,
        is_optimised=(is_optimised := rng.random() < 1 / 16 or thorough),
        has_optimised_machine_code=is_optimised,
        has_second_derivative=rng.random() < 1 / 24,
    )
    writer = _Writer(rng, theme, with_casts=len(dtypes) > 1)
    lines, ending = (), (writer.expand("return {result}"),)
    most_lines = min(rng.choice(MOST_LINES), most_lines)
    for _ in range(most_lines):
        longer = lines + tuple(writer.statement(depth=0, counters=()))
        if len(longer) > most_lines:
            continue
        # A few programs keep a statement that raises.
        if _runs(replace(sample, lines=longer + ending)) or rng.random() < 0.1:
            lines = longer
    return replace(sample, lines=lines + ending)


def draw_threaded_sample(seed, thorough=False, most_lines=MOST_LINES[-1]):
    """The same program, to go through LLVM's optimiser and run on threads, with little else checked."""
    sample, rng = draw_sample(seed, most_lines=most_lines), random.Random(f"threaded {seed}")
    return replace(
        sample,
        is_threaded=True,
        is_optimised=True,
        has_optimised_machine_code=rng.random() < 1 / 8 or thorough,
        has_native_gradient=rng.random() < 1 / 64,
        has_second_derivative=False,
    )


class _Writer(Writer):
    def __init__(self, rng, theme, with_casts):
        # With a few productions each, programs repeat them, and repeats are what the passes act on.
        share = rng.choice([0.15, 0.3, 1])
        chosen = {
            name: [rule[0], *(p for p in rule[1:] + CASTS.get(name, []) * with_casts if rng.random() < share)]
            for name, rule in GRAMMAR.items()
        }
        chosen |= NAMES | {"statement": GRAMMAR["statement"]} | theme
        super().__init__(rng, chosen, depth=rng.choice([0.5, 1, 2]))
        self._loops = 0

    def productions(self, name, counters):
        return (counters or ("k", "j", "1")) if name == "counter" else super().productions(name, counters)

    def statement(self, depth, counters):
        if self._rng.random() > (0.55, 0.3, 0.2, 0)[depth]:
            return [self.expand("{statement}", counters)]
        return self._rng.choice([self._if, self._if, self._for, self._for, self._for, self._while])(
            depth + 1, counters
        )

    def _block(self, depth, counters, last=()):
        lines = [line for _ in range(self._rng.randint(1, 3)) for line in self.statement(depth, counters)]
        return [INDENT + line for line in (*lines, *last)]

    def _if(self, depth, counters):
        jumps = ["return {result}", *["break", "continue"] * 2 * bool(counters)]
        jump = [self.expand(self._rng.choice(jumps), counters)] if self._rng.random() < 0.3 else []
        lines = [self.expand("if {test}:", counters, 1), *self._block(depth, counters, jump)]
        return lines + self._else(depth, counters, chance=0.5)

    def _for(self, depth, counters):
        counter = f"i{len(counters)}"
        header = self.expand(f"for {counter} in {{range}}:", counters, 1)
        return [header, *self._block(depth, (*counters, counter)), *self._else(depth, counters, chance=0.05)]

    def _while(self, depth, counters):
        self._loops += 1
        turns = f"turns{self._loops}"
        header = self.expand(f"while {turns} < 3 and ({turns} < 1 or {{test}}):", counters, 1)
        return [f"{turns} = 0", header, f"{INDENT}{turns} += 1", *self._block(depth, (*counters, turns))]

    def _else(self, depth, counters, chance):
        return ["else:", *self._block(depth, counters)] if self._rng.random() < chance else []


def _runs(sample):
    """Whether NumPy runs it, and its numbers stay small enough to compare."""
    args = sample.arguments(0)
    try:
        with warnings.catch_warnings(action="error"):
            return all(np.all(np.abs(x) < 1e3) for x in (*load(sample)["program"](*args), *args))
    except Exception:
        return False
