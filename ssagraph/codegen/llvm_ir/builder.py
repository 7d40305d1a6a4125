"""Appends instructions to blocks. Equal ones merge, and invariant ones leave their loops."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager

from .modules import LIKELY, ROLLED, UNLIKELY, UNROLLED, Block, Function
from .values import IntType, PointerType, Type, Value, VectorType, VoidType

_BIT, _POINTER = IntType(1), PointerType()
_ORDERS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_EQUALITIES = {"==": "eq", "!=": "ne"}
_ODDS = {None: "", True: LIKELY, False: UNLIKELY}
# A result from more blocks back is computed again.
_REMEMBERED = 32


def _binary(opcode: str) -> Callable[[IRBuilder, Value, Value], Value]:
    def emit(builder: IRBuilder, a: Value, b: Value) -> Value:
        assert a.type.text == b.type.text
        return builder.emit_pure(a.type, f"{opcode} {a.type.text} {a.text}, {b.text}", a, b)

    return emit


def _cast(opcode: str) -> Callable[[IRBuilder, Value, Type], Value]:
    def emit(builder: IRBuilder, x: Value, type_: Type) -> Value:
        return x if x.type == type_ else builder.emit_pure(type_, f"{opcode} {x.typed} to {type_.text}", x)

    return emit


def _comparison(
    opcode: str, predicates: Mapping[str, str]
) -> Callable[[IRBuilder, str, Value, Value], Value]:
    def emit(builder: IRBuilder, relation: str, a: Value, b: Value) -> Value:
        assert a.type.text == b.type.text
        return builder.emit_pure(
            _in_lanes(_BIT, a), f"{opcode} {predicates[relation]} {a.typed}, {b.text}", a, b
        )

    return emit


def _prefixed(prefix: str, predicates: Mapping[str, str]) -> dict[str, str]:
    return {relation: prefix + predicate for relation, predicate in predicates.items()}


def _in_lanes(element: Type, like: Value) -> Type:
    return VectorType(element, like.type.count) if isinstance(like.type, VectorType) else element


def _aligned(align: int | None) -> str:
    return f", align {align}" if align else ""


class Phi(Value):
    __slots__ = ("_lines", "_position")

    def __init__(self, value: Value, block: Block) -> None:
        super().__init__(value.type, value.text, value.depth)
        self._lines, self._position = block.instructions, len(block.instructions) - 1

    def add_incoming(self, value: Value, block: Block) -> None:
        separator = ", " if self._lines[self._position].endswith("]") else ""
        self._lines[self._position] += f"{separator}[{value.text}, %{block.name}]"


class IRBuilder:
    def __init__(self, block: Block) -> None:
        self.block, self.function, self.module = block, block.function, block.function.module
        # The block before each open loop.
        self._loops: list[Block] = []
        # Where each pure instruction was last emitted.
        self._known: dict[str, tuple[Value, Block]] = {}

    def emit(self, type_: Type, instruction: str) -> Value:
        return self._append(self.block, len(self._loops), type_, instruction)

    def emit_pure(self, type_: Type, instruction: str, *operands: Value) -> Value:
        """One that cannot trap and touches no memory, so that an earlier result may serve."""
        depth = min(max([x.depth for x in operands]), len(self._loops))
        home = self._loops[depth] if depth < len(self._loops) else self.block
        if known := self._known.get(instruction):
            value, block = known
            if block is home or block in (home.dominators or ()):
                return value
        value = self._append(home, depth, type_, instruction)
        self._known[instruction] = value, home
        return value

    def _append(self, block: Block, depth: int, type_: Type, instruction: str) -> Value:
        name = f"%v{next(self.function.serials)}"
        block.instructions.append(f"{name} = {instruction}")
        return Value(type_, name, depth)

    @contextmanager
    def loop(self) -> Iterator[Block]:
        """Go on in a new block, which it gives. The code that is emitted meanwhile may go back there."""
        self._loops.append(self.block)
        self.branch(head := self.append_basic_block("loop"))
        self.block = head
        yield head
        self._loops.pop()

    add, sub, mul = map(_binary, ("add", "sub", "mul"))
    # Its result is poison if it overflows.
    add_nsw = _binary("add nsw")
    and_, or_, xor, shl, lshr, ashr = map(_binary, ("and", "or", "xor", "shl", "lshr", "ashr"))
    fadd, fsub, fmul, fdiv = map(_binary, ("fadd", "fsub", "fmul", "fdiv"))
    trunc, zext, sext, fptrunc, fpext = map(_cast, ("trunc", "zext", "sext", "fptrunc", "fpext"))
    fptosi, sitofp, uitofp = map(_cast, ("fptosi", "sitofp", "uitofp"))
    bitcast, ptrtoint, inttoptr = map(_cast, ("bitcast", "ptrtoint", "inttoptr"))
    icmp_signed = _comparison("icmp", _prefixed("s", _ORDERS) | _EQUALITIES)
    icmp_unsigned = _comparison("icmp", _prefixed("u", _ORDERS) | _EQUALITIES)
    fcmp_ordered = _comparison("fcmp", _prefixed("o", _ORDERS | _EQUALITIES))

    def sdiv(self, a: Value, b: Value) -> Value:
        return self.emit(a.type, f"sdiv {a.typed}, {b.text}")

    def udiv(self, a: Value, b: Value) -> Value:
        return self.emit(a.type, f"udiv {a.typed}, {b.text}")

    def neg(self, x: Value) -> Value:
        return self.sub(x.type(0), x)

    def not_(self, x: Value) -> Value:
        return self.xor(x, x.type(-1))

    def fneg(self, x: Value) -> Value:
        return self.emit_pure(x.type, f"fneg {x.typed}", x)

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        return self.emit_pure(a.type, f"select {condition.typed}, {a.typed}, {b.typed}", condition, a, b)

    def phi(self, type_: Type) -> Phi:
        return Phi(self.emit(type_, f"phi {type_.text} "), self.block)

    def extract_element(self, vector: Value, lane: Value) -> Value:
        return self.emit_pure(
            vector.type.element, f"extractelement {vector.typed}, {lane.typed}", vector, lane
        )

    def insert_element(self, vector: Value, element: Value, lane: Value) -> Value:
        instruction = f"insertelement {vector.typed}, {element.typed}, {lane.typed}"
        return self.emit_pure(vector.type, instruction, vector, element, lane)

    def shuffle_vector(self, a: Value, b: Value, picks: Value) -> Value:
        instruction = f"shufflevector {a.typed}, {b.typed}, {picks.typed}"
        return self.emit_pure(_in_lanes(a.type.element, picks), instruction, a, b)

    def extract_value(self, struct: Value, position: int) -> Value:
        return self.emit_pure(
            struct.type.elements[position], f"extractvalue {struct.typed}, {position}", struct
        )

    def insert_value(self, aggregate: Value, part: Value, position: int) -> Value:
        instruction = f"insertvalue {aggregate.typed}, {part.typed}, {position}"
        return self.emit_pure(aggregate.type, instruction, aggregate, part)

    def alloca(self, type_: Type, count: Value | None = None, *, align: int | None = None) -> Value:
        return self.emit(
            _POINTER, f"alloca {type_.text}{f', {count.typed}' if count else ''}{_aligned(align)}"
        )

    def gep(
        self, base: Value, indices: Sequence[Value], *, source_etype: Type, inbounds: bool = False
    ) -> Value:
        (index,), opcode = indices, "getelementptr inbounds" if inbounds else "getelementptr"
        instruction = f"{opcode} {source_etype.text}, {base.typed}, {index.typed}"
        return self.emit_pure(_in_lanes(_POINTER, index), instruction, base, index)

    def load(self, address: Value, *, typ: Type, align: int | None = None) -> Value:
        return self.emit(typ, f"load {typ.text}, {address.typed}{_aligned(align)}")

    def store(self, value: Value, address: Value, *, align: int | None = None) -> None:
        self.block.instructions.append(f"store {value.typed}, {address.typed}{_aligned(align)}")

    def call(self, function: Function, args: Sequence[Value]) -> Value:
        signature = function.signature
        if signature.var_arg:
            return self.emit(signature.result, f"call {signature} {function.text}({_listed(args)})")
        assert [x.type.text for x in args] == [x.text for x in signature.params], function
        return self.call_address(signature.result, function, args)

    def call_pure(self, intrinsic: Function, args: Sequence[Value]) -> Value:
        result = intrinsic.signature.result
        return self.emit_pure(result, f"call {result.text} {intrinsic.text}({_listed(args)})", *args)

    def call_address(self, result: Type, address: Value, args: Sequence[Value]) -> Value:
        instruction = f"call {result.text} {address.text}({_listed(args)})"
        if not isinstance(result, VoidType):
            return self.emit(result, instruction)
        self.block.instructions.append(instruction)
        return Value(result, "")

    def opaque(self, x: Value) -> Value:
        """The same integer, of which LLVM knows nothing."""
        return self.emit(x.type, f'call {x.type.text} asm "", "=r,0"({x.typed}) readnone')

    def append_basic_block(self, name: str = "block") -> Block:
        return self.function.append_basic_block(name)

    def position_at_end(self, block: Block) -> None:
        self.block = block

    def ret(self, value: Value) -> None:
        self._end(f"ret {value.typed}")

    def ret_void(self) -> None:
        self._end("ret void")

    def branch(self, target: Block, *, unroll: bool = False) -> None:
        """With `unroll`, LLVM writes out the loop that this closes. It leaves all others as they are."""
        self._end(f"br label %{target.name}{UNROLLED if unroll else _if_loop(target)}", target)

    def cbranch(self, condition: Value, then: Block, otherwise: Block, odds: str = "") -> None:
        labels = f"label %{then.name}, label %{otherwise.name}"
        self._end(f"br {condition.typed}, {labels}{odds}{_if_loop(then)}", then, otherwise)

    def switch(self, value: Value, default: Block, cases: Mapping[int, Block]) -> None:
        listed = " ".join(f"{value.type(case).typed}, label %{block.name}" for case, block in cases.items())
        self._end(f"switch {value.typed}, label %{default.name} [{listed}]", default, *cases.values())

    @contextmanager
    def if_then(self, condition: Value, *, likely: bool | None = None) -> Iterator[None]:
        then, after = map(self.append_basic_block, ("then", "endif"))
        self.cbranch(condition, then, after, _ODDS[likely])
        with self._arm(then, after):
            yield
        self.block = after

    @contextmanager
    def if_else(
        self, condition: Value, *, likely: bool | None = None
    ) -> Iterator[tuple[AbstractContextManager[None], AbstractContextManager[None]]]:
        then, otherwise, after = map(self.append_basic_block, ("then", "else", "endif"))
        self.cbranch(condition, then, otherwise, _ODDS[likely])
        yield self._arm(then, after), self._arm(otherwise, after)
        self.block = after

    @contextmanager
    def _arm(self, start: Block, after: Block) -> Iterator[None]:
        self.block = start
        yield
        if self.block.terminator is None:
            self.branch(after)

    def _end(self, terminator: str, *targets: Block) -> None:
        assert self.block.terminator is None
        self.block.terminator = terminator
        path = (self.block, *(self.block.dominators or ())[:_REMEMBERED])
        for target in targets:
            others = target.dominators
            target.dominators = path if others is None else tuple([x for x in others if x in path])


def _listed(values: Sequence[Value]) -> str:
    return ", ".join([x.typed for x in values])


def _if_loop(target: Block) -> str:
    """Only a branch that closes a loop goes to code that is there already."""
    return ROLLED if target.instructions else ""
