"""What the modules in `tables/` are made of.

A table module has a list `CASES`. Programs are written as in `library/rows.py`, and the module may likewise
have `INPUTS`. The reference for a program is the program itself, run on arrays of mpmath's numbers. Where
NumPy or SciPy cannot compute with those, a dict `EXACT` gives a function that can, by its dotted name.
"""

import functools
import importlib
import re
import types
from pathlib import Path

from accuracy.points import EVERYWHERE
from library.rows import Program, installed_rows

# In roundings. `measuring.py` says of what.
BOUND = 16


class Case:
    """Programs that exercise one function: `name`, or else the first dotted name in the first program.

    A program is a text, or a pair of a text and that of its reference, with the same inputs. It must be
    smooth in its inputs, so a tie is written as a repeated item: `np.max(u[i])`.

    `at` are the points to try. `bound` is the largest error allowed. `ops` names the ops whose rules the
    case stands for, which its programs or their derivatives must use. `order` is 1 where the second
    derivatives are all zero, or refused. With `itemwise` a small item of a derivative has to be as accurate
    as a large one, even where the value is lost. The reference takes steps of `2**-bits`.
    """

    def __init__(
        self, *programs, name=None, at=EVERYWHERE, bound=BOUND, ops="", order=2, itemwise=False, bits=100
    ):
        self.texts = [(text, text) if isinstance(text, str) else text for text in programs]
        self.name = name or re.search(r"\b(np|scipy|math)(\.\w+)+", self.texts[0][0])[0]
        self.points = at
        self.bound = bound
        self.ops = set(ops.split())
        self.order = order
        self.itemwise = itemwise
        self.bits = bits
        self.table = None

    def programs(self):
        """Each program, with its reference."""
        return [
            (Program(text, self.table), _on_exact_numbers(Program(reference, self.table).function))
            for text, reference in self.texts
        ]


def each(names, *programs, **options):
    """A case for each of these names, which takes the place of `$` in the programs."""

    def filled(text, name):
        return text.replace("$", name) if isinstance(text, str) else tuple(filled(t, name) for t in text)

    return [Case(*[filled(text, name) for text in programs], **options) for name in names.split()]


def reused(names, programs=(0,), **options):
    """A case for each of these names that is installed, of these programs of its row in `tests/library`."""
    cases = []
    for name in names.split():
        for row in [row for row in installed_rows() if row.name in (name, f"np.{name}")][:1]:
            cases.append(Case(*[row.texts[k] for k in programs], name=row.name, **options))
            cases[-1].table = row.table
    return cases


class _Exact:
    """A module, with the functions of `EXACT` in place of its own."""

    def __init__(self, name, module):
        self._name = name
        self._module = module

    def __getattr__(self, attribute):
        name = f"{self._name}.{attribute}"
        found = _exact_functions().get(name) or getattr(self._module, attribute)
        return _Exact(name, found) if isinstance(found, types.ModuleType) else found


def _on_exact_numbers(function):
    names = function.__globals__
    modules = {name: _Exact(name, names[name]) for name in ("np", "scipy", "math") if name in names}
    return types.FunctionType(function.__code__, names | modules)


def _tables():
    paths = sorted(Path(__file__).parent.glob("tables/*.py"))
    return [importlib.import_module(f"accuracy.tables.{path.stem}") for path in paths]


@functools.cache
def _exact_functions():
    return {name: f for table in _tables() for name, f in getattr(table, "EXACT", {}).items()}


@functools.cache
def all_cases():
    for table in _tables():
        for case in table.CASES:
            case.table = case.table or table
    return [case for table in _tables() for case in table.CASES]
