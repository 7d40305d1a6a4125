"""What the tracer's lower layers know of a list, a dict or a set whose contents only a run knows."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple


class Site(NamedTuple):
    """Where containers or objects are made. One call, such as a deep copy, may make several kinds."""

    place: Hashable
    kind: type


class Storage:
    """Where the items of one container are, or those of a whole pool of containers."""

    kind: type
    site: Hashable
    # The call that it lasts for.
    call: object

    @property
    def is_alive(self) -> bool:
        """Whether it was made in a branch or a loop that is still open."""
        raise NotImplementedError

    def share_with(self, other: object) -> None:
        """Start the trace again, unless this is a pool and so is `other`, which may be a plain container."""
        raise NotImplementedError


class TracedContainer:
    """Paths can meet with different ones from one pool, since those differ only in their `number`."""

    def __init__(self, storage: Any, number: object = None) -> None:
        self.storage = storage
        self.number = number

    def is_same(self, other: object) -> Any:
        """For one in a pool: `self is other`."""
        return (
            isinstance(other, TracedContainer)
            and other.storage is self.storage
            and other.number == self.number
        )

    @property
    def parts(self) -> dict[str, object] | None:
        """If it is in a pool: the arguments that make it again."""
        return None if self.number is None else {"storage": self.storage, "number": self.number}
