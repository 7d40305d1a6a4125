"""A compiled call as one step on the tape."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ssagraph.analysis.dataflow import reachable
from ssagraph.ir import Operand, Program, building
from ssagraph.ops.definition import Pullback
from ssagraph.ops.markers import label
from ssagraph.support import forks
from ssagraph.transforms.autodiff.activity import smooth_dependencies
from ssagraph.transforms.autodiff.split import inputs_behind, split

from .programs import gradient_by_replay, recording_effects, resets_among
from .tape import RECORDING, Node, PersistentStep, Step

Compile = Callable[[Program], Callable[[Sequence[Operand]], list[Operand]]]
# An ndarray up to this size is copied at each call in case a higher derivative is taken later.
_MOST_SPARE_BYTES = 2**18


class TapedProgram:
    """A program whose runs go on the tape. Gradients flow from the results at `differentiable`."""

    def __init__(self, program: Program, differentiable: Sequence[int], compile_: Compile) -> None:
        self._program = program
        self._compile = compile_
        self._differentiable = differentiable
        # By the positions of the inputs that need a gradient.
        self._variants: dict[tuple[int, ...], Variant] = {}

    def variant(self, wrt: tuple[int, ...]) -> Variant:
        """For gradients with respect to the inputs at these positions, unless the tape is off."""
        return self.for_inputs(wrt if RECORDING.get() else ())

    def for_inputs(self, wrt: tuple[int, ...]) -> Variant:
        variant = self._variants.get(wrt)
        if variant is None:
            variant = self._variants[wrt] = Variant(self._program, wrt, self._differentiable, self._compile)
        return variant


class Variant:
    """The program compiled for one choice of inputs that need a gradient. It is also that step's op."""

    def __init__(
        self, program: Program, wrt: Sequence[int], differentiable: Sequence[int], compile_: Compile
    ) -> None:
        self._program, self._wrt, self._compile = program, wrt, compile_
        self._behind = inputs_behind(program, wrt, differentiable)
        # The results that depend on those inputs.
        self.depends = list(self._behind)
        # What the backward pass reads, as positions in the inputs followed by the outputs.
        self.saved: list[int] = []
        # Where a replay finds its inputs among the same.
        self._replayed: list[int] = []
        self._resets: dict[int, int] = {}
        if self.depends:
            self._resets = resets_among(program, wrt, self.depends)
            program = recording_effects(program)
            parts = split(program, wrt, self.depends)
            count, first = len(program.body.params), len(self._program.body.results)
            self._replayed = [*range(count), *range(count + first, count + len(program.body.results))]
            program, self.saved, self._backward = parts.forward, parts.saved, compile_(parts.backward)
        self.forward = compile_(program)

    def snapshot(self, position: int, array: Operand) -> Operand:
        """What the tape keeps of an input that the caller may change. None if a copy is not worth it."""
        return array.copy() if position in self.saved or array.nbytes <= _MOST_SPARE_BYTES else None

    def record(self, inputs: list[Node], values: list[Operand], results: list[Operand]) -> Step:
        """Given the nodes that need a gradient, all inputs and outputs, and the outputs at `depends`."""
        return Step(self, (inputs, values), {}, inputs, results)

    def record_each(
        self, inputs: list[Node], values: list[Operand], outputs: list[Operand]
    ) -> dict[int, Node]:
        """The nodes at `depends`. Each leads back only to the inputs behind it, and is freed on its own."""
        behind = {position: [inputs[k] for k in ks] for position, ks in self._behind.items()}
        if len(behind) == 1:
            (only,) = behind
            step = Step(self, (inputs, values), {}, behind[only], [outputs[only]])
            nodes = {only: Node(outputs[only], step)}
        else:
            call = PersistentStep(self, (inputs, values), {}, (), [outputs[position] for position in behind])
            nodes = {
                position: Node(outputs[position], Result(Node(outputs[position], call, k), reached))
                for k, (position, reached) in enumerate(behind.items())
            }
        for position, k in self._resets.items():
            nodes[position] = Node(outputs[position], inputs[k].source, inputs[k].position)
        return nodes

    def vjp(self, back: Pullback, g: Operand, inputs: list[Node], values: list[Operand]) -> None:
        saved = [values[position] for position in self.saved]
        gradients = self._backward(saved + g if type(g) is list else [*saved, g])
        for position, x in enumerate(inputs):
            back.add(x, gradients[position])

    def recorded_vjp(self, back: Pullback, gs: list[Node], inputs: list[Node], values: list[Operand]) -> None:
        """`vjp` as a step on the tape. What was saved has no history, so the call is replayed for it."""
        data = [values[position] for position in self._replayed]
        if any(x is None for x in data):
            raise RuntimeError(
                "create_graph needs the inputs of a compiled call again, and the tape keeps no copy of an "
                f"ndarray of more than {_MOST_SPARE_BYTES:,} bytes. Make it a Tensor."
            )
        data += [size for g in gs for size in g.data.shape]
        nodes = dict(zip(self._wrt, inputs, strict=True))
        nodes |= {position: g for position, g in enumerate(gs, len(data)) if g.source is not None}
        data += [g.data for g in gs]
        variant = self._gradient.for_inputs(tuple(nodes))
        with building(None):
            outputs = variant.forward(data)
        found = variant.record_each(list(nodes.values()), data + outputs, outputs) if variant.depends else {}
        for position, x in enumerate(inputs):
            back.add(x, found.get(position) or Node(outputs[position]))

    def is_made_from(self, result: int, other: int) -> bool:
        """Whether one of the results at `depends` varies smoothly with another."""
        body = self._program.body
        later, earlier = (body.results[self.depends[k]] for k in (result, other))
        return later is not earlier and earlier in reachable([later], smooth_dependencies(body))

    @forks.cached_property
    def _gradient(self) -> TapedProgram:
        program = gradient_by_replay(self._program, self._wrt, self.depends)
        return TapedProgram(program, range(len(self._wrt)), self._compile)


class Result(Step):
    """Takes one of the results of a compiled call. It lists as its inputs those that lie behind that one."""

    __slots__ = ()

    def __init__(self, result: Node, behind: list[Node]) -> None:
        super().__init__(label, (result,), {}, [result, *behind], [result.data])

    def feeds(self, step: Step) -> bool:
        """Whether `step` takes another result of the same call, which the call made from this one."""
        if self.is_freed or not isinstance(step, Result):
            return False
        (mine,), (theirs,) = self.args, step.args
        return mine.source is theirs.source and mine.source.kind.is_made_from(theirs.position, mine.position)
