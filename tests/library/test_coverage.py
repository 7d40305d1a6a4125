"""The tables cover the registry, and the manual's page lists what the tables do."""

import re
from pathlib import Path

import numpy as np

from library.rows import all_rows
from ssagraph import library  # noqa: F401
from ssagraph.trace.rules import FUNCTIONS, METHODS, PROPERTIES

PAGE = Path(__file__).parents[2] / "docs" / "supported.md"
NAMES = {row.name for row in all_rows()}


def test_every_registered_function_has_a_row():
    modules = {"np": np, "np.linalg": np.linalg, "np.fft": np.fft}
    spellings = {}
    for prefix, module in modules.items():
        for name in module.__all__:
            if callable(function := getattr(module, name)) and function in FUNCTIONS:
                spellings.setdefault(function, set()).add(f"{prefix}.{name}")
    # C's `long long` is a second name for the 64-bit integers, which is all that a program knows them as.
    del spellings[np.longlong], spellings[np.ulonglong]
    # These need a file, and are tested with the other calls on constants.
    del spellings[np.load], spellings[np.loadtxt], spellings[np.genfromtxt]
    assert [names for names in spellings.values() if not names & NAMES] == []


def test_every_method_and_attribute_is_used():
    text = " ".join(text for row in all_rows() for text in row.texts)
    used = set(re.findall(r"(?<!np)\.(\w+)", text))
    assert {*METHODS, *PROPERTIES} - used == set()


def test_nearly_all_differentiable_functions_have_a_gradient():
    gradients = {row.name: row.gradient for row in all_rows() if row.gradient is not None}
    assert sum(gradients.values()) >= 0.95 * len(gradients)


def test_the_page_lists_every_row():
    listed = set(re.findall(r"^\| `([\w.]+)` \|", PAGE.read_text(encoding="utf-8"), re.MULTILINE))
    assert listed == NAMES, "run docs/generate_supported.py"
