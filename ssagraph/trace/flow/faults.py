"""Tells a fault of the compiler from an exception that the user's function would raise too.

Rules raise NumPy's exceptions on purpose, by `raise` or by handing the user's operation to Python or NumPy.
"""

from __future__ import annotations

import contextlib
import dis
import re
import traceback
from collections.abc import Iterator
from types import TracebackType

from ssagraph.errors import CompileError, Location
from ssagraph.ir import IRError, Operation
from ssagraph.trace.arrays.handles import Variant
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.frames import is_user_frame

from .wording import reworded

# What a mistake in Python code tends to raise.
_MISTAKES = TypeError, LookupError, AttributeError, NameError, ValueError, StopIteration, NotImplementedError
# The parts that only keep the compiler's books, and perform none of the user's operations.
_BOOKKEEPING = (
    *(f"ssagraph.{package}." for package in ("ir", "analysis", "transforms", "memory", "loops", "codegen")),
    *(f"ssagraph.{package}." for package in ("runtime", "transpile", "trace.arrays")),
    *(f"ssagraph.trace.boundary.{name}" for name in ("changes", "cleanups", "exports", "makers", "results")),
    *(f"ssagraph.trace.containers.{name}" for name in ("arenas", "columns", "growing", "stores")),
    *(f"ssagraph.trace.flow.{name}" for name in ("aliases", "exits", "joining", "junction", "swaps")),
    *(f"ssagraph.trace.values.{name}" for name in ("forms", "parts")),
)
# An exception of a class that these define is a signal between parts of the compiler.
_PRIVATE = *_BOOKKEEPING, "ssagraph.ops.", "ssagraph.library."
# Those that index the user's containers and read their attributes.
_FORWARDING = "ssagraph.trace.language.", "ssagraph.library.numpy.mapping", "ssagraph.trace.flow.choices"
# How Python complains of a class that stands for nothing of the user's, or of a call of a private function.
_OWN_COMPLAINT = re.compile(r"'(Value|Operation|Region|Cell|Absent|Span|View)'|^_\w+\(\) (takes|missing|got)")


def is_fault(error: BaseException) -> bool:
    """For an exception met while tracing. It is judged by the last of our own lines that it came through."""
    if type(error).__module__.startswith(_PRIVATE) and not isinstance(error, IRError):
        return True
    entry, is_innermost = None, False
    for later in _entries(error):
        if is_user_frame(later.tb_frame):
            entry = None
        elif is_innermost := _module(later).startswith("ssagraph."):
            entry = later
    if entry is None:
        return False
    if isinstance(error, (AssertionError, IRError)):
        return is_innermost
    instruction = _instruction(entry)
    if not isinstance(error, _MISTAKES) or instruction == "RAISE_VARARGS":
        return False
    if _module(entry).startswith(_BOOKKEEPING):
        return True
    if not is_innermost or _module(entry).startswith(_FORWARDING):
        return False
    if isinstance(error, TypeError):
        return bool(_OWN_COMPLAINT.search(str(error)))
    return "CALL" not in instruction and isinstance(error, (KeyError, AttributeError, NameError))


def is_raised_by_user(error: BaseException) -> bool:
    """Whether a `raise` statement of the user's made it."""
    *_, last = None, *_entries(error)
    return last is not None and is_user_frame(last.tb_frame) and _instruction(last) == "RAISE_VARARGS"


def is_about_variant(error: BaseException) -> bool:
    """Whether a rule raised it that was given a `Variant`, and may have taken that for some other object."""
    is_about = False
    for entry in _entries(error) if current_trace().traps.joins_variants else ():
        if is_user_frame(entry.tb_frame) or _module(entry) == "ssagraph.trace.flow.choices":
            is_about = False
        else:
            held = entry.tb_frame.f_locals.values()
            is_about |= any(Variant in map(type, x if type(x) in (tuple, list) else [x]) for x in held)
    return is_about


def as_refusal(error: BaseException, location: Location | None) -> CompileError:
    (place,) = traceback.extract_tb(error.__traceback__, limit=-1)
    summary = reworded(traceback.format_exception_only(error)[0].strip().splitlines()[0])
    return CompileError(
        f"ssagraph failed on this code, by a fault of its own: {summary} (in {place.name}, at "
        f"{place.filename}:{place.lineno})",
        "Write it in another way, or move it out of the compiled function. Please report this.",
        location,
    )


@contextlib.contextmanager
def compiling(location: Location | None) -> Iterator[None]:
    """For work that runs none of the user's code. `location` serves if no operation is being worked on."""
    try:
        yield
    except (*_MISTAKES, AssertionError, IRError) as error:
        # A bad setting is reported by a ValueError, as is a bad file.
        if isinstance(error, CompileError) or (isinstance(error, ValueError) and not is_fault(error)):
            raise
        held = [x for entry in _entries(error) for x in entry.tb_frame.f_locals.values()]
        lines = [x.location for x in held if isinstance(x, Operation) and x.location]
        raise as_refusal(error, lines[-1] if lines else location) from error


def _entries(error: BaseException) -> Iterator[TracebackType]:
    entry = error.__traceback__
    while entry is not None:
        yield entry
        entry = entry.tb_next


def _instruction(entry: TracebackType) -> str:
    return dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]]


def _module(entry: TracebackType) -> str:
    return str(dict.get(entry.tb_frame.f_globals, "__name__"))
