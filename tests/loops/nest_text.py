"""Reads the loop IR back from its text, as far as the tests of transformations need that."""

import re
import textwrap

import numpy as np

from ssagraph.ir.nests import (
    BOOL,
    INT64,
    Buffer,
    Check,
    Index,
    LoopProgram,
    Order,
    Return,
    Storage,
    Store,
    Swap,
    Var,
)
from ssagraph.ir.nests.printer import format_nests
from ssagraph.ir.values import DTYPE_NAMES
from ssagraph.loops.building.builder import Builder, Scope
from ssagraph.loops.building.dead_code import remove_dead_code
from ssagraph.loops.machine import Machine

DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}
TESTS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")


def parse(text):
    """Array inputs are the caller's, and an int input is a size."""
    header, *lines = textwrap.dedent(text).strip().split("\n")
    name, inputs = re.fullmatch(r"def (\w+)\((.*)\):", header).groups()
    reader = _Reader()
    inputs = [reader.declare(*x, is_visible=True) for x in re.findall(r"(\w+): (\w+)(\[.*?\])?", inputs)]
    reader.block(lines)
    return LoopProgram(name, tuple(inputs), (), reader.builder.finish())


def assert_gives(transform, before, after=None, **machine):
    """That `transform(block, machine)` makes the second text of the first; without one, changes nothing."""
    program = parse(before)
    found = program._replace(body=remove_dead_code(transform(program.body, Machine(**machine))))
    assert format_nests(found) == (textwrap.dedent(after).strip() if after else format_nests(program))


class _Reader:
    def __init__(self):
        self.builder, self.names = Builder(), {}

    def declare(self, name, dtype, shape, is_visible=False):
        if shape:
            self.names[name] = Buffer(Storage(name, is_visible), DTYPES[dtype], self.listed(shape[1:-1]))
            return self.names[name]
        bounds = {"lower": (Index.of(0),), "upper": (Index.of(2**48),), "typical": 1000}
        var = Var(DTYPES[dtype], name, **(bounds if DTYPES[dtype] == INT64 else {}))
        self.names[name] = var.scalar
        return var

    def value(self, text):
        if "." in text:
            return np.float64(text)
        return eval(re.sub(r"\b\d+\b", r"_of(\g<0>)", text), {"_of": Index.of}, self.names)

    def listed(self, text):
        return tuple(self.value(x.strip()) for x in text.split(",") if x)

    def block(self, lines):
        groups = []
        for line in lines:
            if _depth(line) > _depth(lines[0]) or line.strip() == "else:":
                groups[-1].append(line)
            else:
                groups.append([line])
        for head, *rest in groups:
            self.statement(head.strip(), rest, " " * _depth(head) + "else:")

    def statement(self, line, inner, otherwise):
        builder = self.builder
        if found := re.fullmatch(r"for (\w+) < (.+?)(?: in (\d+) lanes)?:", line):
            with builder.loop(self.value(found[2]), found[1]) as self.names[found[1]]:
                self.block(inner)
            if found[3]:
                builder.scope.statements[-1].lanes, builder.scope.statements[-1].interleave = int(found[3]), 1
        elif found := re.fullmatch(r"if (\w+):", line):
            cut = inner.index(otherwise) if otherwise in inner else len(inner)
            arms = Scope(builder.scope), Scope(builder.scope)
            for arm, part in zip(arms, (inner[:cut], inner[cut + 1 :])):
                with builder.inside(arm):
                    self.block(part)
            builder.branch(self.names[found[1]], *arms)
        elif found := re.fullmatch(r"(\w+): (\w+)(\[.*\])", line):
            builder.allocate(self.declare(*found.groups()))
        elif found := re.fullmatch(r"(\w+) = (\w+)\[(.*)\]", line):
            self.names[found[1]] = builder.load(self.names[found[2]], self.listed(found[3]))
        elif found := re.fullmatch(r"(\w+) = (\w+)\((.*)\)", line):
            dtype = BOOL if found[2] in TESTS else None
            self.names[found[1]] = builder.compute(found[2], *self.listed(found[3]), dtype=dtype)
        elif found := re.fullmatch(r"(\w+)\[(.*)\] (\+|\w*)= (.+?)(?: (in order|pairwise))?", line):
            combine = "add" if found[3] == "+" else found[3] or None
            order = Order(found[5]) if found[5] else Order.ANY if combine else Order.KEPT
            builder.emit(
                Store(self.names[found[1]], self.listed(found[2]), self.value(found[4]), combine, order)
            )
        elif line.startswith("swap "):
            builder.emit(Swap(*self.listed(line.removeprefix("swap "))))
        elif line.startswith("check "):
            builder.emit(Check(self.value(line.removeprefix("check ")), (), None))
        else:
            assert line.startswith("return"), line
            builder.emit(Return(self.listed(line.removeprefix("return"))))


def _depth(line):
    return len(line) - len(line.lstrip())
