"""The text form of a program."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssagraph.errors import Location

from .functions import Function, functions_in
from .operations import Operation, Region, Span
from .references import name_of
from .values import Type, Value, same, type_of

INDENT = "  "


class Line(NamedTuple):
    text: str
    # The operation that starts on this line, if any.
    operation: Operation | None = None


def format_program(name: str, body: Region, *, source: bool = False, mark: Operation | None = None) -> str:
    """A program as text that `parse` reads back. `mark` is an operation to point at."""
    texts: list[str] = []
    shown: Location | None = None
    for text, operation in Listing(name, body).lines:
        if source and operation and operation.location not in (None, shown):
            shown = operation.location
            comment = printable(" ".join(f"{shown}: {shown and shown.text}".split()))
            texts.append(f"{text.removesuffix(text.lstrip())}# {comment}")
        texts.append(f"{text}  # <-- here" if mark and operation is mark else text)
    return "\n".join(texts)


def printable(text: str) -> str:
    """With escapes in place of the characters that a terminal or a viewer would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class Listing:
    """The lines of a program's text: the functions that it names, and then its body."""

    def __init__(self, name: str, body: Region) -> None:
        self.lines: list[Line] = []
        self._labels: dict[Function, str] = {}
        uses_of_name: Counter[str] = Counter()
        for function in functions_in(body):
            stem = function.name if function.name.isidentifier() else "anonymous"
            self._labels[function] = f"&{stem}.{uses_of_name[stem]}" if uses_of_name[stem] else f"&{stem}"
            uses_of_name[stem] += 1
            self._definition(f"function {self._labels[function]}", function.body)
        self._definition(f"program {name if name.isidentifier() else json.dumps(name)}", body)

    def _definition(self, heading: str, body: Region) -> None:
        self._names: dict[Value, str] = {}
        self._uses_of_name: Counter[str | None] = Counter()
        self.lines.append(Line(heading))
        self._region(body, "", f"({self.definitions(body.params)}) {{", "return")

    def _region(self, region: Region, indent: str, opening: str, end: str) -> None:
        self.lines[-1] = self.lines[-1]._replace(text=self.lines[-1].text + opening)
        inner = indent + INDENT
        for operation in region.operations:
            self.lines.append(Line(inner + self.heading(operation), operation))
            for nested in operation.regions:
                params = f" ({self.definitions(nested.params)})" if nested.params else ""
                self._region(nested, inner, params + " {", "yield")
        self.lines += [Line(f"{inner}{end} {self.items(region.results)}".rstrip()), Line(indent + "}")]

    def heading(self, operation: Operation) -> str:
        """An operation, short of its regions."""
        results = f"{self.definitions(operation.results)} = " if operation.results else ""
        arguments = [self._argument(arg) for arg in operation.args if not isinstance(arg, Region)]
        arguments += [f"{name}={self._argument(attr)}" for name, attr in operation.attrs.items()]
        return f"{results}{operation.kind.name}({', '.join(arguments)})"

    def definitions(self, values: Sequence[Value]) -> str:
        return ", ".join(f"{self._name(value)}: {value.type.format(self._argument)}" for value in values)

    def _name(self, value: Value) -> str:
        if value not in self._names:
            name = value.name if value.name and value.name.isidentifier() else None
            count = self._uses_of_name[name]
            self._uses_of_name[name] += 1
            self._names[value] = f"%{count}" if name is None else f"%{name}.{count}" if count else f"%{name}"
        return self._names[value]

    def items(self, items: Sequence[object]) -> str:
        return ", ".join(map(self._argument, items))

    def _argument(self, arg: object) -> str:
        match arg:
            case Value():
                return self._name(arg)
            case Function():
                return self._labels[arg]
            case Type():
                return str(arg)
            case Span(start, size, step):
                stride = "" if same(step, 1) else f":{self._argument(step)}"
                return f"{self._argument(start)}:+{self._argument(size)}{stride}"
            case tuple() | list():
                return f"[{self.items(arg)}]"
            case np.ndarray() | np.generic():
                return f"{type_of(arg)}({self.items(np.ravel(arg).tolist())})"
            case complex():
                return f"complex({self.items((arg.real, arg.imag))})"
            case float() if math.isnan(arg):
                return "-nan" if math.copysign(1, arg) < 0 else "nan"
            case str():
                return json.dumps(arg)
            case BaseException():
                return f"{type(arg).__name__}({self.items(arg.args)})"
        return f"@{name_of(arg)}" if callable(arg) else repr(arg)
