"""Draws a call of a function: its options from the signature, and its inputs from edge values."""

import ast
import cmath
import linecache
import math
import operator
import re
import warnings
from random import Random
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.special

from . import inputs
from .arguments import choices

NAMESPACE = {"np": np, "scipy": scipy, "math": math, "cmath": cmath, "operator": operator}


class Call(NamedTuple):
    text: str
    # By name, an expression for each input.
    inputs: dict[str, str]
    # Whether the sizes of the arrays are known only at run time.
    has_open_sizes: bool = False
    # The input that is given as `out`, and whether it cannot hold the result.
    out: str | None = None
    is_lossy: bool = False
    # Whether the result is read in the order in which it lies in memory.
    shows_layout: bool = False

    def arguments(self):
        given = [eval(text, {**NAMESPACE, "laid_out": inputs.laid_out}) for text in self.inputs.values()]
        shapes = [x.shape if isinstance(x, np.ndarray) and self.has_open_sizes else () for x in given]
        return [*given, *(np.int64(size) for shape in shapes for size in shape)]

    def function(self):
        names, lines = list(self.inputs), []
        for name, x in zip(self.inputs, self.arguments() if self.has_open_sizes else []):
            if isinstance(x, np.ndarray) and x.ndim:
                names += (sizes := [f"{name}_{axis}" for axis in range(x.ndim)])
                lines.append(f"    {name} = {name}[{', '.join(f':{size}' for size in sizes)}]\n")
        returned = "y.ravel('K') if isinstance(y, np.ndarray) else y" if self.shows_layout else "y"
        lines = [
            f"def call({', '.join(names)}):\n",
            *lines,
            f"    y = {self.text}\n",
            f"    return {returned}\n",
        ]
        filename = f"<{''.join(lines)}>"
        linecache.cache[filename] = (0, None, lines, filename)
        namespace = {**NAMESPACE, "__name__": __name__}
        exec(compile("".join(lines), filename, "exec"), namespace)
        return namespace["call"]

    def __str__(self):
        given = "".join(f"; {name} = {text}" for name, text in self.inputs.items())
        return self.text + given + "; sizes open" * self.has_open_sizes + "; in K order" * self.shows_layout

    def repairs(self, dtype):
        """Calls that each lack one thing that may be wrong with this one: an option, or the dtypes."""
        call = ast.parse(self.text).body[0].value
        for keyword in call.keywords:
            kept = [other for other in call.keywords if other is not keyword]
            yield self._replace(text=ast.unparse(ast.Call(call.func, call.args, kept)))
        alike = {
            name: f"np.ones(np.shape({text}), {dtype})" for name, text in self.inputs.items() if name != "rng"
        }
        yield self._replace(inputs=self.inputs | alike)


class Draw:
    """The arguments of one call. Most share a dtype and a shape, so that they fit together."""

    def __init__(self, name, seed):
        self.random = random = Random(f"{name} {seed}")
        self.inputs = {}
        self._dtype, self._shape = np.dtype(random.choice(inputs.DTYPES)), random.choice(inputs.SHAPES)
        self._length = self._shape[-1] if self._shape else 3
        self._share = random.choice([0, 0, 0.3, 0.3, 1])
        self._has_masks = name.startswith("np.ma.")
        # LAPACK may never return from an infinity.
        self._infinities = not re.search(r"linalg|fit$|\.poly$|multivariate", name)

    def expand(self, text):
        return re.sub(r"\$(\w+)", lambda match: getattr(self, match[1])(), text)

    def given(self, x):
        """The name of a new input."""
        name = f"v{len(self.inputs)}"
        self.inputs[name] = inputs.source_of(x, self.random.choice(inputs.LAYOUTS))
        return name

    def _spelt(self, x):
        """An array as an input, or now and then as a list or a scalar, which may be a constant."""
        if self.random.random() < (0.85 if x.ndim else 0.3):
            return self.given(x)
        plain = x.tolist() if x.ndim or self.random.random() < 0.6 else x[()]
        return self.given(plain) if self.random.random() < 0.5 else f"({inputs.source_of(plain)})"

    def _filled(self, shape, is_free=True):
        is_other = is_free and self.inputs and self.random.random() < 0.4
        dtype = np.dtype(self.random.choice(inputs.DTYPES)) if is_other else self._dtype
        return inputs.filled(self.random, dtype, shape, self._share, self._infinities)

    def _integers(self, low, high, shape):
        numbers = [self.random.randint(low, high) for _ in range(math.prod(shape))]
        dtype = self.random.choice(["i8", "i8", "i4", "i1", *(["u1", "u8"] if low >= 0 else [])])
        return np.array(numbers, dtype).reshape(shape)

    def _fitting_shape(self):
        others = [self._shape[1:], (), self.random.choice(inputs.SHAPES)]
        return self.random.choice(others) if self.inputs and self.random.random() < 0.3 else self._shape

    def array(self):
        x = self._filled(self._fitting_shape())
        if self._has_masks and x.ndim and self.random.random() < 0.6:
            return f"np.ma.array({self.given(x)}, mask={self.given(self._integers(0, 1, x.shape) > 0)})"
        return self._spelt(x)

    def same(self):
        return self.given(self._filled(self._shape, is_free=False))

    def vector(self):
        return self._spelt(self._filled((self._length,)))

    def rising(self):
        return self._spelt(np.sort(self._filled((self._length,))))

    def square(self):
        x = self._filled((*self._shape[:-2], self._length, self._length))
        if not self._share and self.random.random() < 0.7:
            x = (x + x.mT.conj() + 40 * np.eye(self._length, dtype=np.int8)).astype(x.dtype)
        return self._spelt(x)

    def number(self):
        return self._spelt(self._filled(()))

    def positive(self):
        return self._spelt(np.array(self.random.randint(1, 4) / 4, self.random.choice(["f8", "f8", "f4"])))

    def weights(self):
        shape = self.random.choice([self._shape, (self._length,)])
        return self._spelt(self._integers(0, 4, shape) / self.random.choice([1, 4]))

    def mask(self):
        return self._spelt(self._integers(0, 1, self._fitting_shape()).astype(bool))

    def count(self):
        return self._spelt(self._integers(0, 3, ()))

    def counts(self):
        return self._spelt(self._integers(0, 3, (self._length,)))

    def indices(self):
        return self._spelt(self._integers(self.random.choice([0, -2]), 2, self.random.choice([(3,), (2, 3)])))

    def positions(self):
        return self.given(self._integers(-1, 1, self._shape))

    def axis(self):
        rank = max(len(self._shape), 1)
        return str(self.random.randrange(-rank, rank))

    def shape(self):
        return str(self.random.choice([self._shape, self._shape[::-1], (2, *self._shape)]))

    def dtype(self):
        return f"np.{np.dtype(self.random.choice(inputs.DTYPES))}"

    def generator(self):
        self.inputs["rng"] = "np.random.default_rng(0)"
        return "rng"

    def legacy_generator(self):
        self.inputs["rng"] = "np.random.RandomState(0)"
        return "rng"

    def out(self):
        """It is made last, to fit the result."""
        return "OUT"

    def fit_out(self, text):
        """The call with an array for `OUT`, of the result's shape and mostly of its dtype."""
        call = Call(text.replace("OUT", "None"), self.inputs)
        try:
            with warnings.catch_warnings(action="ignore"):
                result = np.asarray(call.function()(*call.arguments()))
        except Exception:
            result = self._filled(self._shape)
        is_kept = result.dtype.kind in "biufc" and self.random.random() < 0.6
        dtype = result.dtype if is_kept else self.random.choice(inputs.DTYPES)
        out = self.given(np.ones(result.shape, dtype))
        is_lossy = not np.can_cast(result.dtype, dtype, "same_kind")
        return Call(text.replace("OUT", out), self.inputs, out=out, is_lossy=is_lossy)


def draw_call(subject, seed):
    draw = Draw(subject.name, seed)
    random = draw.random
    # Without a seed, a generator's state would be anyone's guess.
    optional = [one for one in subject.parameters if one.default is not one.empty and one.name != "seed"]
    chosen = random.sample(optional, min(len(optional), random.choice([0, 1, 1, 1, 2, 2, 3])))
    # With two mistakes in a call, either exception would be right.
    odd = random.choice(subject.parameters) if subject.parameters and random.random() < 0.3 else None
    arguments, is_positional = [], True
    for parameter in subject.parameters:
        is_optional = parameter in optional
        if is_optional and parameter not in chosen and parameter is not odd:
            is_positional = False
            continue
        text = draw.expand(random.choice(choices(subject.name, parameter)[parameter is odd]))
        if parameter.kind is parameter.KEYWORD_ONLY or (
            is_optional and parameter.kind is parameter.POSITIONAL_OR_KEYWORD and random.random() < 0.6
        ):
            is_positional = False
        if text and (is_positional or parameter.kind is not parameter.VAR_POSITIONAL):
            arguments.append(text if is_positional else f"{parameter.name}={text}")
    owner = arguments.pop(0) if subject.callee.startswith(".") else ""
    text = f"{owner}{subject.callee}({', '.join(arguments)})"
    if "OUT" in text:
        return draw.fit_out(text)
    return Call(text, draw.inputs, has_open_sizes=random.random() < 0.15, shows_layout=random.random() < 0.15)
