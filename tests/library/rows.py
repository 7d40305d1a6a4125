"""What the `table_*.py` files are made of.

A table module has a list `ROWS`, and may have a dict `INPUTS` of further inputs. A program is an expression,
perhaps after some statements, over the inputs and the globals of its module.
"""

import ast
import functools
import importlib
import linecache
import re
import textwrap
from pathlib import Path

import numpy as np

NUMPY = np.lib.NumpyVersion(np.__version__)
_random = np.random.default_rng(0)


def _normal(*shape):
    return _random.normal(size=shape)


INPUTS = {
    "s": np.float64(0.7),
    "v": _normal(6),
    "w": _normal(6),
    "u": _normal(3),
    "m": _normal(3, 4),
    "n": _normal(3, 4),
    "q": _normal(4, 4),
    "t": _normal(2, 3, 4),
    "p": _random.uniform(0.1, 0.9, (3, 4)),
    "z": _normal(3, 4) + 1j * _normal(3, 4),
    "f": np.asfortranarray(_normal(3, 4)),
    "single": _normal(3, 4).astype(np.float32),
    "rising": np.cumsum(_random.uniform(0.5, 1, 6)) - 2,
    "holes": np.where([[0, 1, 0, 0], [0, 0, 0, 0], [1, 0, 0, 1]], np.nan, _normal(3, 4)),
    "empty": np.zeros((0, 3)),
    "k": np.int64(2),
    "i": np.array([2, 0, 1, 2, 0, 2]),
    "j": _random.integers(1, 9, (3, 4)),
    "small": _random.integers(-100, 100, (3, 4)).astype(np.int8),
    "b": _normal(3, 4) > 0,
}


class Row:
    """Programs that exercise one function: `name`, or else the first dotted name in the first program.

    `raises` are programs for which NumPy raises. `gradient` is True where derivatives are checked,
    False where they exist but are refused, and None for a function that has nothing to differentiate.
    """

    def __init__(self, *programs, name=None, raises=(), gradient=True, tolerance=1e-9):
        self.name = name or re.search(r"\b(np|scipy)(\.\w+)+", programs[0])[0]
        self.texts = programs
        self.failing_texts = raises
        self.gradient = gradient
        self.tolerance = tolerance
        self.table = None

    @property
    def programs(self):
        return [Program(text, self.table) for text in self.texts]

    @property
    def failing_programs(self):
        return [Program(text, self.table) for text in self.failing_texts]


def each(names, *programs, raises=(), **options):
    """A row for each of these names, which takes the place of `$` in the programs."""
    return [
        Row(
            *[text.replace("$", name) for text in programs],
            raises=[text.replace("$", name) for text in raises],
            **options,
        )
        for name in names.split()
    ]


class Program:
    """A line of a table as a function of the inputs that it names."""

    def __init__(self, text, table):
        self.text = text
        known = INPUTS | getattr(table, "INPUTS", {})
        tree = ast.parse(text)
        names = sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & set(known))
        self._inputs = [known[name] for name in names]
        body = [*tree.body[:-1], ast.Return(tree.body[-1].value)]
        source = textwrap.indent("".join(f"{ast.unparse(statement)}\n" for statement in body), "    ")
        lines = [f"def program({', '.join(names)}):\n", *source.splitlines(keepends=True)]
        filename = f"<{table.__name__}: {text}>"
        linecache.cache[filename] = (0, None, lines, filename)
        namespace = {"np": np, **vars(table)}
        exec(compile("".join(lines), filename, "exec"), namespace)
        self.function = namespace["program"]

    def inputs(self):
        return [x.copy(order="K") for x in self._inputs]


@functools.cache
def all_rows():
    rows = []
    for path in sorted(Path(__file__).parent.glob("table_*.py")):
        table = importlib.import_module(f"library.{path.stem}")
        for row in table.ROWS:
            row.table = table
            rows.append(row)
    return rows


def installed_rows():
    """NumPy's functions come and go with its versions."""
    return [
        row for row in all_rows() if not row.name.startswith("np.") or hasattr(np, row.name.split(".")[1])
    ]
