"""The module `warnings`: the user's own warnings, and the filters that a compiled function adds."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import NoReturn

from ssagraph.errors import CompileError
from ssagraph.ops.warning import Filter
from ssagraph.trace.flow.traps import expect
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.standins import Function
from ssagraph.trace.objects.typing import BoolLike, IntLike
from ssagraph.trace.rules import OBJECTS, implements, require_default
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.float_errors import HAS_STRICT_FILTER
from ssagraph.trace.state.frames import is_shown
from ssagraph.trace.state.known import known
from ssagraph.trace.state.warning import FILTERS, site_of
from ssagraph.trace.values.text import Deferred

from .contextlib import Body, Manager


class _Recording(list[Filter]):
    """The filters of a block that records its warnings, and so shows none."""


class _Record:
    """Stands for the list of recorded warnings."""

    def refuse(self, *_: object) -> NoReturn:
        cause = "reading the warnings that `catch_warnings` has recorded is not supported"
        raise CompileError(cause, 'Use simplefilter("error"), and catch the warning with `except`.')

    __bool__ = __eq__ = __getitem__ = __iter__ = __len__ = __repr__ = export = refuse


OBJECTS[_Record] = _Record.refuse


@implements(warnings.catch_warnings)
def catch_warnings(
    *, record: BoolLike = False, action: str | None = None, category: type[Warning] = Warning
) -> Manager:
    is_recording = bool(known(record, "`record`"))

    def run(body: Body) -> None:
        filters: list[Filter] = _Recording([("ignore", "", Warning, "")]) if is_recording else []
        current_trace().note_birth(filters)
        token = FILTERS.set((*FILTERS.get(), filters))
        try:
            if action is not None:
                simplefilter(action, category)
            body(_Record() if is_recording else None)
        finally:
            FILTERS.reset(token)

    return Manager(run)


@implements(warnings.simplefilter)
def simplefilter(action: str, category: type[Warning] = Warning) -> None:
    filterwarnings(action, category=category)


@implements(warnings.filterwarnings)
def filterwarnings(
    action: str, message: str = "", category: type[Warning] = Warning, module: str = ""
) -> None:
    require_default("action", action, "ignore", "always", "default", "once", "module", "error")
    if action != "error" and any(isinstance(filters, _Recording) for filters in FILTERS.get()):
        action = "ignore"
    if FILTERS.get():
        current_trace().allow_change(FILTERS.get()[-1], "the warning filters")
        FILTERS.get()[-1].append((action, message, category, module))
    else:
        if action == "error" and issubclass(RuntimeWarning, category):
            HAS_STRICT_FILTER.set(True)
        Deferred(warnings.filterwarnings, action, message, category, module).emit()


@implements(warnings.warn, takes_mixed=True)
def warn(message: object, category: type[Warning] | None = None, stacklevel: IntLike = 1) -> None:
    frames, level = list(_call_stack()), max(known(stacklevel, "`stacklevel`"), 1) - 1
    site = (
        site_of(frames[level]) if level < len(frames) else site_of(None)._replace(level=level - len(frames))
    )

    def give(message: object) -> None:
        site.call(warnings.warn, message, category)

    trace = current_trace()
    if trace.builder.watcher is not None and any(entry[0] == "error" for entry in site.filters):
        expect(category or UserWarning)
    Deferred(give, message).emit()


def _call_stack() -> Iterator[FrameType]:
    """The frames that the user's code would have, innermost first.

    The body of a branch or a loop has a frame too, which stands for that of the function around it.
    """
    frame, has_left_function = inspect.currentframe(), True
    while frame is not None:
        if is_shown(frame):
            if has_left_function:
                yield frame
            has_left_function = False
        has_left_function |= frame.f_code in (call.__code__, Function.__call__.__code__)
        frame = frame.f_back
