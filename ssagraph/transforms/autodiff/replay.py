"""Running part of a program again without its effects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from ssagraph.ir import INT, Function, Operand, Operation, Region, Type, Value, Variable, once_per_function
from ssagraph.ops import sizes
from ssagraph.ops.calls import CallOperation, call
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import zeros
from ssagraph.ops.slicing import extend_tape, read_tape

from ..rewrite import Rewriter

# For each result of an effect, a placeholder for the vector of all its values.
EffectTapes: TypeAlias = Mapping[Value, Value]


def draws(operation: Operation) -> bool:
    """Whether it has results that only its effect can give. The effects of a call are checks."""
    return operation.kind.has_effect and bool(operation.results) and not isinstance(operation, CallOperation)


def effect_tapes(region: Region) -> EffectTapes:
    """A placeholder for the tape of each result of an effect, such as a random draw."""
    drawn = [result for operation in region.walk() if draws(operation) for result in operation.results]
    return {value: Value(Type(value.type.dtype, (Value(INT),))) for value in drawn}


class Recorder(Rewriter):
    """Appends the results of effects to their tapes, for a `Replay` to read."""

    def __init__(self, tapes: EffectTapes) -> None:
        super().__init__()
        self._tapes = {x: Variable(zeros(x.type.with_shape((0,))), grows=True) for x in tapes}

    def define(self, old: Value, new: Operand) -> None:
        super().define(old, new)
        if old in self._tapes:
            tape = extend_tape(self._tapes[old].get(), new)
            tape.name = "tape"
            self._tapes[old].set(tape)

    def recorded(self) -> dict[Value, Operand]:
        """Each tape as it is now."""
        return {value: tape.get() for value, tape in self._tapes.items()}


class Replay(Rewriter):
    """Leaves out the effects, checks included, and reads their results from the tapes of the first run."""

    def __init__(
        self, replacements: Mapping[Value, Operand], tapes: Mapping[Value, tuple[Operand, Operand]]
    ) -> None:
        """`tapes` has, for each such result, its tape and the position to start from."""
        super().__init__(replacements)
        self._tapes = {value: (tape, Variable(start)) for value, (tape, start) in tapes.items()}

    @property
    def positions(self) -> list[Operand]:
        """How far each tape has been read."""
        return [cursor.get() for _, cursor in self._tapes.values()]

    def emit(self, operation: Operation) -> list[Operand]:
        if not operation.kind.has_effect:
            return super().emit(operation)
        if isinstance(operation, CallOperation):
            return call(_unchecked(operation.callee), self.get(operation.args))
        for result in operation.results:
            (tape, cursor), shape = self._tapes[result], self.get(result.type.shape)
            self.define(result, cast(read_tape(tape, cursor.get(), shape), to=result.type.element))
            cursor.set(sizes.plus(cursor.get(), sizes.product(shape)))
        return list(self.get(operation.results))


@once_per_function
def _unchecked(function: Function) -> Function:
    return Function(function.name, Replay({}, {}).rebuild(function.body))
