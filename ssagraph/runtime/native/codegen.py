"""A planned program as an LLVM module: its control flow, its checks, and calls of its kernels.

The entry point is `i32 run(inputs, outputs, details, slots)`. All but `details` are rows of 16-byte cells.
A status other than 0 numbers the operation that failed, and `details` then holds the values for its message.
"""

from __future__ import annotations

from collections.abc import Sequence

from llvmlite import ir

from ssagraph.ir import Operand, Operation, Region, Value, type_of
from ssagraph.ops.checks import check, fits, raise_
from ssagraph.ops.control import LoopOp, LoopParts, if_
from ssagraph.ops.definition import Write
from ssagraph.ops.shapes import constant, reshape, static_size
from ssagraph.ops.slicing import append
from ssagraph.passes.buffers import Plan
from ssagraph.passes.ownership import arrays_in, root_of, taken_over

from . import memory, scalar
from .abi import CELL
from .callbacks import emit_call, emit_copy, inputs_of
from .elements import Elements
from .instructions import BIT, INT32, INT64, ONE, POINTER, ZERO, define, is_true, item, stack_slot
from .kernels import emit_kernel, has_lowering

ENTRY, SWEEP = "run", "sweep"
_TOO_MANY_BYTES = 2**61
# A kernel this small is worth inlining, so that its arrays can live in registers.
_TINY = 16


class Codegen:
    """Inputs: a cell per parameter, then per constant, then those that callbacks need.

    Outputs: per result a cell, then one per size.
    """

    def __init__(self, plan: Plan) -> None:
        self.module = ir.Module("program")
        self.constants = [op for op in plan.program.body.walk() if op.kind is constant]
        self.failures: list[Operation] = []
        self.callbacks: list[Operation] = []
        self._plan = plan
        self._builder = builder = define(self.module, ENTRY, INT32, [POINTER] * 4)
        builder.function.linkage = "external"
        for argument in builder.function.args:
            argument.add_attribute("noalias")
        inputs, outputs, self._details, table = builder.function.args
        self._slots = memory.Slots(builder, table)
        # Scalars, and the addresses of the arrays that have no slot.
        self._values: dict[Value, ir.Value] = {}
        self._scalars = Elements(builder, self._values)
        self._read_inputs(inputs)
        self._region(plan.program.body)
        self._write_outputs(outputs)
        self.slot_count = self._slots.count
        memory.define_sweep(self.module, SWEEP, self.slot_count)

    def _read_inputs(self, inputs: ir.Value) -> None:
        builder = self._builder
        values = [*self._plan.program.body.params, *(operation.result for operation in self.constants)]
        self._host_cells = item(builder, inputs, len(values), CELL)
        for position, value in enumerate(values):
            loaded = builder.load(item(builder, inputs, position, CELL), typ=_llvm_type(value))
            if position in self._plan.donated and value.type.shape:
                self._slots.borrow(value, loaded)
            else:
                self._values[value] = loaded

    def _write_outputs(self, outputs: ir.Value) -> None:
        builder = self._builder
        contents: list[tuple[ir.Value, ...]] = []
        for result in self._plan.program.body.results:
            if type_of(result).shape:
                contents.append(self._slots.give_away(self._slots.of[result], self._bytes(result)))
            else:
                contents.append((self._scalars.scalar(result),))
            contents += [(size,) for size in self._scalars.sizes(type_of(result).shape)]
        for position, words in enumerate(contents):
            for offset, word in enumerate(words):
                builder.store(word, item(builder, outputs, 2 * position + offset, INT64))
        builder.ret(INT32(0))

    def _region(self, region: Region) -> None:
        self._release(region)
        for operation in region.operations:
            self._operation(operation)
            self._release(operation)

    def _release(self, place: Operation | Region) -> None:
        for array in self._plan.releases[place]:
            self._slots.of.pop(array, None)

    def _operation(self, operation: Operation) -> None:
        kind, builder = operation.kind, self._builder
        if kind is if_:
            self._branch(operation)
        elif isinstance(kind, LoopOp):
            self._loop(operation)
        elif kind is check:
            condition, *details = map(self._scalars.scalar, operation.args)
            self._fail_if(builder.not_(is_true(builder, condition)), operation, details)
        elif kind is raise_:
            self._fail_if(BIT(1), operation)
        elif kind is fits:
            overflowing = getattr(builder, f"s{operation.attrs['of']}_with_overflow")
            overflows = builder.extract_value(overflowing(*map(self._scalars.scalar, operation.args)), 1)
            self._values[operation.result] = builder.zext(
                builder.not_(overflows), _llvm_type(operation.result)
            )
        elif kind is not constant:
            (self._compute if has_lowering(operation) else self._call_back)(operation)

    def _fail_if(self, failed: ir.Value, operation: Operation, details: Sequence[ir.Value] = ()) -> None:
        builder = self._builder
        self.failures.append(operation)
        with builder.if_then(failed, likely=False):
            for position, detail in enumerate(details):
                builder.store(detail, item(builder, self._details, position, INT64))
            builder.ret(INT32(len(self.failures)))

    def _branch(self, operation: Operation) -> None:
        builder, slots = self._builder, self._slots
        variables = {r: stack_slot(builder, _llvm_type(r)) for r in operation.results if not r.type.shape}
        arrays = arrays_in(operation.results)
        before = slots.of
        targets: list[int] | None = None
        with builder.if_else(is_true(builder, self._scalars.scalar(operation.args[0]))) as arms:
            for arm, region in zip(arms, operation.regions, strict=True):
                with arm:
                    slots.of = dict(before)
                    self._region(region)
                    yielded = arrays_in(region.results)
                    targets = [slots.of[array] for array in yielded] if targets is None else targets
                    self._yield(operation.results, region.results, variables, targets)
        slots.of.update(zip(arrays, targets or (), strict=True))
        self._load(variables)

    def _loop(self, operation: Operation) -> None:
        builder, slots, parts = self._builder, self._slots, LoopParts(operation)
        is_while = parts.proceed is not None
        head = self._scalars.scalar(parts.head)
        variables = {p: stack_slot(builder, _llvm_type(p)) for p in parts.params if not p.type.shape}
        targets = [slots.of[array] for array in arrays_in(parts.inits)]
        self._yield(parts.params, parts.inits, variables, targets)
        counter, proceed = stack_slot(builder, INT64, ZERO), stack_slot(builder, head.type, head)

        test, body, after = (builder.append_basic_block(name) for name in ("test", "body", "after"))
        builder.branch(test)
        builder.position_at_end(test)
        count = self._values[parts.counter] = builder.load(counter, typ=INT64)
        self._load(variables)
        goes_on = is_true(builder, builder.load(proceed, typ=head.type)) if is_while else None
        builder.cbranch(goes_on or builder.icmp_signed("<", count, head), body, after)

        builder.position_at_end(body)
        slots.of.update(zip(arrays_in(parts.params), targets, strict=True))
        self._region(parts.body)
        self._yield(parts.params, parts.updates, variables, targets)
        builder.store(builder.add(count, ONE, flags=["nsw"]), counter)
        if is_while:
            builder.store(self._scalars.scalar(parts.proceed), proceed)
            self._values[parts.count] = count
        builder.branch(test)

        builder.position_at_end(after)
        slots.of.update(zip(arrays_in(parts.finals), targets, strict=True))
        pairs = zip(parts.params, parts.finals, strict=True)
        self._values.update({final: self._values[param] for param, final in pairs if param in variables})

    def _yield(
        self,
        receivers: list[Value],
        operands: list[Operand],
        variables: dict[Value, ir.Value],
        targets: list[int],
    ) -> None:
        """Hand scalars over in their variables, and arrays in the target slots."""
        for receiver, operand in zip(receivers, operands, strict=True):
            if receiver in variables:
                self._builder.store(self._scalars.scalar(operand), variables[receiver])
        self._slots.move(arrays_in(operands), targets)
        for array in arrays_in(operands):
            del self._slots.of[array]

    def _load(self, variables: dict[Value, ir.Value]) -> None:
        for value, variable in variables.items():
            self._values[value] = self._builder.load(variable, typ=_llvm_type(value))

    def _compute(self, operation: Operation) -> None:
        builder, slots, root = self._builder, self._slots, root_of(operation)
        reused = arrays_in(taken_over(operation))
        if reused and operation.kind is reshape:
            slots.of[operation.result] = slots.of.pop(reused[0])
            return
        results = []
        for position, result in enumerate(operation.results):
            if not result.type.shape:
                results.append(stack_slot(builder, _llvm_type(result)))
                continue
            if position < len(reused):
                slots.of[result] = slots.of[reused[position]]
            else:
                slots.claim(result)
            if position >= len(reused) or root.kind is append:
                failed = slots.reserve(slots.of[result], self._bytes(result), keep=root.kind is append)
                self._fail_if(failed, operation)
            results.append(self._address(result))
        self._run_kernel(operation, results, reused)
        self._load({r: slot for r, slot in zip(operation.results, results, strict=True) if not r.type.shape})
        for array in reused:
            del slots.of[array]

    def _call_back(self, operation: Operation) -> None:
        builder, slots = self._builder, self._slots
        inputs = [self._address(x) if x.type.shape else self._values[x] for x in inputs_of(operation)]
        raised, mailbox = emit_call(builder, self._host_cells, len(self.callbacks), inputs)
        self.callbacks.append(operation)
        self._fail_if(raised, operation)
        reused = arrays_in(taken_over(operation))
        for position, result in enumerate(operation.results):
            given = builder.load(item(builder, mailbox, position, CELL), typ=_llvm_type(result))
            if not result.type.shape:
                self._values[result] = given
                continue
            if position < len(reused):
                slots.of[result] = slots.of.pop(reused[position])
            else:
                slots.claim(result)
                self._fail_if(slots.reserve(slots.of[result], self._bytes(result), keep=False), operation)
            emit_copy(builder, self._address(result), given, self._bytes(result))

    def _run_kernel(self, operation: Operation, results: list[ir.Value], reused: list[Value]) -> None:
        """A loop nest gets a function of its own, since only its arguments can be declared not to alias."""
        root = root_of(operation)
        inputs = [x for x in dict.fromkeys(operation.inputs) if x not in reused]
        values = [*root.results, *inputs]
        arguments = [*results, *(self._address(x) if x.type.shape else self._values[x] for x in inputs)]
        work = _work(operation)
        if work <= 1:
            builder, params = self._builder, arguments
        else:
            builder = define(self.module, f"kernel.{root.kind.name}", BIT, [x.type for x in arguments])
            builder.function.attributes.add("alwaysinline" if work <= _TINY else "noinline")
            params = builder.function.args
            for param in params:
                if param.type == POINTER:
                    param.add_attribute("noalias")
        known = dict(zip(values, params, strict=True))
        known.update(zip(reused, params, strict=False))
        failed = outcome = emit_kernel(Elements(builder, known), root)
        if builder is not self._builder:
            builder.ret(BIT(0) if failed is None else failed)
            outcome = self._builder.call(builder.function, arguments)
        if failed is not None:
            self._fail_if(outcome, operation)

    def _address(self, array: Value) -> ir.Value:
        return self._slots.load(self._slots.of[array])[0] if array in self._slots.of else self._values[array]

    def _bytes(self, array: Value) -> ir.Value:
        """The size of an array in bytes. One that overflows comes out as more than any machine has."""
        builder, limit = self._builder, INT64(_TOO_MANY_BYTES)
        total = INT64(min(static_size(array.type, unknown=1) * array.type.dtype.itemsize, _TOO_MANY_BYTES))
        for size in array.type.shape:
            if isinstance(size, Value):
                product = builder.umul_with_overflow(total, self._values[size])
                total = builder.extract_value(product, 0)
                too_many = builder.or_(
                    builder.extract_value(product, 1), builder.icmp_unsigned(">", total, limit)
                )
                total = builder.select(too_many, limit, total)
        return total


def _llvm_type(value: Value) -> ir.Type:
    return POINTER if value.type.shape else scalar.llvm_type(value.type.dtype)


def _work(operation: Operation) -> int:
    """About how many elements the loop nest of an operation visits."""
    root = root_of(operation)
    if root.kind.is_view:
        visited = root.results
    else:
        visited = arrays_in(root.args[1:] if taken_over(operation) else [root.args, root.results])
    types = [value.type for value in visited]
    if isinstance(root.kind, Write):
        types.append(root.results[0].type.with_shape(root.kind.window(root.args[1])))
    return max((static_size(type_, unknown=_TINY + 1) for type_ in types), default=1)
