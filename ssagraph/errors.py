"""`CompileError`, and the source locations that errors and operations carry."""

import contextlib
import inspect
import linecache
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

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


class CompileError(Exception):
    """ssagraph cannot compile this code so that it behaves as it does under NumPy."""

    def __init__(self, cause: str, way_out: str = "", location: Location | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.way_out = way_out
        self.location = location
        # For a trap: the case that the program leaves out, and that another trace may serve.
        self.case: Hashable = None
        # What else in the function is unsupported, and where.
        self.others: list[tuple[str, Location]] = []

    def __str__(self) -> str:
        where = self.location.describe() if self.location else ""
        others = [f"  {location}: {what}" for what, location in self.others]
        heading = "Also unsupported, if it is reached:" if others else ""
        return "\n".join(part for part in (self.cause, where, self.way_out, heading, *others) if part)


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
