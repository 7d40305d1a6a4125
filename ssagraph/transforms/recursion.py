"""Turns a recursive function into a loop with stacks, so that no other pass need know of recursion.

    def product(n):                     label, returns, saved = ENTRY, [DONE], []
        if n < 1:                       while label != DONE:
            return 1            ->          if label == ENTRY:
        return n * product(n - 1)               if n < 1: result, label = 1, returns.pop()
                                                else: saved.append(n); returns.append(RESUME); n -= 1
                                            if label == RESUME:
                                                result, label = saved.pop() * result, returns.pop()

Each value that outlives a call has a stack of its own, so one that needs no derivative, or is dead, costs
nothing. Between blocks a value is in a *register*, a variable that the loop carries.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from ssagraph.analysis.blocks import Block, Call, Fork, Jump, Path, Return, basic_blocks
from ssagraph.ir import INT, Operand, Operation, Region, Type, Value, Variable, current_builder, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.control import Branch, IfOperation, Loop, LoopOperation, when, while_
from ssagraph.ops.definition import UpdateOperation, applies
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.recursion import load, store
from ssagraph.ops.shapes import reshape, zeros
from ssagraph.ops.slicing import extend_tape, read_tape, truncate

from .rewrite import Rewriter

_DONE = -1


class StackMachine(Rewriter):
    """Runs a body in which `target` recurses. `outer` gives the values that stand for those it captures."""

    def __init__(self, body: Region, target: object, outer: dict[Value, Operand]) -> None:
        super().__init__(outer)
        self._blocks = basic_blocks(body, target)
        self._entry = self._blocks[0]
        resumed = [block for block in self._blocks if block.resumes]
        # The values that stand for the results of every call.
        self._results = resumed[0].params
        self._local = {value for region in body.tree() for value in region.defined()}
        self._lineage = _lineage(body, self._blocks, self._results)
        self._label, self._returns = Variable(0), _Stack(INT)
        self._stacks = {value: _Stack(value.type) for block in resumed for value in block.live}
        self._variables: dict[Hashable, Variable] = {}
        self._registers = {block: self._allocate(self._received(block)) for block in self._blocks}
        self.loop_builder = Loop(while_, True)

    def run(self, args: Sequence[Operand]) -> list[Operand]:
        """Emit the loop, and give the results of the outermost call."""
        self._returns.push(_DONE)
        self._enter(self._entry, args)
        with current_builder().inside(self.loop_builder.scope):
            # A jump to a later block goes on in the same iteration.
            for label, block in enumerate(self._blocks):
                when(ew.equal(self._label.get(), label), partial(self._emit_block, block))
            proceed = ew.not_equal(self._label.get(), _DONE)
        self.loop_builder.finish({}, proceed)
        self._define_all(self._results, list(map(_reader, self._allocate(self._results))))
        return list(self.get(self._results))

    def emit(self, operation: Operation) -> list[Operand]:
        if applies(operation, load):
            return [operation.variable.get()]
        if applies(operation, store):
            operation.variable.set(self.get(operation.value))
            return []
        return super().emit(operation)

    def _emit_block(self, block: Block) -> None:
        readers = list(map(_reader, self._registers[block]))
        if block.resumes:
            readers += [self._stacks[value].pop for value in block.live]
        self._define_all([*block.params, *block.live], readers)
        self._emit_path(block.path)

    def _emit_path(self, path: Path) -> None:
        self.inline(Region(operations=path.operations))
        match path.exit:
            case Fork(condition, then, otherwise):
                branch = Branch(self.get(condition))
                for arm, taken in zip(branch.arms, (then, otherwise), strict=True):
                    with current_builder().inside(arm):
                        self._emit_path(taken)
                branch.finish()
            case Jump(target, args):
                self._enter(target, self.get([*args, *target.live]))
            case Call(args, resume):
                for value in resume.live:
                    self._stacks[value].push(self.get(value))
                self._returns.push(self._blocks.index(resume))
                self._enter(self._entry, self.get(args))
            case Return(results):
                self._assign(self._results, self.get(results))
                self._label.set(self._returns.pop(INT))

    def _enter(self, block: Block, operands: Sequence[Operand]) -> None:
        self._assign(self._received(block), operands)
        self._label.set(self._blocks.index(block))

    def _received(self, block: Block) -> list[Value]:
        """What is in registers when the block starts."""
        return self._results if block.resumes else [*block.params, *block.live]

    def _assign(self, values: Sequence[Value], operands: Sequence[Operand]) -> None:
        for value, register, x in zip(values, self._allocate(values), operands, strict=True):
            register.set(reshape(x, (sizes.product(type_of(x).shape),)) if self._varies(value) else x)

    def _define_all(self, values: Sequence[Value], readers: Sequence[Callable[[Type], Operand]]) -> None:
        # Sizes come first.
        for value, read in sorted(zip(values, readers, strict=True), key=lambda pair: pair[0].type.rank):
            self.define(value, read(self.retyped(value.type)))

    def _allocate(self, values: Sequence[Value]) -> list[Variable]:
        """A register for each. The versions of an array share one, so that it is updated in place."""
        registers, taken = [], Counter[Hashable]()
        for value in values:
            type_ = value.type.with_shape((0,)) if self._varies(value) else value.type
            kind = self._lineage(value), type_, self._varies(value)
            taken[kind] += 1
            if (key := (kind, taken[kind])) not in self._variables:
                self._variables[key] = Variable(zeros(type_), grows=self._varies(value))
            registers.append(self._variables[key])
        return registers

    def _varies(self, value: Value) -> bool:
        """Whether its shape may differ from call to call. Its register then holds it flat."""
        return not self._local.isdisjoint(value.type.shape)


def _reader(register: Variable) -> Callable[[Type], Operand]:
    return lambda type_: reshape(register.get(), type_.shape) if type_.shape else register.get()


class _Stack:
    def __init__(self, like: Type) -> None:
        self._dtype = like.dtype
        self._items = Variable(zeros(Type(like.dtype, (0,))), grows=True)

    def push(self, item: Operand) -> None:
        self._items.set(extend_tape(self._items.get(), astype(item, self._dtype)))

    def pop(self, type_: Type) -> Operand:
        items = self._items.get()
        start = sizes.minus(type_of(items).shape[0], sizes.product(type_.shape))
        item = read_tape(items, start, type_.shape)
        self._items.set(truncate(items, start))
        return cast(item, to=type_) if type_.weak else item


def _lineage(body: Region, blocks: Sequence[Block], results: Sequence[Value]) -> Callable[[Value], Value]:
    """From an array to one that stands for all that it is updated from, or passed on as."""
    parents: dict[Value, Value] = {}

    def root(value: Value) -> Value:
        while value in parents:
            value = parents[value]
        return value

    def unite(olds: Sequence[Operand], news: Sequence[Operand]) -> None:
        for old, new in zip(olds, news, strict=True):
            if type_of(old).shape and type_of(new).shape and root(old) is not root(new):
                parents[root(new)] = root(old)

    for operation in body.walk():
        if isinstance(operation, UpdateOperation) or applies(operation, reshape):
            unite([operation.array], operation.results)
        elif isinstance(operation, IfOperation):
            for arm in operation.regions:
                unite(arm.results, operation.results)
        elif isinstance(operation, LoopOperation):
            for versions in (operation.inits, operation.updates, operation.finals):
                unite(versions, operation.params)
    for end in (path.exit for block in blocks for path in block.path.tree()):
        if isinstance(end, Call):
            unite(body.params, end.args)
            unite(results, end.resume.params)
    unite(results, body.results)
    return root
