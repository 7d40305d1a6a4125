"""Cuts the body of a recursive function into basic blocks, so that each of its calls ends one.

    (n) {                                   entry(n):
      r = if(less(n, 1)) {                    if less(n, 1): jump end(1)
        yield 1                               else: call(subtract(n, 1)), then resume
      } {                             ->    resume(m):
        m = recurse(subtract(n, 1))           jump end(multiply(n, m))
        yield multiply(n, m)                end(r):
      }                                       return r
      yield r
    }

A branch or a loop with no such call in it stays one operation.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ssagraph.ir import Operand, Operation, Region, Value, values_in
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import IfOperation, LoopOperation
from ssagraph.ops.definition import applies
from ssagraph.ops.recursion import recurse


class Jump(NamedTuple):
    target: Block
    args: Sequence[Operand]


class Fork(NamedTuple):
    condition: Operand
    then: Path
    otherwise: Path


class Call(NamedTuple):
    args: Sequence[Operand]
    # Its parameters are the results.
    resume: Block


class Return(NamedTuple):
    results: Sequence[Operand]


Exit: TypeAlias = Jump | Fork | Call | Return


class Path(NamedTuple):
    operations: list[Operation]
    exit: Exit

    def tree(self) -> Iterator[Path]:
        """This path, and those that it forks into."""
        yield self
        if isinstance(self.exit, Fork):
            yield from self.exit.then.tree()
            yield from self.exit.otherwise.tree()


@dataclass(eq=False)
class Block:
    params: list[Value]
    path: Path = field(init=False)
    # The values of earlier blocks that this one, or a later one, needs.
    live: list[Value] = field(default_factory=list)
    # Whether it is entered by a return.
    resumes: bool = False


def basic_blocks(body: Region, target: object) -> list[Block]:
    """In the order of the program. The calls that count are those of `target`."""
    splitter = _Splitter(target)
    splitter.fill(Block(body.params), body.operations, Return(body.results))
    _find_live(splitter.blocks)
    return splitter.blocks


class _Splitter:
    def __init__(self, target: object) -> None:
        self._target = target
        self.blocks: list[Block] = []

    def fill(self, block: Block, operations: list[Operation], end: Exit) -> None:
        self.blocks.append(block)
        block.path = self._path(operations, end)

    def _path(self, operations: list[Operation], end: Exit) -> Path:
        position = next((k for k, operation in enumerate(operations) if self._calls(operation)), None)
        if position is None:
            return Path(operations, end)
        operation = operations[position]
        after = Block(operation.results)
        if isinstance(operation, IfOperation):
            arms = [self._path(arm.operations, Jump(after, arm.results)) for arm in operation.regions]
            start = Path([], Fork(operation.condition, *arms))
        elif isinstance(operation, LoopOperation):
            start = self._loop(operation, after)
        else:
            start, after.resumes = Path([], Call(operation.args, after)), True
        self.fill(after, operations[position + 1 :], end)
        return Path(operations[:position] + start.operations, start.exit)

    def _loop(self, loop: LoopOperation, after: Block) -> Path:
        body = Block(loop.body.params)

        def proceed(count: Operand, carried: Sequence[Operand], condition: Operand) -> Path:
            tests = [] if loop.kind.leading else [Operation(ew.less, (count, loop.head), {})]
            again = Jump(body, [count, *carried])
            leave = Jump(after, [*[count] * loop.kind.leading, *carried])
            return Path(
                tests, Fork(tests[0].result if tests else condition, Path([], again), Path([], leave))
            )

        step = Operation(ew.add, (loop.counter, 1), {})
        end = proceed(step.result, loop.updates, loop.proceed)
        self.fill(body, [*loop.body.operations, step, *end.operations], end.exit)
        return proceed(0, loop.inits, loop.head)

    def _calls(self, operation: Operation) -> bool:
        inside = Region(operations=[operation]).walk()
        return any(applies(other, recurse) and other.target is self._target for other in inside)


def _find_live(blocks: Sequence[Block]) -> None:
    defined: dict[Block, set[Value]] = {}
    used: dict[Block, set[Value]] = {}
    successors: dict[Block, list[Block]] = {}
    for block in blocks:
        paths = list(block.path.tree())
        operations = [operation for path in paths for operation in path.operations]
        whole = Region(block.params, operations, [_operands(path.exit) for path in paths])
        defined[block], used[block] = set(whole.defined()), set(whole.captures())
        successors[block] = [part for path in paths for part in path.exit if isinstance(part, Block)]
    local = set().union(*defined.values())
    is_settled = False
    while not is_settled:
        is_settled = True
        for block in reversed(blocks):
            needed = used[block].union(*[successor.live for successor in successors[block]])
            needed.update(values_in([value.type.shape for value in needed]))
            live = sorted((needed & local) - defined[block], key=lambda value: value.serial)
            is_settled &= live == block.live
            block.live = live


def _operands(end: Exit) -> Sequence[Operand]:
    if isinstance(end, Fork):
        return [end.condition]
    return end.results if isinstance(end, Return) else end.args
