"""Reads the text form back."""

from __future__ import annotations

import builtins
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from ssagraph.errors import CompileError

from .operations import Operation, OpKind, Region, Span
from .program import Program
from .references import lookup
from .values import DTYPE_NAMES, WEAK_TYPES, IRError, Type, Value

T = TypeVar("T")

_TOKEN = re.compile(
    r"""(?P<space>(?:\s|\ufeff|\#[^\n]*)+)
      | (?P<value>%[^\s,:()\[\]{}=\#]+)
      | (?P<number>-?(?:\d+\.?\d*(?:e[-+]?\d+)?|(?:inf|nan)\b))
      | (?P<string>"(?:[^"\\\n]|\\.)*")
      | (?P<name>[^\s,:()\[\]{}=\#%"]+)
      | (?P<mark>:\+|.)""",
    re.VERBOSE,
)
_ARRAY_DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}
_SCALAR_TYPES = {str(type_): type_ for type_ in (*map(Type, DTYPE_NAMES), *WEAK_TYPES.values())}
_CONSTANTS = {"True": True, "False": False, "None": None}
_EXCEPTIONS: dict[str, type[BaseException]] = {
    **{name: c for name, c in vars(builtins).items() if isinstance(c, type) and issubclass(c, BaseException)},
    "CompileError": CompileError,
    "LinAlgError": np.linalg.LinAlgError,
}


class ParseError(Exception):
    """Text that is not a program. The message gives the line and the column."""


def parse(text: str, kinds: Mapping[str, OpKind]) -> Program:
    """Read a program. Result types may be left out; those that are written are left to `verify`."""
    parser = _Parser(text, kinds)
    return parser.whole(parser.program)


def parse_type(text: str) -> Type:
    parser = _Parser(text, {})
    return parser.whole(parser.type)


class _Token(NamedTuple):
    kind: str
    text: str
    offset: int


class _Parser:
    def __init__(self, text: str, kinds: Mapping[str, OpKind]) -> None:
        self._text = text
        self._kinds = kinds
        tokens = (_Token(str(m.lastgroup), m.group(), m.start()) for m in _TOKEN.finditer(text))
        self._tokens = [token for token in tokens if token.kind != "space"]
        self._tokens += [_Token("end", "the end", len(text))] * 2
        self._position = 0
        self._values: dict[str, Value] = {}

    def whole(self, rule: Callable[[], T]) -> T:
        parsed = rule()
        self._take("end")
        return parsed

    def program(self) -> Program:
        self._expect("program")
        name = self._string() if self._next.kind == "string" else self._take("name")
        return Program(name, self._region("return"))

    def type(self) -> Type:
        name = self._next.text
        if name not in _SCALAR_TYPES:
            self._fail(f"expected a type, found {name}")
        self._position += 1
        if name in _ARRAY_DTYPES and self._accept("["):
            return Type(_ARRAY_DTYPES[name], tuple(self._list(self._size, "]")))
        return _SCALAR_TYPES[name]

    def _size(self) -> int | Value:
        if self._next.kind != "value" and not self._next.text.isdecimal():
            self._fail(f"expected a size, found {self._next.text}")
        size: int | Value = self._atom()
        return size

    def _region(self, end: str) -> Region:
        region = Region(self._list(self._definition, ")") if self._accept("(") else [])
        self._expect("{")
        while not self._accept(end):
            region.operations.append(self._operation())
        region.results = self._list(self._argument, "}")
        return region

    def _definition(self) -> Value:
        label = self._take("value")
        name = label[1:].partition(".")[0]
        type_: Any = self.type() if self._accept(":") else None
        # A second definition gives the same value again, for the verifier to reject.
        return self._values.setdefault(label, Value(type_, None if name.isdecimal() else name))

    def _operation(self) -> Operation:
        results = self._list(self._definition, "=") if self._next.kind == "value" else []
        start = self._next
        name = self._take("name")
        if name not in self._kinds:
            self._fail(f"unknown op {name}", start)
        self._expect("(")
        items = self._list(self._keyword_argument, ")")
        args = [arg for keyword, arg in items if keyword is None]
        while self._next.text in ("(", "{"):
            args.append(self._region("yield"))
        try:
            operation = Operation(self._kinds[name], tuple(args), {k: arg for k, arg in items if k})
        except (IRError, TypeError, ValueError, AttributeError, IndexError) as error:
            self._fail(f"ill-typed {name}: {error}", start)
        if len(results) != len(operation.results):
            self._fail(f"{name} has {len(operation.results)} results, not {len(results)}", start)
        operation.results = results
        for result, type_ in zip(results, operation.expected_types(), strict=True):
            result.operation, result.type = operation, result.type or type_
        return operation

    def _keyword_argument(self) -> tuple[str | None, Any]:
        keyword = None
        if self._tokens[self._position + 1].text == "=":
            keyword = self._take("name")
            self._expect("=")
        return keyword, self._argument()

    def _argument(self) -> Any:
        first = self._atom()
        if self._accept(":+"):
            return Span(first, self._atom(), self._atom() if self._accept(":") else 1)
        return first

    def _atom(self) -> Any:
        kind, text, _ = self._next
        if kind == "value":
            if text not in self._values:
                self._fail(f"{text} is not defined")
            return self._values[self._take(kind)]
        if kind == "number":
            return int(self._take(kind)) if text.lstrip("-").isdecimal() else float(self._take(kind))
        if kind == "string":
            return self._string()
        if self._accept("["):
            return tuple(self._list(self._argument, "]"))
        if text in _CONSTANTS:
            return _CONSTANTS[self._take(kind)]
        if text.startswith("@"):
            if (function := lookup(text[1:])) is None:
                self._fail(f"{text} is not a function of NumPy or SciPy")
            self._position += 1
            return function
        if text in _EXCEPTIONS:
            self._take(kind)
            self._expect("(")
            return _EXCEPTIONS[text](*self._list(self._argument, ")"))
        type_ = self.type()
        return self._literal(type_) if self._accept("(") else type_

    def _literal(self, type_: Type) -> Any:
        start = self._next
        items = self._list(self._atom, ")")
        shape: Any = type_.shape
        try:
            return complex(*items) if type_.weak else np.array(items, type_.dtype).reshape(shape)[()]
        except (TypeError, ValueError, OverflowError) as error:
            self._fail(f"not a literal of type {type_}: {error}", start)

    def _string(self) -> str:
        try:
            string: str = json.loads(self._next.text)
        except ValueError:
            self._fail("malformed string")
        self._position += 1
        return string

    def _list(self, item: Callable[[], T], close: str) -> list[T]:
        items: list[T] = []
        while not self._accept(close):
            if items:
                self._expect(",")
            items.append(item())
        return items

    @property
    def _next(self) -> _Token:
        return self._tokens[self._position]

    def _accept(self, text: str) -> bool:
        found = self._next.text == text
        self._position += found
        return found

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            self._fail(f"expected {text}, found {self._next.text}")

    def _take(self, kind: str) -> str:
        token = self._next
        if token.kind != kind:
            self._fail(f"expected {'the' if kind == 'end' else 'a'} {kind}, found {token.text}")
        self._position += 1
        return token.text

    def _fail(self, message: str, token: _Token | None = None) -> NoReturn:
        before = self._text[: (token or self._next).offset].split("\n")
        raise ParseError(f"line {len(before)}, column {len(before[-1]) + 1}: {message}")
