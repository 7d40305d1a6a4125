"""How NumPy runs the operations of a kernel: with no view that it can do without, and few temporaries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ssagraph.analysis.ownership import arrays_in, root_of
from ssagraph.ir import Operand, Operation, Shape, Span, Value, is_literal, type_of
from ssagraph.ops.definition import WriteOperation, made_by
from ssagraph.ops.gathering import index_get
from ssagraph.ops.planning import fused
from ssagraph.ops.pointwise import Cast, Pointwise
from ssagraph.ops.products import Matmul
from ssagraph.ops.reductions import Reduction
from ssagraph.ops.shapes import broadcast
from ssagraph.ops.slicing import Index, SliceWrite


@dataclass
class Step:
    operation: Operation
    # The operation's, but some are not yet broadcast.
    args: tuple[Operand, ...]
    results: list[Value]
    # Whether an update may overwrite its array.
    in_place: bool = True
    # An operand in whose buffer the result may be put.
    out: Value | None = None
    # The temporaries that no later step reads.
    dead: list[Value] = field(default_factory=list)


def steps_of(operation: Operation, spare: Sequence[Value]) -> list[Step]:
    """`spare` are the buffers from outside that nothing reads afterwards."""
    *members, root = operation.regions[0].operations if operation.kind is fused else [operation]
    temporaries = {result for member in members for result in member.results}
    steps = [Step(root, _unbroadcast(root, temporaries), operation.results)]
    needed = set(arrays_in(steps[0].args))
    for member in reversed(members):
        if not member.result.type.shape or member.result in needed:
            steps.append(Step(member, _unbroadcast(member, temporaries), member.results))
            needed.update(arrays_in(steps[-1].args))
    _end_lives(steps, temporaries, spare)
    return steps[::-1]


def _end_lives(backward: list[Step], temporaries: set[Value], spare: Sequence[Value]) -> None:
    """At its last read an array is dropped, and overwritten if no view of it is still to be read."""
    read: set[Value] = set()
    viewed: set[Value] = set()
    for step in backward:
        operands = list(dict.fromkeys(arrays_in(step.args)))
        viewed.update(base for x in operands for base in _bases(x, temporaries))
        dying = [x for x in operands if x not in read]
        read.update(operands)
        step.dead = [x for x in dying if x in temporaries]
        free = [x for x in dying if (x in temporaries or x in spare) and x not in viewed and _is_new(x)]
        step.out = next((x for x in free if [x.type] == [result.type for result in step.results]), None)


def _bases(x: Operand, temporaries: set[Value]) -> Iterator[Operand]:
    """If `x` is a view: the array that it shows, and so on while that is a view too."""
    while x in temporaries and x.operation.kind.is_view:
        x = x.operation.array
        yield x


def is_plain(index: Index) -> bool:
    """Whether NumPy's slices can say the same: no step may be 0."""
    return bool(index) and all(is_literal(x.step) and x.step != 0 for x in index if isinstance(x, Span))


def _is_new(x: Value) -> bool:
    """Whether the array is known to be a writable one that NumPy made for this value alone."""
    kind = x.operation and root_of(x.operation).kind
    return isinstance(kind, (Pointwise, Cast, Reduction, Matmul)) or kind is index_get


def _unbroadcast(operation: Operation, temporaries: set[Value]) -> tuple[Operand, ...]:
    """The arguments, without the broadcasts that NumPy would do by itself."""

    def narrow(x: Operand) -> Operand:
        widening = made_by(x, broadcast) if x in temporaries else None
        return widening.array if widening and not type_of(widening.array).weak else x

    kind, args = operation.kind, operation.args
    if isinstance(kind, SliceWrite) and isinstance(operation, WriteOperation) and is_plain(operation.index):
        return operation.array, operation.index, narrow(operation.value)
    if isinstance(kind, Pointwise):
        narrowed = tuple(map(narrow, args))
        if _fill([type_of(x).shape for x in narrowed], operation.result.type.shape):
            return narrowed
    return args


def _fill(shapes: list[Shape], target: Shape) -> bool:
    """Whether broadcasting these shapes together gives all of `target`."""
    return all(
        any(len(shape) >= place and shape[-place] == size for shape in shapes)
        for place, size in enumerate(reversed(target), start=1)
    )
