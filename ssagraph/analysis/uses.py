"""Use lists: who uses each value.

They are built in one walk, and describe the region as it was then. Lists kept on the values would go stale:
passes drop operations without notice, and regions that are built on the side share values with the program.
"""

from __future__ import annotations

from collections import defaultdict
from typing import TypeAlias

from ssagraph.ir import Operation, Region, Value, values_in

# An operation that has the value among its operands, or a region that yields it.
User: TypeAlias = Operation | Region


def users(region: Region) -> defaultdict[Value, list[User]]:
    """The users of each value in `region`, at any depth: in program order, and once for each use.

    To be the size in an operand's type is not a use.
    """
    found: defaultdict[Value, list[User]] = defaultdict(list)

    def visit(region: Region) -> None:
        for operation in region.operations:
            for value in operation.operands:
                found[value].append(operation)
            for nested in operation.regions:
                visit(nested)
        for value in values_in(region.results):
            found[value].append(region)

    visit(region)
    return found
