"""Finds the sums of ints that may pass 64 bits in a loop. Unrolled, the loop may compute them as constants.

Every counter has that limit, and hardly any meets it. It takes large terms, or a sum that feeds both of its
own operands, as in `n += n` or `a, b = b, a + b`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ssagraph.ir import INT, Operand, Operation, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import IfOperation

# No list is long enough for smaller terms to add up to 2**63.
_LARGE = 2**40


def is_large(x: object) -> bool:
    return type(x) is int and abs(x) > _LARGE


def may_overflow(
    body: Sequence[Operation], carried: Iterable[tuple[Operand, Operand]], has_large_ints: bool
) -> bool:
    """`carried` has each operand as an iteration starts, and as it ends."""
    sums = [op for op in body if op.kind in (ew.add, ew.subtract) and op.results[0].type == INT]
    users: defaultdict[Value, list[Value]] = defaultdict(list)
    for source, user in (*_flows(body), *[(end, start) for start, end in carried]):
        if isinstance(source, Value) and isinstance(user, Value) and user.type == INT:
            users[source].append(user)
    for op in sums:
        fed = _reached(op.results[0], users)
        count = sum(isinstance(x, Value) and x in fed for x in op.args)
        if count == 2 or (count and (has_large_ints or any(map(is_large, op.args)))):
            return True
    return False


def _flows(body: Iterable[Operation]) -> Iterator[tuple[Operand, Operand]]:
    for op in body:
        if isinstance(op, IfOperation):
            for arm in op.regions:
                yield from zip(arm.results, op.results, strict=False)
        else:
            yield from ((arg, result) for result in op.results if result.type == INT for arg in op.args)


def _reached(start: Value, users: Mapping[Value, Sequence[Value]]) -> set[Value]:
    found, pending = set(), list(users.get(start, ()))
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += users.get(value, ())
    return found
