"""`f.explain(*args)`: what became of each source line."""

from __future__ import annotations

import inspect
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from ssagraph.analysis.ownership import root_of
from ssagraph.errors import Location
from ssagraph.ir import Operand, Region, Value, functions_in, type_of
from ssagraph.ir.printer import printable
from ssagraph.ir.references import name_of
from ssagraph.loops.lowering import calls_back
from ssagraph.memory.buffers import Plan
from ssagraph.ops.calls import calls_in
from ssagraph.ops.control import LoopOperation, if_
from ssagraph.ops.definition import applies, made_by
from ssagraph.ops.foreign import Foreign
from ssagraph.ops.gathering import index_get
from ssagraph.ops.slicing import append, set_slice, slice_
from ssagraph.ops.tapes import tape
from ssagraph.ops.unwinding import attempt, attempted, report, reraise
from ssagraph.trace.tracer import Traced

from .specialisation import Specialisation

# A line, a topic, and what there is to say.
Finding: TypeAlias = tuple[Location | None, str, str]

_TOPICS = ("loop", "unrolled", "numpy", "copy", "tape")
# These are reported only where there are any.
_RARE_TOPICS = ("call", "refused")


class Explanation(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def explain(specialisation: Specialisation, backend: str) -> Explanation:
    traced, plan = specialisation.traced, specialisation.executable.plan
    findings = [*_unrolled(traced), *_refusals(traced)]
    for body in [*(function.body for function in functions_in(traced.program.body)), traced.program.body]:
        findings += [*_loops(body), *_tapes(body, [], set())]
    for own in plan.with_callees():
        findings += [*_calls(own), *_copies(own), *(_callbacks(own) if backend == "native" else ())]
    by_line: defaultdict[Location | None, Counter[tuple[str, str]]] = defaultdict(Counter)
    for location, topic, text in sorted(
        findings, key=lambda finding: (_TOPICS + _RARE_TOPICS).index(finding[1])
    ):
        by_line[location][topic, text] += 1

    where = (
        "in native code" if backend == "native" else "in the interpreter, where NumPy runs every operation"
    )
    lines = [f"{traced.program.name}, {where}"]
    if traced.is_provisional:
        lines.append("Some paths end at Python that no call has reached yet. Call it to see the rest.")
    for location in sorted(by_line, key=lambda location: (location is None, location)):
        lines += ["", f"{location}: {location.text}" if location else "On no one line"]
        for (topic, text), count in by_line[location].items():
            lines.append(f"  {topic:<9} {text}{f' ({count} places)' if count > 1 else ''}")
    if absent := [topic for topic in _TOPICS if all(topic != finding[1] for finding in findings)]:
        lines += ["", f"None of: {', '.join(t for t in absent if t != 'numpy' or backend == 'native')}"]
    return Explanation("\n".join(map(printable, lines)))


def _calls(plan: Plan) -> Iterator[Finding]:
    for operation in calls_in(plan.program.body):
        yield operation.location, "call", f"{operation.callee.name} stays a function, which is compiled once"


def _loops(body: Region) -> Iterator[Finding]:
    for operation in body.walk():
        if isinstance(operation, LoopOperation):
            count = _trip_count(operation)
            how_often = "as many iterations as a run needs" if count is None else _iterations(count)
            yield operation.location, "loop", f"stays a loop, of {how_often}"


def _unrolled(traced: Traced) -> Iterator[Finding]:
    for location, (count, cause) in traced.progress.unrolled.items():
        yield location, "unrolled", f"{_iterations(count)}, because {cause}"


def _refusals(traced: Traced) -> Iterator[Finding]:
    for location, cause in dict.fromkeys((error.location, error.cause) for error in traced.deferred):
        yield location, "refused", f"if a run gets here: {cause}"


def _callbacks(plan: Plan) -> Iterator[Finding]:
    for callback in map(root_of, filter(calls_back, plan.program.body.walk())):
        if callback.kind in (report, reraise):
            continue  # Only a failure gets to them.
        operation = attempted(callback) if callback.kind is attempt else callback
        name = (
            name_of(inspect.unwrap(operation.attrs["function"]))
            if isinstance(operation.kind, Foreign)
            else operation.kind.name
        )
        yield operation.location, "numpy", f"{name} is called through Python, and holds the interpreter lock"


def _copies(plan: Plan) -> Iterator[Finding]:
    for operation, reason in plan.copies.items():
        (source,) = operation.args
        location = operation.location or (source.operation and source.operation.location)
        if 0 not in source.type.shape:
            yield location, "copy", f"{_described(source)} is copied, because {reason}"


def _tapes(region: Region, counts: list[int | None], blocks: set[Operand]) -> Iterator[Finding]:
    """`counts` are those of the loops around the region. `blocks` collects the versions of indexed tapes."""
    for operation in region.operations:
        if operation.kind is tape and operation.result.name == "tape":
            blocks.add(operation.result)
        elif applies(operation, set_slice) and operation.array in blocks:
            blocks.add(operation.result)
            yield operation.location, "tape", _kept(operation.value, counts)
        elif applies(operation, append) and operation.result.name == "tape" and operation.value not in blocks:
            yield operation.location, "tape", _kept(operation.value, counts)
        own = []
        if isinstance(operation, LoopOperation):
            own = [_trip_count(operation)]
            for init, *versions in zip(operation.inits, operation.params, operation.finals, strict=True):
                blocks.update(versions if init in blocks else ())
        for nested in operation.regions:
            yield from _tapes(nested, counts + own, blocks)
            if operation.kind is if_:
                blocks.update(
                    r for r, x in zip(operation.results, nested.results, strict=True) if x in blocks
                )


def _kept(x: Operand, counts: list[int | None]) -> str:
    factors = [*counts, *type_of(x).shape, type_of(x).dtype.itemsize]
    known = [factor for factor in factors if isinstance(factor, int)]
    total = f", up to {_size(math.prod(known))} in all" if len(known) == len(factors) else ""
    return f"keeps {_described(x)}{' per iteration' * bool(counts)}{total}"


def _trip_count(loop: LoopOperation) -> int | None:
    return None if isinstance(loop.count, Value) else loop.count


def _iterations(count: int) -> str:
    return f"{count:,} iteration{'s' * (count != 1)}"


def _described(x: Operand) -> str:
    """By the user's name for it, or else by what made it."""
    if isinstance(x, Value) and x.name:
        return f"`{x.name}` ({x.type})"
    if part := made_by(x, slice_, index_get):
        name = getattr(part.array, "name", None)
        return f"part of {f'`{name}`' if name else 'an array'} ({x.type})"
    source = root_of(x.operation).kind.name if isinstance(x, Value) and x.operation else None
    return f"the result of {source} ({x.type})" if source else f"a value ({type_of(x)})"


def _size(count: int) -> str:
    power = min(int(math.log10(max(count, 1))) // 3, 4)
    return f"{count / 1000**power:.3g} {('bytes', 'kB', 'MB', 'GB', 'TB')[power]}"
