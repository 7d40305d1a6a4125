"""A module of functions, whose blocks hold lines of text. It can be printed whole, or in parts."""

from __future__ import annotations

import enum
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .values import PointerType, Type, Value

# What may follow a branch: which way it mostly goes, or what becomes of the loop that it closes.
LIKELY, UNLIKELY, RARE = ", !prof !0", ", !prof !1", ", !prof !2"
ROLLED, UNROLLED = ", !llvm.loop !3", ", !llvm.loop !4"
_METADATA = """\
!0 = !{!"branch_weights", i32 99, i32 1}
!1 = !{!"branch_weights", i32 1, i32 99}
!2 = !{!"branch_weights", i32 1, i32 2000}
!3 = distinct !{!3, !{!"llvm.loop.unroll.disable"}}
!4 = distinct !{!4, !{!"llvm.loop.unroll.full"}}
"""
_GLOBAL = re.compile(r'@"([^"]+)"')


class Effort(enum.IntEnum):
    """How much of LLVM's optimiser a function gets."""

    NONE = enum.auto()
    LEAN = enum.auto()
    FULL = enum.auto()


class FunctionType(NamedTuple):
    result: Type
    params: Sequence[Type]
    var_arg: bool = False

    def __str__(self) -> str:
        return f"{self.result.text} ({', '.join([x.text for x in self.params] + ['...'] * self.var_arg)})"


class Block:
    def __init__(self, function: Function, name: str) -> None:
        self.function, self.name = function, name
        self.instructions: list[str] = []
        self.terminator: str | None = None
        # Some of the blocks that every path to it goes through, the nearest first. None until one leads here.
        self.dominators: tuple[Block, ...] | None = None


class Global(Value):
    """The address of something that has a name."""

    def __init__(self, module: Module, name: str) -> None:
        assert name not in module.globals
        super().__init__(PointerType(), f'@"{name}"')
        self.module, self.name = module, name
        module.globals[name] = self

    def declaration(self) -> str:
        raise NotImplementedError


class GlobalVariable(Global):
    """One that lives outside the module."""

    def __init__(self, module: Module, type_: Type, name: str) -> None:
        super().__init__(module, name)
        self._content = type_

    def declaration(self) -> str:
        return f"{self.text} = external global {self._content.text}\n"


class Function(Global):
    """Without blocks it is only declared."""

    def __init__(self, module: Module, signature: FunctionType, name: str) -> None:
        super().__init__(module, name)
        self.signature, self.linkage = signature, "external"
        self.serials = itertools.count()
        self.args = [Value(type_, f"%v{next(self.serials)}") for type_ in signature.params]
        self.attributes: set[str] = set()
        # Whether no two of its pointers lead to memory that is written through one of them.
        self.noalias = False
        self.effort = Effort.LEAN
        self.blocks: list[Block] = []

    @property
    def size(self) -> int:
        return sum(len(block.instructions) + 1 for block in self.blocks)

    def append_basic_block(self, name: str = "block") -> Block:
        self.blocks.append(Block(self, f"{name}.{len(self.blocks)}"))
        return self.blocks[-1]

    def declaration(self) -> str:
        return f"declare {self._head()}\n"

    def __str__(self) -> str:
        blocks = ["\n  ".join([f"{x.name}:", *x.instructions, str(x.terminator)]) for x in self.blocks]
        return "\n".join([f"define {self.linkage} {self._head()} {{", *blocks, "}\n"])

    def _head(self) -> str:
        params = [
            f"ptr noalias {x.text}" if self.noalias and x.type == self.type else x.typed for x in self.args
        ]
        listed = ", ".join(params + ["..."] * self.signature.var_arg)
        return " ".join([self.signature.result.text, f"{self.text}({listed})", *sorted(self.attributes)])


class Module:
    def __init__(self) -> None:
        self.globals: dict[str, Global] = {}
        self._serials = itertools.count(1)

    @property
    def exported(self) -> list[Function]:
        """The functions that it defines for other modules to call."""
        functions = [x for x in self.globals.values() if isinstance(x, Function)]
        return [x for x in functions if x.blocks and x.linkage == "external"]

    def function(self, name: str) -> Function | None:
        found = self.globals.get(name)
        return found if isinstance(found, Function) else None

    def get_unique_name(self, name: str) -> str:
        return f"{name}.{next(self._serials)}" if name in self.globals else name

    def part(self, functions: Iterable[Function]) -> str:
        """A module of these functions and the internal ones that they use. The others are declared."""
        pending, texts = list(functions), []
        seen = {function.name for function in pending}
        for function in pending:
            texts.append(str(function))
            for name in _GLOBAL.findall(texts[-1]):
                if name not in seen:
                    seen.add(name)
                    used = self.globals[name]
                    if isinstance(used, Function) and used.linkage == "internal":
                        pending.append(used)
                    else:
                        texts.append(used.declaration())
        return "\n".join([*texts, _METADATA])

    def __str__(self) -> str:
        return self.part(self.exported)
