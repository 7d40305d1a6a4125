"""Splits the path through a `try` wherever data decides whether its body raises.

    try:                            if in_bounds(k):
        y = x[k]                        y = x[k]
        total += y                      total += y
    except IndexError:              else:
        total = 0                       total = 0

The trace goes on in the arm that has not raised, and fills the other when the path ends. Only the first few
errors on the body's own path get a fork from the start. The others are traps, until a run has met them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple, NoReturn, TypeVar

from ssagraph.ir import Value
from ssagraph.ops.control import Branch
from ssagraph.trace.objects.places import Place
from ssagraph.trace.state.cases import Site
from ssagraph.trace.state.context import Construct, Retry, current_trace
from ssagraph.trace.state.frames import user_frames
from ssagraph.trace.values.forms import Absent, Mismatch

from .failures import RAISED, Unreachable, as_python_raises, is_ours
from .iteration import Guarded
from .joining import State, join_arms, set_places
from .mismatches import refusal
from .traps import avoid_join, foreseen_within, one_way
from .variables import Variables
from .watching import Caught, Watcher

T = TypeVar("T")

# Each fork nests the rest of the path one deeper, and has its own copy of a handler.
_MOST_FORKS, _MOST_UNFORESEEN = 64, 16


@dataclass
class Failure:
    """An exception, with the variables of each `try` around it as they were when it arose."""

    error: BaseException
    variables: dict[Place, object]
    site: Site

    def throw(self) -> NoReturn:
        set_places(self.variables)
        raise self.error


class Handlers(NamedTuple):
    """What a `try` or a `with` does about the errors on the path through its body."""

    classes: Callable[[], Caught]
    # Without them it handles only what is raised while tracing.
    variables: Variables | None
    # Whether errors are its very purpose, so that it forks before a run has met one.
    is_expecting: bool = False


@dataclass
class _Fork:
    """An unfinished branch, of which one arm has raised."""

    branch: Branch
    constructs: Sequence[Construct]
    failed_side: int
    failure: Failure
    site: Site
    # What the places that the failed arm changed hold at its end.
    changes: dict[Place, object]
    # Leaves the other arm.
    leave: Callable[[], None]


class Path(Watcher):
    """The way through the body of a `try`, or through an arm, an iteration or a handler inside one.

    `parent` is the path to which its failures can be passed on, if there is one.
    """

    def __init__(self, parent: Path | None, handlers: Handlers | None = None) -> None:
        self._trace = trace = current_trace()
        super().__init__(trace.builder)
        self._parent, self._handlers = parent, handlers
        self._outer = innermost_path()
        self.forks: list[_Fork] = []
        self._construct, self._nesting = trace.open[-1], trace.builder.nesting
        self._depth = sum(1 for _ in user_frames())
        self._first_change = len(self._construct.announced)

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._trace.builder.watcher = self
        try:
            yield
        finally:
            self._trace.builder.watcher = self._outer

    @property
    def is_here(self) -> bool:
        """Whether the trace is on this very path, and not in a branch or a loop on it."""
        return self._trace.open[-1] is self._construct and self._trace.builder.nesting == self._nesting

    def variables(self) -> dict[Place, object]:
        """What the handlers that a failure here may reach would see."""
        own = self._handlers and self._handlers.variables
        held: dict[Place, object] = {x: x.get() for x in own.places.values()} if own else {}
        return self._parent.variables() | held if self._parent else held

    def classes(self) -> Caught:
        return tuple(x.classes() for x in (self._handlers, self._outer) if x is not None)

    def awaited(self) -> Caught:
        outer, handlers = self._outer.awaited() if self._outer else (), self._handlers
        if handlers is None or handlers.variables is None:
            return outer
        own = handlers.classes()
        return (own, outer) if handlers.is_expecting or not issubclass(BaseException, own) else outer

    def can_fork(self, error: BaseException, *, is_foreseen: bool) -> bool:
        # A `for` on the way to the handler may have caught this.
        if isinstance(error, StopIteration) or not self._reaches(error):
            return False
        if is_foreseen:
            return len(self.forks) < _MOST_FORKS
        is_expected = self._handlers is not None and self._handlers.is_expecting and self._has_handler(error)
        return is_expected and self._trace.hints.may_fork and len(self.forks) < _MOST_UNFORESEEN

    def catching(self, action: Callable[[], T]) -> T | Failure:
        """Trace `action`, in an arm that starts on this path or on the path itself."""
        try:
            return action()
        except RAISED as error:
            if is_ours(error):
                raise
            raised = as_python_raises(error)
            if not self.can_fork(raised, is_foreseen=bool(foreseen_within())):
                raise
            return self._failure(raised)

    def fork_unless(self, condition: Value, error: BaseException | Failure) -> None:
        failure = error if isinstance(error, Failure) else self._failure(error)
        passes = one_way(condition, usually=not foreseen_within())
        if passes is None:
            branch = Branch(condition)
            self.fork(branch, [Construct(scope) for scope in branch.arms], 1, failure, {})
        elif not passes:
            failure.throw()

    def fork(
        self,
        branch: Branch,
        constructs: Sequence[Construct],
        failed_side: int,
        failure: Failure,
        changes: dict[Place, object],
    ) -> None:
        """Go on in the arm that has not failed."""
        trace, going_on, stack = self._trace, constructs[1 - failed_side], ExitStack()
        # A statement may have announced a change already, and make it only after the fork.
        announced = self._announced()
        going_on.journal.update({x: x.get() for x in announced if isinstance(x, Place)})
        going_on.announced += announced
        stack.enter_context(trace.inside(going_on))
        going_on.depth = self._depth
        self.forks.append(_Fork(branch, constructs, failed_side, failure, trace.site(), changes, stack.close))
        self._construct, self._nesting, self._first_change = going_on, trace.builder.nesting, 0
        trace.has_forked = True

    def join(
        self,
        outcome: State | Absent,
        recover: Callable[[Failure], State | Absent],
        returns: Sequence[str] | None = None,
    ) -> State | Absent:
        """Finish the forks, innermost first. The path ends in `outcome`, and `recover` traces the others."""
        for thing in self._announced() if self.forks else ():
            if isinstance(thing, Guarded):
                self._trace.freeze(thing)  # How far it has come depends on data.
        while self.forks:
            fork = self.forks.pop()
            side = fork.failed_side
            fork.leave()
            outcomes, changes = [outcome], [fork.constructs[1 - side].undo()]
            before = self.variables()
            # A failure sets variables that may also be carried as places.
            for place in before.keys() & fork.constructs[1 - side].journal.keys():
                fork.constructs[side].journal.setdefault(place, place.get())
            with self._trace.inside(fork.constructs[side]):
                set_places(fork.changes)
                outcomes.insert(side, recover(fork.failure))
            changes.insert(side, fork.constructs[side].undo())
            set_places(before)
            try:
                outcome = join_arms(fork.branch, fork.constructs, outcomes, changes, returns)
            except Unreachable:
                outcome = Absent.UNSET
            except Mismatch as mismatch:
                reason = refusal(mismatch, "and an exception decides which", "on both paths")
                raise Retry if avoid_join(fork.site, reason, mismatch) else reason from None
        return outcome

    def abandon(self) -> None:
        """Leave the arms that are still open."""
        while self.forks:
            self.forks.pop().leave()

    def _failure(self, error: BaseException) -> Failure:
        return Failure(error, self.variables(), self._trace.site())

    def _has_handler(self, error: BaseException) -> bool:
        return self._handlers is not None and isinstance(error, self._handlers.classes())

    def _reaches(self, error: BaseException) -> bool:
        """Whether forks can take an error from here to its handler."""
        if self._handlers is not None and self._handlers.variables is None:
            return False
        return self._has_handler(error) or (self._parent is not None and self._parent._reaches(error))

    def _announced(self) -> list[object]:
        """The places and objects that the path has set about changing."""
        return self._construct.announced[self._first_change :]


def innermost_path() -> Path | None:
    watcher = current_trace().builder.watcher
    return watcher if isinstance(watcher, Path) else None


def path_here() -> Path | None:
    path = innermost_path()
    return path if path and path.is_here else None
