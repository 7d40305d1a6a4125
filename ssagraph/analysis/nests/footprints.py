"""What part of an array some code touches, and whether a copy of that part is small beside its work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Set

from ssagraph.ir.nests import Allocate, Block, Buffer, Index, Load, Storage, Store, Var, walk

from .bounds import at_most, cannot_wrap


def sole_buffers(block: Block, storages: Set[Storage]) -> dict[Storage, Buffer]:
    """Those of the storages that the block only reaches element by element, always in one sure shape."""
    found: dict[Storage, Buffer] = {}
    excluded: set[Storage] = set()
    for statement in walk(block) if storages else ():
        for buffer, *_ in statement.addresses:
            if buffer.storage in storages and (
                found.setdefault(buffer.storage, buffer) != buffer
                or buffer.storage.may_be_smaller
                or not isinstance(statement, (Allocate, Load, Store))
            ):
                excluded.add(buffer.storage)
    return {storage: buffer for storage, buffer in found.items() if storage not in excluded}


def extent(subscripts: Iterable[Index], size: Index, varying: Set[Var]) -> Index:
    """A length from the start of an axis that holds these subscripts, for any values of the `varying`."""
    stops = {size if (x := (-y - 1).lower_bound(varying)) is None else -x for y in subscripts}
    longest = next((x for x in stops if all(at_most(other, x) for other in stops)), size)
    return longest if cannot_wrap(longest) and not at_most(size, longest) else size


def grows_no_faster(size: Index, work: Index) -> bool:
    """Whether `size` is at most some multiple of `work`, however large the variables are."""
    terms = [Counter(factors) for factors, c in work.terms.items() if c > 0]
    return all(any(Counter(factors) <= term for term in terms) for factors, c in size.terms.items() if c > 0)
