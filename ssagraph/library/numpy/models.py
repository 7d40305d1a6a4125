"""What the models of other kinds of array have in common.

Such an array is an `Instance` of its own class, whose attributes are its parts. So branches, loops and
derivatives take it apart as they do any object. A model gives it the methods of that class.
"""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.ir import Value
from ssagraph.trace.flow.traps import speculate
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.rules import Rule
from ssagraph.trace.values.operands import condition
from ssagraph.trace.values.text import text

from .operator_ufuncs import OPERATORS


class Model:
    # What messages call it, and how to do without it.
    description: str
    way_out: str

    def __init__(self, instance: Instance) -> None:
        self.instance = instance

    def attribute(self, name: str) -> object:
        stem = name[2:-2] if name.startswith("__") else ""
        if not hasattr(self.instance.kind, name) and not (
            stem and name in dir(self) and name not in dir(Model)
        ):
            return self.missing(name)
        if name == "__class__":
            return self.instance.kind
        if name == "__setattr__":
            member: object = self.assign
        elif stem in ("str", "repr"):
            member = partial(text, getattr(builtins, stem), self.instance)
        elif stem in OPERATORS or stem[1:] in OPERATORS:
            member = partial(self.operate, stem)
        elif hasattr(type(self), name) and not hasattr(Model, name):
            member = getattr(self, name)
            if isinstance(getattr(type(self), name), property):
                return member
        else:
            member = self.method(name)
        return Rule(name, member, takes_mixed=True)  # type: ignore[arg-type]

    def missing(self, name: str) -> object:
        raise AttributeError(f"'{self.instance.kind.__name__}' object has no attribute '{name}'")

    def method(self, name: str) -> Callable[..., object]:
        """One that the model does not define by name."""
        self.refuse(f"`.{name}`")

    def assign(self, name: str, value: object) -> None:
        self.refuse(f"assigning `.{name}`")

    def operate(self, stem: str, *others: object) -> object:
        """The special method `__stem__`, for an operator."""
        if stem in OPERATORS:
            return call(OPERATORS[stem], self.instance, *others)
        if stem[0] == "r":
            return call(OPERATORS[stem[1:]], *others, self.instance)
        return call(OPERATORS[stem[1:]], self.instance, *others, out=self.instance)

    def refuse(self, what: str) -> NoReturn:
        raise CompileError(f"{what} of {self.description} is not supported", self.way_out)


class Shaped(Model):
    """What follows from a shape."""

    @property
    def shape(self) -> tuple[Any, ...]:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> object:
        return math.prod(self.shape)

    def __len__(self) -> Any:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]


def is_assumed(test: object, refusal: CompileError, *, usually: bool) -> bool:
    """The outcome of a test that decides a type. A run that finds the other one is traced again."""
    holds = condition(test)
    if not isinstance(holds, Value):
        return bool(holds)
    return speculate(holds, refusal, usually=usually)


def new_instance(kind: type, parts: dict[Any, object]) -> Instance:
    instance: Instance = fresh(Instance(kind, None, parts))
    return instance
