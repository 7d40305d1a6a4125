"""`CompileError`, and the source locations that errors and operations carry."""

from __future__ import annotations

import contextlib
import functools
import inspect
import linecache
from collections.abc import Iterable, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple, TypeAlias, TypeVar

# Where the user's code stands: the file, line and instruction of each of its frames, innermost first.
Site: TypeAlias = tuple[tuple[str, int, int], ...]
E = TypeVar("E", bound=BaseException)


class Location(NamedTuple):
    """A line of the user's source."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def text(self) -> str:
        """The source line, or "" if it cannot be read."""
        return linecache.getline(self.file, self.line).strip()

    def describe(self) -> str:
        """The location as a traceback shows it."""
        return f'  File "{self.file}", line {self.line}\n    {self.text}'.rstrip()


class PackageLocation(Location):
    """A line of an installed package, which equals the plain one."""

    # The user's own line, which led there.
    caller: Location

    def describe(self) -> str:
        return f"{self.caller.describe()}\n{super().describe()}"


def innermost(locations: Iterable[Location]) -> Location | None:
    """The first of the lines of a call stack, which also names the user's own if it is a package's."""
    remaining = iter(locations)
    first = next(remaining, None)
    if first is None or not is_installed(first.file):
        return first
    if (own := next((location for location in remaining if not is_installed(location.file)), None)) is None:
        return first
    location = PackageLocation(*first)
    location.caller = own
    return location


@functools.cache
def is_installed(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)


class Case(NamedTuple):
    """Something rare that a program leaves out, such as an exception of some class."""

    # Empty if it may happen anywhere.
    site: Site
    what: object
    # The numbers that the trap showed.
    values: tuple[int, ...] = ()

    def is_within(self, site: Site) -> bool:
        """Whether it happens in the statement at `site`, or in what that calls."""
        return self.site[len(self.site) - len(site) :] == site


class CompileError(Exception):
    """ssagraph cannot compile this code so that it behaves as it does under NumPy."""

    def __init__(self, cause: str, way_out: str = "", location: Location | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.way_out = way_out
        self.location = location
        # For a trap: the case that the program leaves out, and that another trace may serve.
        self.case: Case | None = None
        # The class of what a rule has refused, if NumPy would make an array of objects or strings of that.
        self.not_numbers: type | None = None
        # What else in the function is unsupported, and where.
        self.others: list[tuple[str, Location]] = []

    def __str__(self) -> str:
        where = self.location.describe() if self.location else ""
        others = [
            f"  {at.caller}: {what}, at {at}" if isinstance(at, PackageLocation) else f"  {at}: {what}"
            for what, at in self.others
        ]
        heading = "Also unsupported, if it is reached:" if others else ""
        return "\n".join(part for part in (self.cause, where, self.way_out, heading, *others) if part)


def trap_for(case: Case, refusal: CompileError) -> CompileError:
    """A copy of `refusal` for a `check`, which makes that a trap."""
    trap = duplicate(refusal)
    trap.args, trap.case = (refusal.cause.replace("{", "{{").replace("}", "}}"),), case
    return trap


def out_of_memory(size: int, purpose: str, location: Location | None = None) -> MemoryError:
    """The error for `size` bytes that could not be had, in the words of NumPy's."""
    power = min(max(size.bit_length() - 1, 0) // 10, 6)
    amount = f"{size / 1024**power:.4g} {' KMGTPE'[power]}iB ({size} bytes)" if power else f"{size} bytes"
    error = MemoryError(f"Unable to allocate {amount} for {purpose}")
    blame(error, location)
    return error


def duplicate(error: E) -> E:
    """A copy of `error`, for one run to raise and annotate.

    `copy.copy` obeys `copyreg`, where Dask registers reducers that drop an exception's slots.
    """
    kind = type(error)
    twin = kind.__new__(kind, *error.args)
    object.__setattr__(twin, "args", error.args)
    vars(twin).update(vars(error))
    twin.__cause__ = error.__cause__
    if hasattr(error, "__notes__"):
        vars(twin)["__notes__"] = list(error.__notes__)
    for name, slot in inspect.getmembers(kind, inspect.ismemberdescriptor):
        with contextlib.suppress(AttributeError):  # The slot is empty, or read-only and set by `__new__`.
            # `OSError` prints a field that was set to None, so an equal one is left alone.
            if not hasattr(twin, name) or getattr(twin, name) is not getattr(error, name):
                slot.__set__(twin, getattr(error, name))
    return twin


def parts_of(error: BaseException) -> list[Any]:
    """Its arguments, its attributes and its cause."""
    return [*error.args, *vars(error).values(), error.__cause__]


def with_parts(error: E, parts: Sequence[Any]) -> E:
    """A copy of `error` that holds these in place of its own `parts_of`."""
    twin, count = duplicate(error), len(error.args)
    object.__setattr__(twin, "args", tuple(parts[:count]))
    vars(twin).update(zip(vars(error), parts[count:-1], strict=True))
    twin.__cause__, twin.__suppress_context__ = parts[-1], error.__suppress_context__
    return twin


def blame(error: BaseException, location: Location | None, *, reword: bool = True) -> None:
    """Make `error` name the user's line: in its message, or with `reword` off in a note below it."""
    if location is None:
        return
    if isinstance(error, CompileError):
        error.location = error.location or location
    elif reword and str(error) and error.args == (str(error),):
        error.args = (f"{error}\n{location.describe()}",)
    else:
        error.add_note(location.describe())
