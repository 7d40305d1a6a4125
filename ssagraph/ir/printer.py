"""The text form of a program."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ssagraph.errors import Location

from .operations import Operation, Region, Span
from .references import name_of
from .values import Type, Value, same, type_of

INDENT = "  "


def format_program(name: str, body: Region, *, source: bool = False, mark: Operation | None = None) -> str:
    """A program as text that `parse` reads back. `mark` is an operation to point at."""
    printer = _Printer(source, mark)
    title = name if name.isidentifier() else json.dumps(name)
    return f"program {title}{printer.region(body, '', 'return', always_params=True)}"


class _Printer:
    def __init__(self, source: bool, mark: Operation | None) -> None:
        self._source = source
        self._mark = mark
        self._names: dict[Value, str] = {}
        self._uses_of_name: Counter[str | None] = Counter()
        self._shown: Location | None = None

    def region(self, region: Region, indent: str, end: str = "yield", *, always_params: bool = False) -> str:
        params = f"({self._definitions(region.params)}) " if region.params or always_params else ""
        inner = indent + INDENT
        lines = [self._operation(operation, inner) for operation in region.operations]
        lines.append(f"{inner}{end} {self._items(region.results)}".rstrip())
        return "\n".join([params + "{", *lines, indent + "}"])

    def _operation(self, operation: Operation, indent: str) -> str:
        comment = self._source_line(operation.location, indent)
        results = f"{self._definitions(operation.results)} = " if operation.results else ""
        arguments = [self._argument(arg) for arg in operation.args if not isinstance(arg, Region)]
        arguments += [f"{name}={self._argument(attr)}" for name, attr in operation.attrs.items()]
        regions = "".join(f" {self.region(region, indent)}" for region in operation.regions)
        mark = "  # <-- here" if operation is self._mark else ""
        return f"{comment}{indent}{results}{operation.kind.name}({', '.join(arguments)}){regions}{mark}"

    def _source_line(self, location: Location | None, indent: str) -> str:
        if not self._source or location is None or location == self._shown:
            return ""
        self._shown = location
        return f"{indent}# {' '.join(f'{location}: {location.text}'.split())}\n"

    def _definitions(self, values: Sequence[Value]) -> str:
        return ", ".join(f"{self._name(value)}: {value.type.format(self._argument)}" for value in values)

    def _name(self, value: Value) -> str:
        if value not in self._names:
            name = value.name if value.name and value.name.isidentifier() else None
            count = self._uses_of_name[name]
            self._uses_of_name[name] += 1
            self._names[value] = f"%{count}" if name is None else f"%{name}.{count}" if count else f"%{name}"
        return self._names[value]

    def _items(self, items: Sequence[Any]) -> str:
        return ", ".join(map(self._argument, items))

    def _argument(self, arg: Any) -> str:
        match arg:
            case Value():
                return self._name(arg)
            case Type():
                return str(arg)
            case Span(start, size, step):
                stride = "" if same(step, 1) else f":{self._argument(step)}"
                return f"{self._argument(start)}:+{self._argument(size)}{stride}"
            case tuple() | list():
                return f"[{self._items(arg)}]"
            case np.ndarray() | np.generic():
                return f"{type_of(arg)}({self._items(np.ravel(arg).tolist())})"
            case complex():
                return f"complex({arg.real!r}, {arg.imag!r})"
            case str():
                return json.dumps(arg)
            case BaseException():
                return f"{type(arg).__name__}({self._items(arg.args)})"
        return f"@{name_of(arg)}" if callable(arg) else repr(arg)
