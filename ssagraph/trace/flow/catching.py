"""Splits the path through a `try` wherever data decides whether its body raises.

    try:                            if in_bounds(k):
        y = x[k]                        y = x[k]
        total += y                      total += y
    except IndexError:              else:
        total = 0                       total = 0

The trace goes on in the arm that has not raised. `handlers.py` fills the other when the statement ends.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from ssagraph.ir import Operand, Value
from ssagraph.ops.control import Branch
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.objects.places import Place
from ssagraph.trace.state.context import Construct, current_trace, user_frames
from ssagraph.trace.values.text import text

from .failures import as_python_raises, is_ours
from .variables import Variables

# Each fork nests the rest of the body one deeper, and has its own copy of a handler.
_MOST_FORKS = 16

_INNERMOST: ContextVar[Catcher | None] = ContextVar("catcher", default=None)


@dataclass
class Failure:
    """An exception, with the variables of the `try` as they were when it arose."""

    error: Exception
    variables: dict[Hashable, object]


@dataclass
class Fork:
    """An unfinished branch, of which one arm has raised."""

    branch: Branch
    constructs: Sequence[Construct]
    failed_side: int
    failure: Failure
    # What the places that the failed arm changed hold at its end.
    changes: dict[Place, object]
    # Leaves the other arm.
    leave: Callable[[], None]


class Catcher:
    """The forks of one `try`. Without its `variables` it makes none."""

    def __init__(self, catches: Callable[[Exception], bool], variables: Variables | None) -> None:
        self._trace = trace = current_trace()
        self._catches = catches
        self._variables = variables if trace.hints.may_fork else None
        self.forks: list[Fork] = []
        self._construct, self._nesting = trace.open[-1], trace.builder.nesting
        self._depth = sum(1 for _ in user_frames())
        self._first_change = len(self._construct.announced)
        self._passed: set[Value] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        builder, token = self._trace.builder, _INNERMOST.set(self)
        previous, builder.before_check = builder.before_check, self._fork_at_check
        try:
            yield
        finally:
            builder.before_check = previous
            _INNERMOST.reset(token)

    def can_fork(self) -> bool:
        """Whether the trace is on the body's own path, and not in a branch or a loop on data."""
        trace = current_trace()
        is_here = trace.open[-1] is self._construct and trace.builder.nesting == self._nesting
        return is_here and self._variables is not None and len(self.forks) < _MOST_FORKS

    def failure(self, error: Exception) -> Failure | None:
        """For an exception that arises now, if a handler is to get it."""
        # `hasattr` or a `for` on the way to the handler would have caught these.
        if self._variables is None or is_ours(error) or isinstance(error, (AttributeError, StopIteration)):
            return None
        error = as_python_raises(error)
        return Failure(error, self._variables.snapshot()) if self._catches(error) else None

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
        announced = self.announced()
        going_on.journal.update({x: x.get() for x in announced if isinstance(x, Place)})
        going_on.announced += announced
        stack.enter_context(trace.inside(going_on))
        going_on.depth = self._depth
        self.forks.append(Fork(branch, constructs, failed_side, failure, changes, stack.close))
        self._construct, self._nesting, self._first_change = going_on, trace.builder.nesting, 0
        trace.has_forked = True

    def abandon(self) -> None:
        """Leave the arms that are still open."""
        while self.forks:
            self.forks.pop().leave()

    def announced(self) -> list[object]:
        """The places and objects that the body has set about changing."""
        return self._construct.announced[self._first_change :]

    def _fork_at_check(self, condition: Operand, *values: Operand, error: Exception) -> None:
        if not isinstance(condition, Value) or condition in self._passed or not _is_pythons(error):
            return
        if self.can_fork() and (failure := self.failure(error)):
            failure.error = type(error)(text(str.format, error.args[0], *map(wrap, values)))
            branch = Branch(condition)
            self._passed.add(condition)
            self.fork(branch, [Construct(scope) for scope in branch.arms], 1, failure, {})


def catcher_here() -> Catcher | None:
    """The innermost `try`, if it can fork where the trace stands."""
    catcher = _INNERMOST.get()
    return catcher if catcher and catcher.can_fork() else None


def _is_pythons(error: Exception) -> bool:
    """Whether plain Python fails at such a check too. Its ints have no limit, and it reads names earlier."""
    if isinstance(error, OverflowError):
        return error.args[0] in ("math range error", "Result too large")
    return not isinstance(error, NameError)
