"""Objects that a program only hands to Python, such as a stream or a progress bar. Each use is an effect."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NoReturn, TypeAlias

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, type_of
from ssagraph.ops.call_objects import CALL_OBJECTS, add_call_object
from ssagraph.ops.foreign import call_foreign
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.rules import OBJECTS, Rule
from ssagraph.trace.values.text import Deferred, Late

# What a call gives: a Python scalar of this class, another such object, or None for nothing of use.
Gives: TypeAlias = "type | None"


class RunTimeObject(Late):
    """`place` is its position among the call's objects. A subclass says what can be done with it."""

    methods: ClassVar[Mapping[str, Gives]] = {}
    attributes: ClassVar[Mapping[str, Gives]] = {}

    def __init__(self, place: Operand) -> None:
        self.place, self.call = place, Deferred(_object_at, wrap(place))

    def __init_subclass__(cls) -> None:
        OBJECTS[cls] = cls.attribute

    def attribute(self, name: str) -> object:
        if name in self.attributes:
            return run_later(self.attributes[name], getattr, self, name)
        if name not in self.methods:
            self.refuse(f"`.{name}`")

        def method(*args: object, **kwargs: object) -> object:
            return run_later(self.methods[name], _call_method, self, name, *args, **kwargs)

        return Rule(f"{self.kind.__name__}.{name}", method, takes_mixed=True)

    def refuse(self, use: str = "this use") -> NoReturn:
        raise CompileError(
            f"{use} of a {self.kind.__name__} is not supported", "Do that outside the compiled function."
        )


for _name in ("bool", "len", "lt", "le", "gt", "ge", "add", "sub", "mul", "truediv", "radd", "rsub", "rmul"):
    setattr(RunTimeObject, f"__{_name}__", lambda self, *_: self.refuse())


def run_later(gives: Gives, function: Callable[..., object], /, *args: object, **kwargs: object) -> Any:
    """Emit `function(*args, **kwargs)`, for every run to call in its turn."""
    if gives is None:
        return Deferred(function, *args, **kwargs).emit()
    is_object = issubclass(gives, RunTimeObject)
    call = Deferred(_kept(function) if is_object else function, *args, **kwargs)
    result = INT if is_object else type_of(gives())
    (value,) = call_foreign(call.run, call.operands, [result], effect=True)
    return gives(value) if is_object else wrap(value)


def _kept(function: Callable[..., object]) -> Callable[..., int]:
    def make(*args: object, **kwargs: object) -> int:
        return add_call_object(function(*args, **kwargs))

    return make


def _object_at(place: int) -> object:
    return CALL_OBJECTS.get()[place]


def _call_method(owner: object, name: str, /, *args: object, **kwargs: object) -> object:
    return getattr(owner, name)(*args, **kwargs)
