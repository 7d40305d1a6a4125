"""The loop IR as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from ..values import DTYPE_NAMES
from .indices import Index, Scalar, Var
from .statements import (
    Address,
    Allocate,
    Block,
    Buffer,
    Call,
    Check,
    Choose,
    Compute,
    If,
    Load,
    Loop,
    LoopProgram,
    Order,
    Poll,
    Resize,
    Return,
    Statement,
    Storage,
    Store,
    Swap,
)


def format_nests(program: LoopProgram) -> str:
    return "\n".join(map(_definition, program.with_callees()))


def _definition(program: LoopProgram) -> str:
    printer = _Printer()
    inputs = [
        printer.declared(x) if isinstance(x, Buffer) else f"{printer.name(x)}: {DTYPE_NAMES[x.dtype]}"
        for x in program.inputs
    ]
    return "\n".join([f"def {program.name}({', '.join(inputs)}):", *printer.indented(program.body)])


class _Printer:
    def __init__(self) -> None:
        self._names: dict[Var | Storage, str] = {}
        self._counts: Counter[str] = Counter()

    def name(self, x: Var | Storage) -> str:
        if x not in self._names:
            stem = x.name or ("t" if isinstance(x, Storage) else "i" if x.is_counter else "v")
            self._names[x] = f"{stem}{self._counts[stem] or ''}"
            self._counts[stem] += 1
        return self._names[x]

    def declared(self, buffer: Buffer) -> str:
        return f"{self.name(buffer.storage)}: {DTYPE_NAMES[buffer.dtype]}[{self._listed(buffer.shape)}]"

    def indented(self, block: Block) -> list[str]:
        return [f"    {line}" for statement in block for line in self._lines(statement)] or ["    pass"]

    def _text(self, x: Scalar | Buffer | Address) -> str:
        if isinstance(x, Address):
            return f"&{self._element(x.buffer, x.subscripts)}"
        if isinstance(x, Buffer):
            return self.name(x.storage)
        return x.format(self.name) if isinstance(x, Index) else self.name(x) if isinstance(x, Var) else str(x)

    def _listed(self, items: Iterable[Scalar | Buffer | Address]) -> str:
        return ", ".join(map(self._text, items))

    def _element(self, buffer: Buffer, subscripts: tuple[Index, ...]) -> str:
        return f"{self.name(buffer.storage)}[{self._listed(subscripts)}]"

    def _lines(self, statement: Statement) -> Iterator[str]:
        match statement:
            case If(condition, then, otherwise):
                yield from (f"if {self._text(condition)}:", *self.indented(then))
                yield from ("else:", *self.indented(otherwise)) if otherwise else ()
            case Loop(counter, count, body, proceed, lanes, interleave, interior, is_parallel):
                notes = [f"while {self._text(proceed)}[]"] if proceed else []
                notes += ["on threads"] * is_parallel + [f"in {lanes} lanes"] * (lanes > 1)
                yield " ".join([f"for {self.name(counter)} < {self._text(count)}", *notes]) + ":"
                yield from self.indented(body)
                if interior:
                    start, stop = self._text(interior.start), self._text(interior.stop)
                    yield f"but from {start} to {stop} in {lanes * interleave} lanes:"
                    yield from self.indented(interior.body)
            case _:
                results = ", ".join(map(self.name, statement.results))
                yield f"{results} = " * bool(results) + self._line(statement) + self._lead(statement)

    def _lead(self, statement: Statement) -> str:
        if isinstance(statement, (Load, Store)) and statement.ahead.constant != 0:
            return f", fetching {self._text(statement.ahead)} ahead"
        return ""

    def _line(self, statement: Statement) -> str:
        match statement:
            case Compute(result, op, arguments):
                return f"{DTYPE_NAMES[result.dtype] if op == 'cast' else op}({self._listed(arguments)})"
            case Load(_, buffer, subscripts):
                return self._element(buffer, subscripts)
            case Store(buffer, subscripts, value, combine, order):
                sign = "+" if combine == "add" else combine or ""
                note = "" if combine is None or order is Order.ANY else f" {order.value}"
                return f"{self._element(buffer, subscripts)} {sign}= {self._text(value)}{note}"
            case Allocate(buffer):
                return self.declared(buffer)
            case Resize(buffer):
                return f"resize {self.declared(buffer)}"
            case Swap(first, second):
                return f"swap {self._listed((first, second))}"
            case Choose(buffer, condition, then, otherwise):
                choice = f"{self._text(then)} if {self._text(condition)} else {self._text(otherwise)}"
                return f"{self.declared(buffer)} at {choice}"
            case Check(condition):
                return f"check {self._text(condition)}"
            case Call(routine, pointers, arguments, origin):
                name = f"{routine}.{origin.kind.name}" if origin else routine
                name = statement.callee.name if statement.callee else name
                return f"{name}({self._listed((*pointers, *arguments))})"
            case Poll(work):
                return f"poll {self._text(work)}"
            case Return(values):
                return f"return {self._listed(values)}".rstrip()
        raise AssertionError(statement)
