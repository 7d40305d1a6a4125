"""`class` statements. Python makes a real class, whose methods are rewritten and may hold stand-ins."""

from __future__ import annotations

import contextlib
import sys
import types
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import LOCAL_CLASSES, defines, member_of
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.frames import user_frames


class _Body(dict[str, object]):
    """The variables of a class body, from which Python would read globals without fetching them."""

    def __missing__(self, name: str) -> object:
        frame = sys._getframe(1)
        if name in frame.f_code.co_freevars or name == "__annotations__":
            raise KeyError(name)
        return module_name() if name == "__name__" else frame.f_globals[name]


def module_name() -> object:
    """That of the module whose code is being traced."""
    with contextlib.suppress(KeyError):
        return next(user_frames()).f_globals["__name__"]
    return "__main__"


class ClassMaker:
    """What a rewritten `class` statement names as its metaclass."""

    def __init__(self, metaclass: type = type) -> None:
        self._metaclass = metaclass

    def __prepare__(self, *_: object, **__: object) -> _Body:
        return _Body()

    def __call__(self, name: str, bases: tuple[type, ...], body: dict[str, Any], /, **keywords: Any) -> type:
        # Python would run these hooks itself, and not traced.
        if not all(map(is_library, (self._metaclass, *map(type, bases)))):
            _refuse("a metaclass of your own")
        hooks: list[Any] = [member_of(base, "__init_subclass__") for base in bases]
        if not all(is_library(getattr(hook, "__func__", hook)) for hook in hooks):
            _refuse("a base that has `__init_subclass__`")
        for key, member in body.items():
            is_descriptor = isinstance(member, Instance) and defines(member.kind, "__get__")
            if is_descriptor or isinstance(member, Function):
                _refuse(f"a `{key}` that is a descriptor, or a function from outside,")
        metaclass, namespace, _ = types.prepare_class(name, bases, {"metaclass": self._metaclass, **keywords})
        for key, member in body.items():
            namespace[key] = member
        return as_local(metaclass(name, bases, namespace, **keywords))


def as_local(kind: type) -> type:
    """Note that traced code has made this class here."""
    LOCAL_CLASSES.add(kind)
    current_trace().note_birth(CURRENT_OUTSIDE.get().assigned.setdefault(id(kind), {}))
    current_trace().note_birth(kind)
    return kind


def _refuse(what: str) -> NoReturn:
    raise CompileError(
        f"defining a class with {what} is not supported", "Define the class outside the compiled function."
    )
