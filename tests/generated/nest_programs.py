"""Draws a program of loop nests, and arguments for it, from a seed.

Its numbers start as small integers, so most sums are exact in any order.
"""

import itertools
import math
import random
import re
import warnings
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

import ssagraph as sg

from . import nest_grammar as grammar
from .writing import INDENT, Writer, rules, shorter

# What a program may raise.
ERRORS = (IndexError, ValueError, ZeroDivisionError)
# Of the argument `a` and of the scalars, and of the other arrays.
DTYPES = [*["dd"] * 9, *["ff"] * 4, "df", *["ll"] * 2, "ii", *["DD"] * 2, "FF"]
# Whole vectors, and those with a short or a long tail.
SIZES = [*range(41), 3, 4, 5, 7, 8, 9, 15, 16, 17, 18, 19, 31, 32, 33, 34, 35]
MOST_LINES = [4, 5, 5, 6, 6, 7, 7, 8, 10, 16]
_STATEMENTS = [1, 1, 1, 1, 1, 2, 2, 2, 2, 4]
# These bound the time that Python takes, and the rounding errors.
_MOST_ITERATIONS, _LARGEST = 1700, 2.0**16
_MOST_ATTEMPTS = 12
_SHAPES = grammar.ARGUMENTS | grammar.POSITIONS | {"f": "f"}


@dataclass(frozen=True)
class Nest:
    seed: int
    dtypes: str
    # n and m, for each draw of arguments. If there are several, the program is compiled for open sizes.
    sizes: tuple[tuple[int, int], ...]
    lines: tuple[str, ...] = field(repr=False)
    # Whether the program knows that n and m are equal.
    is_square: bool = False
    # Whether the compiler knows which open sizes are equal.
    shares_sizes: bool = False
    is_gradient: bool = False
    # Whether LLVM optimises it, which costs half as much again.
    is_optimised: bool = False
    # What stands in place of a few elements of its arrays.
    specials: tuple[str, ...] = ()

    @property
    def is_open(self):
        return len(self.sizes) > 1

    @property
    def parameters(self):
        return ["a", *self._used(_SHAPES.keys() - {"a"}), "s", "k"]

    def _used(self, names):
        return sorted(set(re.findall(r"\w+", " ".join(self.lines))) & set(names))

    @property
    def source(self):
        """It defines `program`, and `compiled`, which is that or its gradient."""
        variables, parameters = self._used(grammar.LOCALS), ", ".join(self.parameters)
        results = variables
        if self.is_gradient:
            inputs = [name for name in self.parameters[:-1] if name not in grammar.POSITIONS]
            terms = [f"np.sum(abs({name} + 0.37) ** 2)" for name in self._used([*inputs, *variables])]
            results = [" + ".join(terms) or "s"]
            compiled = (
                f"sg.value_and_grad(program, {tuple(map(self.parameters.index, inputs))})({parameters})"
            )
        body = [
            "n = m = len(a)" if self.is_square else "n, m = a.shape",
            # A Python int would have been a constant.
            *["k = int(k)"] * len(self._used("k")),
            *(f"{name} = {grammar.LOCALS[name]}" for name in variables),
            *self.lines,
            f"return {', '.join(results)}",
        ]
        source = f"def program({parameters}):\n" + "".join(f"{INDENT}{line}\n" for line in body)
        if self.is_gradient:
            return f"{source}def compiled({parameters}):\n{INDENT}return {compiled}\n"
        return f"{source}compiled = program\n"

    def load(self, filename="nest"):
        exec(compile(self.source, filename, "exec"), module := {"np": np, "sg": sg})
        return module

    def arguments(self, draw, precise=False):
        """Fresh arguments. Precise ones have the widest floats."""
        n, m = self.sizes[draw]
        lengths = {"n": n, "m": m, "h": 3, "f": n * m}

        def argument(name):
            rng = np.random.default_rng([self.seed, draw, ord(name)])
            shape = [lengths[axis] for axis in _SHAPES.get(name, "")]
            if name == "k":
                return rng.integers(4)
            if name in grammar.POSITIONS:
                return (
                    rng.permutation(*shape)
                    if rng.random() < 0.3
                    else rng.integers(max(*shape, 1), size=shape)
                )
            dtype = np.dtype(self.dtypes[name not in "as"])
            real, imag = rng.integers(-4, 5, (2, *shape))
            x = (real + 1j * imag if dtype.kind == "c" else real).astype(dtype)
            if self.specials and x.size > 1:
                places = rng.integers(x.size, size=1 + rng.integers(math.isqrt(x.size)))
                x.flat[places] = rng.choice(self.specials, len(places)).astype(float)
            return x.astype(np.promote_types(dtype, np.longdouble)) if precise and dtype.kind != "i" else x

        return list(map(argument, self.parameters))

    @property
    def input_spec(self):
        if not self.is_open:
            return None
        arrays = zip(self.parameters[:-2], self.arguments(0))
        return [
            sg.InputSpec([3 if axis == "h" else None for axis in _SHAPES[name]], x.dtype)
            for name, x in arrays
        ]

    def smaller(self):
        yield from (replace(self, lines=lines) for lines in shorter(self.lines))
        for trait, plain in ("is_gradient", False), ("is_optimised", False), ("specials", ()):
            if getattr(self, trait):
                yield replace(self, **{trait: plain})

    def __str__(self):
        return f"# {self!r}\n{self.source}"


def draw_nest(seed, thorough=False, most_lines=MOST_LINES[-1]):
    rng = random.Random(seed)
    dtypes, is_square, is_open = rng.choice(DTYPES), rng.random() < 0.3, rng.random() < 0.3
    is_gradient, is_optimised = (
        rng.random() < 1 / 24 and dtypes[0] in "dfD",
        rng.random() < 1 / 8 or thorough,
    )
    may_fail, most_lines = rng.random() < 0.06, min(rng.choice(MOST_LINES), most_lines)
    shares_sizes = is_open and rng.random() < 0.8
    idiom = rng.choice([*grammar.IDIOMS, "product", "stencil", "ensemble"]) if rng.random() < 0.7 else None
    if idiom in ("product", "matmul", "recurrence", "matrices") and dtypes[0] in "li":
        dtypes = "dd"
    may_fail |= idiom == "failure"
    is_gradient |= idiom == "product" and rng.random() < 0.15
    for attempt in itertools.count():
        writer = _NestWriter(rng, np.dtype(dtypes[0]).kind, is_square, may_fail)
        lines = writer.idiom(idiom) if idiom and attempt < _MOST_ATTEMPTS else writer.program(most_lines)
        choices = [SIZES, range(4), SIZES] if is_open else [SIZES]
        sizes = tuple(_draw_sizes(rng, among, writer.nests, is_square) for among in choices)
        nest = Nest(seed, dtypes, sizes, lines, is_square, shares_sizes, is_gradient, is_optimised)
        # Sizes that are equal by chance would have it traced again.
        n, m = sizes[0]
        if shares_sizes and (min(n, m) < 2 or (n == m) != is_square):
            continue
        if _is_tame(nest, may_fail):
            break
    if dtypes[0] in "df" and not is_gradient and rng.random() < (0.8 if idiom == "extreme" else 0.2):
        # An infinite factor that is taken out of a sum can make a number of a NaN.
        return replace(nest, specials=("nan", "inf", "-inf")[: 1 if writer.has_product else 3])
    return nest


def _draw_sizes(rng, among, nests, is_square):
    sizes = {axis: rng.choice(among) for axis in "nm"}
    while True:
        if is_square:
            sizes["m"] = sizes["n"]
        if all(math.prod(max(sizes.get(axis, 3), 1) for axis in axes) <= _MOST_ITERATIONS for axes in nests):
            return sizes["n"], sizes["m"]
        axis = rng.choice("nm")
        sizes[axis] -= sizes[axis] // 3


def _is_tame(nest, may_fail):
    """Whether NumPy runs it, and its numbers stay small."""
    args = nest.arguments(0)
    try:
        with warnings.catch_warnings(action="error"):
            return all(np.all(np.abs(x) < _LARGEST) for x in leaves([nest.load()["program"](*args), args]))
    except ERRORS:
        return may_fail
    except (Warning, TypeError, OverflowError):
        return False


def leaves(tree):
    if isinstance(tree, list | tuple):
        return [leaf for item in tree for leaf in leaves(item)]
    return [] if tree is None else [tree]


class _Counter(NamedTuple):
    name: str
    # Or "t" for one that counts steps in time.
    axis: str
    # How far it stays from the start and from the end of its axis.
    margins: tuple[int, int] = (0, 0)


class _NestWriter(Writer):
    def __init__(self, rng, kind, is_square, may_fail):
        # With a few productions each, programs repeat them, and repeats are what the passes act on.
        share = rng.choice([0.3, 0.6, 1])
        chosen = {
            name: [rule[0], *(production for production in rule[1:] if rng.random() < share)]
            for name, rule in (grammar.GRAMMAR | grammar.NUMBERS[kind]).items()
        }
        super().__init__(rng, chosen | grammar.PARTS, depth=rng.choice([1, 1.5, 2]))
        self._is_square, self._may_fail = is_square, may_fail
        # Many programs must be plain enough to be vectorised and reordered.
        self._oddness, self._overlap = rng.choice([0, 0.1, 0.2, 0.5]), rng.choice([0, 0.1, 0.5])
        self._arrays, self._written = grammar.ARGUMENTS | grammar.SCRATCH, []
        # The axes of the loops around each statement.
        self.nests = set()
        # The part of the loops that go along their whole axis, over and above those that do so by chance.
        self._plainness = 0
        self.has_product = False

    def idiom(self, name):
        """One of the templates of an idiom, filled in."""
        self._oddness, self._plainness = self._oddness / 4, 0.5
        self.has_product = name in ("product", "matmul")
        lines, around = [], [()]
        for line in self.expand(self._rng.choice(grammar.IDIOMS[name]), depth=-1).split("; "):
            text = re.sub(r"~(\w+)", r"{\1}", line.lstrip(">"))
            depth = len(line) - len(line.lstrip(">"))
            counters = inside = around[depth]
            if text == "@":
                new = self._contraction(counters)
            elif text.startswith("@"):
                header, inside = self._header(counters, text[1], text[3:])
                new = [header]
            else:
                new = self._lines(text, counters)
            around[depth + 1 :] = [inside]
            lines += [INDENT * depth + x for x in new]
        return tuple(lines)

    def program(self, most_lines):
        """The kind of each statement is chosen first, or the limit would favour those of one line."""
        lines, kinds = [], {self._for: 7, self._whole: 2, self._time_loop: 1}
        kinds[self._contraction] = 1.5 * (most_lines > 3)
        kinds[self._sweep] = 2 * (most_lines > 4)
        for _ in range(self._rng.choice(_STATEMENTS)):
            room, nests = most_lines - len(lines), self.nests
            [write] = self._rng.choices(list(kinds), list(kinds.values()))
            while room > {self._contraction: 3, self._sweep: 4}.get(write, 1):
                self.nests = set(nests)
                if len(more := write(())) <= room:
                    lines += more
                    break
        return tuple(lines)

    def productions(self, name, counters):
        if name in ("element", "target"):
            return [self._element(counters, is_target=name == "target")]
        if name == "counter":
            return [counter.name for counter in counters] or ["k"]
        if name.startswith("i_"):
            return [counter.name for counter in self._along(name[-1], counters)] or ["k"]
        if name.startswith("at_"):
            return self._subscripts(name[-1], counters)
        return super().productions(name, counters)

    def _along(self, axis, counters):
        return [c for c in counters if c.axis == axis or (self._is_square and {c.axis, axis} == {"n", "m"})]

    def _choose(self, template, axis, counters, counter=None):
        """One of the alternatives in a template, with names for its capitals."""
        outer = self._rng.choice(counters).name if counters else "k"
        names = {"N": axis.replace("h", "3"), "O": outer, "I": counter and counter.name}
        names["P"] = {"n": "p", "m": "r"}.get(axis, "(2, 0, 0)")
        return re.sub("[INOP]", lambda match: names[match[0]], self._rng.choice(rules(text=template)["text"]))

    def _element(self, counters, is_target):
        rng = self._rng

        def weight(name):
            """The more of the loops an array follows, the likelier it is."""
            shape = self._arrays[name]
            followed = sum(min(shape.count(axis), len(self._along(axis, counters))) for axis in set(shape))
            return 3**followed * 0.02 ** (len(shape) - followed) * (0.3 if name in self._written[-1:] else 1)

        if self._written and not is_target and rng.random() < self._overlap:
            name = rng.choice(self._written[-2:])
        else:
            [name] = rng.choices(list(self._arrays), list(map(weight, self._arrays)))
        if is_target:
            self._written.append(name)
        subscripts = self._subscripts(self._arrays[name], counters)
        if name == "b" and rng.random() < 0.4:
            return "f[({}) * m + ({})]".format(*subscripts)
        return f"{name}[{', '.join(subscripts)}]"

    def _subscripts(self, shape, counters):
        """Each axis gets a counter of its own, if there are enough."""
        subscripts, taken = [], []
        for axis in shape:
            along = self._along(axis, counters)
            if along:
                taken.append(
                    self._rng.choice([counter for counter in along if counter not in taken] or along)
                )
                subscripts.append(self._subscript(taken[-1], axis, counters))
            else:
                subscripts.append(self._choose(grammar.FIXED_SUBSCRIPTS, axis, counters))
        return subscripts

    def _subscript(self, counter, axis, counters):
        if self._may_fail and self._rng.random() < 0.15:
            return self._choose(grammar.OUT_OF_RANGE, axis, counters, counter)
        if self._rng.random() < self._oddness:
            return self._choose(grammar.SUBSCRIPTS, axis, counters, counter)
        shift = self._rng.choice([0, *range(-counter.margins[0], counter.margins[1] + 1)])
        return f"{counter.name} {'-+'[shift > 0]} {abs(shift)}" if shift else counter.name

    def _pick(self, counters, weights):
        [write] = self._rng.choices(list(weights), list(weights.values()))
        return write(counters)

    def _statement(self, counters):
        depth = sum(counter.axis != "t" for counter in counters)
        nesting = (10, 1.2, 0.1, 0)[depth - 1]
        weights = {
            self._write: 5,
            self._accumulation: 1.5,
            self._if: 1.3,
            self._guard: 0.8,
            self._argmax: 0.1,
        }
        weights |= {self._for: nesting * 1.5, self._fold: nesting / 3, self._while: nesting / 8}
        return self._pick(counters, weights | {self._row: 1.5 * (depth == 1)})

    def _block(self, counters):
        count = self._rng.choice([1, 1, 1, 1, 2, 2, 3])
        return _indented([line for _ in range(count) for line in self._statement(counters)])

    def _lines(self, text, counters):
        self.nests.add("".join(counter.axis for counter in counters))
        return self.expand(text, counters).split("; ")

    def _write(self, counters):
        return self._lines("{write}", counters)

    def _accumulation(self, counters):
        return self._lines("{accumulate}", counters)

    def _whole(self, counters):
        return self._lines(self._rng.choice(["{whole_n}", "{whole_n}", "{whole_m}"]), counters)

    def _row(self, counters):
        return self._lines("{row_m}" if counters[-1].axis == "n" else "{row_n}", counters)

    def _header(self, counters, axis=None, span=None):
        """The first line of a `for` loop, and the counters inside it. A `span` is the text of its range."""
        rng, axes = self._rng, [counter.axis for counter in counters]
        weights = [0.3 ** axes.count("n"), 0.2 ** axes.count("m"), 0.04 * len(axes)]
        axis = axis or rng.choices("nmh", weights)[0]
        outer, ranges = self._along(axis, counters), grammar.RANGES
        if span or axis in "ht" or rng.random() < self._plainness:
            ranges = {(0, 0): span or (grammar.STEPS if axis == "t" else "N")}
        elif outer and rng.random() < 0.6:
            ranges = grammar.TRIANGLES
        elif counters and rng.random() < 0.1:
            outer, ranges = counters, grammar.RAGGED
        [margins] = rng.choices(list(ranges), [1 + text.count("|") for text in ranges.values()])
        counter = _Counter(f"i{len(counters)}", axis, margins)
        return f"for {counter.name} in range({self._choose(ranges[margins], axis, outer)}):", (
            *counters,
            counter,
        )

    def _for(self, counters):
        header, inside = self._header(counters)
        body = self._block(inside)
        if self._rng.random() < 0.1:
            jump = [self.expand("if {test}:", inside, 1), INDENT + self._rng.choice(["break", "continue"])]
            body = _indented(jump) + body if self._rng.random() < 0.6 else body + _indented(jump)
        return [header, *body]

    def _fold(self, counters):
        header, inside = self._header(counters)
        first = self._lines(self._rng.choice(["t = s", "t = s * 0", "t = {element}"]), counters)
        return [
            *first,
            header,
            *_indented(self._lines("{fold}", inside)),
            *self._lines("{target} {put} t", counters),
        ]

    def _contraction(self, counters):
        """Three loops around a sum of products, or the like. Each element follows two of them."""
        rng, headers, self.has_product = self._rng, [], True
        for axis in rng.sample("nnm", 3):
            header, counters = self._header(counters, axis)
            headers.append(header)
        i, j, k = rng.sample(counters, 3)
        target, left, right, other = map(self._entry, [(i, j), (i, k), (k, j), (i, j)])
        term = self._lines("{contraction}", counters)[0].replace("L", left).replace("R", right)
        term = term.replace("H", other)
        lines = [headers[2], f"{INDENT}{target} {rng.choice('++-')}= {term}"]
        if k is counters[2] and rng.random() < 0.5:
            lines = [f"t = {other}", headers[2], f"{INDENT}t += {term}", f"{target} = t"]
        return [headers[0], *_indented([headers[1], *_indented(lines)])]

    def _sweep(self, counters):
        """Two loops along each row, which may share a scratch array, recur, or use one element throughout."""
        header, outer = self._header(counters, "n")
        lines = self._lines("{before_sweep}", outer) * (self._rng.random() < 0.4)
        for _ in range(2):
            line, inside = self._header(outer, "m")
            step = [x.replace("J", inside[-1].name) for x in self._lines("{sweep}", inside)]
            lines += [line, *_indented(step)]
        return [header, *_indented(lines)]

    def _entry(self, counters):
        axes = sorted(counter.axis for counter in counters)
        name = self._rng.choice([name for name, shape in self._arrays.items() if sorted(shape) == axes])
        return f"{name}[{', '.join(self._subscripts(self._arrays[name], counters))}]"

    def _while(self, counters):
        turns = _Counter(f"turns{len(counters)}", self._rng.choice("nmh"))
        inside = (*counters, turns)
        header = self.expand(f"while {turns.name} < {turns.axis.replace('h', '3')} and {{test}}:", inside, 1)
        after = self._rng.choice([[], [f"j += {turns.name}"]])
        return [f"{turns.name} = 0", header, *self._block(inside), f"{INDENT}{turns.name} += 1", *after]

    def _time_loop(self, counters):
        inside = (_Counter("step", "t"),)
        body = [
            line
            for _ in range(self._rng.randint(1, 2))
            for line in self._pick(inside, {self._for: 3, self._whole: 2})
        ]
        swap = [self.expand("{swap}")] * (self._rng.random() < 0.7)
        return [
            f"for step in range({self._rng.choice(['2', '3', '4', 'k', 'k + 1'])}):",
            *_indented(body + swap),
        ]

    def _if(self, counters):
        return self._branches(self.expand("{test}", counters, 1), counters, counters)

    def _guard(self, counters):
        """A test that keeps a counter from the ends of its axis."""
        counter = self._rng.choice([counter for counter in counters if counter.axis != "t"])
        margins = self._rng.choice(list(grammar.GUARDS))
        test = self._choose(grammar.GUARDS[margins], counter.axis, counters, counter)
        guarded = counter._replace(margins=tuple(map(max, margins, counter.margins)))
        return self._branches(test, tuple(guarded if c is counter else c for c in counters), counters)

    def _branches(self, test, inside, otherwise):
        lines = [f"if {test}:", *self._block(inside)]
        return [*lines, "else:", *self._block(otherwise)] if self._rng.random() < 0.4 else lines

    def _argmax(self, counters):
        test, *body = self._lines("if {real1} > best:; best = {real1}; j = {counter}", counters)
        return [test, *_indented(body)]


def _indented(lines):
    return [INDENT + line for line in lines]
