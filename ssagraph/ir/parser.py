"""Reads the text form back."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np

from ssagraph.errors import Location

from .functions import Function
from .operations import Operation, Region, Span
from .printer import printable
from .program import Program
from .references import lookup
from .tokens import Token, tokens
from .values import DTYPE_NAMES, NAMED_TYPES, Type, Value
from .vocabulary import EXCEPTIONS, FUNCTIONS, NUMBER_TYPES, WARNINGS

if TYPE_CHECKING:
    from ssagraph.ops.definition import Op

T = TypeVar("T")

MOST_CHARACTERS = 2**25
# Of regions, calls, brackets and parentheses together. Every pass can recurse this deep.
MOST_NESTING = 100
# NumPy's limit.
MOST_AXES = 64
MOST_DIGITS = 400

_ARRAY_DTYPES = {name: dtype for dtype, name in DTYPE_NAMES.items()}
_CONSTANTS = {"True": True, "False": False, "None": None}
_LINE_END = re.compile(r"\r\n?|\n")


class ParseError(Exception):
    """Text that is not a program. The message gives the line and the column."""


def parse(text: str, kinds: Mapping[str, Op], file: str | None = None) -> Program:
    """Read a program. Result types may be left out; those that are written are left to `verify`.

    Given the `file` that the text is from, each operation gets its line there as its location.
    """
    parser = _Parser(text, kinds, file)
    return parser.whole(parser.program)


def parse_type(text: str) -> Type:
    parser = _Parser(text, {})
    return parser.whole(parser.type)


class _Parser:
    def __init__(self, text: str, kinds: Mapping[str, Op], file: str | None = None) -> None:
        if len(text) > MOST_CHARACTERS:
            raise ParseError(f"line 1, column 1: the text has more than {MOST_CHARACTERS:,} characters")
        self._text = text = _LINE_END.sub("\n", text.removeprefix("\ufeff"))
        self._kinds = kinds
        self._file = file
        self._tokens = (token for token in tokens(text) if token.kind not in ("space", "comment"))
        self._next = self._after = self._end = Token("end", "the end", len(text))
        self._advance()
        self._advance()
        self._depth = 0
        # An offset, and the number of its line.
        self._counted = 0, 1
        self._values: dict[str, Value] = {}
        # By its label: each function so far, and how deep it would nest if all that it names were inlined.
        self._functions: dict[str, tuple[Function, int]] = {}
        self._deepest = 0

    def whole(self, rule: Callable[[], T]) -> T:
        parsed = rule()
        self._take("end")
        return parsed

    def program(self) -> Program:
        while self._accept("function"):
            self._function()
        self._expect("program")
        is_word = self._next.text in ("inf", "nan")
        name = self._string() if self._next.kind == "string" else self._take("number" if is_word else "name")
        return Program(name, self._region("return"))

    def _function(self) -> None:
        start = self._next
        if not start.text.startswith("&"):
            self._expected("a name that starts with &")
        if self._take("name") in self._functions:
            self._fail(f"{_shown(start)} is defined twice", start)
        function = Function(start.text[1:].partition(".")[0], self._region("return"))
        self._functions[start.text] = function, self._deepest
        self._values, self._deepest = {}, 0

    def _named_function(self) -> Function:
        if self._next.text not in self._functions:
            self._fail(f"{_shown(self._next)} is not defined above")
        function, depth = self._functions[self._next.text]
        self._reach(self._depth + depth - 1)
        self._advance()
        return function

    def type(self) -> Type:
        start = self._next
        if start.text not in NAMED_TYPES:
            self._expected("a type")
        self._advance()
        if start.text not in _ARRAY_DTYPES or not self._accept("["):
            return NAMED_TYPES[start.text]
        shape = tuple(self._list(self._size, "]"))
        if len(shape) > MOST_AXES:
            self._fail(f"an array has at most {MOST_AXES} axes", start)
        return Type(_ARRAY_DTYPES[start.text], shape)

    def _size(self) -> int | Value:
        if self._next.kind != "value" and not (self._next.kind == "number" and self._next.text.isdecimal()):
            self._expected("a size")
        size: int | Value = self._atom()
        return size

    def _region(self, end: str) -> Region:
        region = Region(self._list(self._parameter, ")") if self._accept("(") else [])
        self._expect("{")
        self._descend()
        while not self._accept(end):
            if self._next.kind not in ("value", "name") or self._next.text in ("return", "yield"):
                self._expected(f"an operation or {end}")
            region.operations.append(self._operation())
        self._depth -= 1
        region.results = self._list(self._argument, "}")
        return region

    def _parameter(self) -> Value:
        if self._next.kind == "value" and self._after.text != ":":
            self._fail(f"the parameter {_shown(self._next)} needs a type")
        return self._definition()

    def _definition(self) -> Value:
        label = self._take("value")
        name = label[1:].partition(".")[0]
        type_: Any = self.type() if self._accept(":") else None
        # A second definition gives the same value again, for the verifier to reject.
        return self._values.setdefault(label, Value(type_, None if name.isdecimal() else name))

    def _operation(self) -> Operation:
        location = self._location()
        results = self._list(self._definition, "=") if self._next.kind == "value" else []
        start = self._next
        name = self._take("name")
        if name not in self._kinds:
            self._fail(f"unknown op {_shown(start)}", start)
        self._expect("(")
        items = self._list(self._keyword_argument, ")")
        args = [arg for keyword, arg in items if keyword is None]
        attrs = {keyword: arg for keyword, arg in items if keyword}
        if len(args) + len(attrs) != len(items):
            self._fail(f"an attribute of {name} is given twice", start)
        while self._next.text in ("(", "{"):
            args.append(self._region("yield"))
        try:
            operation = Operation(self._kinds[name].for_attributes(attrs), tuple(args), attrs, location)
        except Exception as error:
            # A shape rule is written for arguments of the right kinds, and may fail in any way on others.
            self._fail(f"ill-typed {name}: {error!s:.200}", start)
        if len(results) != len(operation.results):
            self._fail(f"{name} has {len(operation.results)} results, not {len(results)}", start)
        operation.results = results
        for result, type_ in zip(results, operation.expected_types(), strict=True):
            result.operation, result.type = operation, result.type or type_
        return operation

    def _keyword_argument(self) -> tuple[str | None, object]:
        keyword = None
        if self._after.text == "=":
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
                self._fail(f"{_shown(self._next)} is not defined")
            return self._values[self._take(kind)]
        if kind == "number":
            if len(text) > MOST_DIGITS:
                self._fail(f"a number has at most {MOST_DIGITS} digits")
            return int(self._take(kind)) if text.lstrip("-").isdecimal() else float(self._take(kind))
        if kind == "string":
            return self._string()
        if self._accept("["):
            return tuple(self._list(self._argument, "]"))
        if text in _CONSTANTS:
            return _CONSTANTS[self._take(kind)]
        if text.startswith("@"):
            return self._reference()
        if text.startswith("&"):
            return self._named_function()
        if text in EXCEPTIONS:
            return self._exception()
        if text not in NAMED_TYPES:
            self._expected("a value, a literal, a type or one of the standard exceptions")
        type_ = self.type()
        return self._literal(type_) if self._accept("(") else type_

    def _reference(self) -> object:
        name = self._next.text[1:]
        if name not in FUNCTIONS and name not in NUMBER_TYPES and name not in WARNINGS:
            self._fail(f"{_shown(self._next)} is not one of the numeric functions that a program may call")
        if (found := NUMBER_TYPES.get(name) or lookup(name)) is None:
            self._fail(f"{name} is not installed")
        self._advance()
        return found

    def _exception(self) -> Exception:
        start = self._advance()
        self._expect("(")
        args = self._list(self._argument, ")")
        try:
            return EXCEPTIONS[start.text](*args)
        except TypeError:
            self._fail(f"{start.text} does not take these arguments", start)

    def _literal(self, type_: Type) -> object:
        start = self._next
        items = self._list(self._atom, ")")
        shape: Any = type_.shape
        try:
            if not all(type(item) in (bool, int, float, complex) for item in items):
                raise TypeError("its items must be numbers")
            if type_.weak:
                return type(type_.scalar(0))(*items)
            with np.errstate(over="raise"):
                return np.array(items, type_.dtype).reshape(shape)[()]
        except (TypeError, ValueError, ArithmeticError) as error:
            self._fail(f"not a literal of type {type_}: {error}", start)

    def _string(self) -> str:
        try:
            string: str = json.loads(self._next.text)
        except ValueError:
            self._fail("malformed string")
        self._advance()
        return string

    def _list(self, item: Callable[[], T], close: str) -> list[T]:
        self._descend()
        items: list[T] = []
        while not self._accept(close):
            if items and not self._accept(","):
                self._expected(f", or {close}")
            items.append(item())
        self._depth -= 1
        return items

    def _descend(self) -> None:
        self._depth += 1
        self._reach(self._depth)

    def _reach(self, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MOST_NESTING:
            self._fail(f"regions and brackets nest more than {MOST_NESTING} deep")

    def _location(self) -> Location | None:
        if self._file is None:
            return None
        offset, line = self._counted
        self._counted = self._next.offset, line + self._text.count("\n", offset, self._next.offset)
        return Location(self._file, self._counted[1])

    def _advance(self) -> Token:
        taken, self._next, self._after = self._next, self._after, next(self._tokens, self._end)
        return taken

    def _accept(self, text: str) -> bool:
        if found := self._next.text == text:
            self._advance()
        return found

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            self._expected(text)

    def _take(self, kind: str) -> str:
        if self._next.kind != kind:
            self._expected(f"{'the' if kind == 'end' else 'a'} {kind}")
        return self._advance().text

    def _expected(self, what: str) -> NoReturn:
        self._fail(f"expected {what}, found {_shown(self._next)}")

    def _fail(self, message: str, token: Token | None = None) -> NoReturn:
        offset = (token or self._next).offset
        line, column = self._text.count("\n", 0, offset) + 1, offset - self._text.rfind("\n", 0, offset)
        raise ParseError(f"line {line}, column {column}: {message}") from None


def _shown(token: Token) -> str:
    return printable(token.text[:60])
