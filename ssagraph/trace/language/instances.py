"""Objects of the user's classes in traced code: Python's protocols for attributes and for construction.

The user's hooks and descriptors are traced like any function. What they end in, the methods of `object`,
`dict` and `list`, is modelled here.
"""

from __future__ import annotations

import abc
import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from types import (
    FunctionType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    SimpleNamespace,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.support import signatures
from ssagraph.trace.arrays.handles import Choice
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.handlers import run_protected
from ssagraph.trace.objects.library_code import is_library, name_of
from ssagraph.trace.objects.places import MISSING, Entry
from ssagraph.trace.objects.signatures import Traceable
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import (
    ARRAY,
    ITEMS,
    OWN_DICT,
    container_of,
    defines,
    extends_array,
    holds,
    is_plain,
    member_of,
    names_in,
    stored,
)
from ssagraph.trace.rules import OBJECTS, Rule
from ssagraph.trace.state.context import current_trace

from .mutation import fresh

Call = Callable[..., object]
# The special methods of dict and list that a subclass may use, each with what applies it to a plain one.
_ON_ITEMS: dict[str, Call] = {
    "__contains__": operator.contains,
    "__delitem__": operator.delitem,
    "__getitem__": operator.getitem,
    "__iter__": iter,
    "__len__": len,
    "__reversed__": reversed,
    "__setitem__": operator.setitem,
}


class Super(NamedTuple):
    """What `super()` gives, in a method or in a class method."""

    after: type
    subject: Instance | type


def class_attribute(kind: type, name: str) -> Any:
    return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(kind), getattr, name)


def get_attribute(instance: Instance, name: str, call: Call) -> object:
    """`instance.name`."""
    kind = instance.kind

    def look_up() -> object:
        if is_library(kind.__getattribute__):
            return _look_up(instance, name, call)
        if instance.read is not None:
            _refuse(instance, f"`.{name}`")  # Even `isinstance` runs that hook, so no guard could avoid it.
        return call(class_attribute(kind, "__getattribute__"), instance, name)

    def fall_back() -> object:
        if not is_traced(member_of(kind, "__getattr__")):
            _refuse(instance, f"`.{name}`")
        return call(class_attribute(kind, "__getattr__"), instance, name)

    return if_missing(look_up, fall_back) if defines(kind, "__getattr__") else look_up()


def if_missing(look_up: Callable[[], object], fall_back: Callable[[], object]) -> object:
    """What `look_up` gives or, if it raises AttributeError, what `fall_back` does."""
    found: list[object] = []
    run_protected(lambda: found.append(look_up()), lambda: None, (lambda: AttributeError, lambda _: None))
    return found[0] if found else fall_back()


def _look_up(instance: Instance, name: str, call: Call) -> object:
    """`object.__getattribute__`: a data descriptor, else what the object holds, else what its class does."""
    kind, member = instance.kind, member_of(instance.kind, name)
    if name == "__class__" and member is vars(object)[name]:
        return kind
    if name == "__dict__" and _has_only_dict(instance):
        return Attributes(instance)
    if _is_data_descriptor(member) and defines(type(member), "__get__"):
        if name in instance.attributes and name in getattr(kind, "__dataclass_fields__", ()):
            _refuse(instance, f"the field `.{name}`")  # A derivative may have put its own value there.
        return _bound(instance, kind, name, call)
    own: Any = instance.attributes[ITEMS] if OWN_DICT in instance.attributes else instance.attributes
    if name in own:
        return own[name]
    is_slot = type(member) is MemberDescriptorType
    if defines(type(member), "__get__") and not is_slot and not _has_own(instance, name):
        return _bound(instance, kind, name, call)
    is_shared = member is not MISSING and not is_slot
    if instance.read is not None:
        if is_shared or not defines(kind, "__getattr__") or _has_own(instance, name):
            return CURRENT_OUTSIDE.get().fetch(instance.read, getattr, name)
    elif is_shared:
        return class_attribute(kind, name)
    guards = current_trace().guards
    guards.read(guards.root(kind), defines, name, f"whether the class has `{name}`")
    raise AttributeError(f"'{kind.__name__}' object has no attribute '{name}'")


def get_inherited(parent: Super, name: str, call: Call) -> object:
    """`super().name`."""
    subject = parent.subject
    bases = (subject if isinstance(subject, type) else subject.kind).__mro__
    base = next((base for base in bases[bases.index(parent.after) + 1 :] if name in vars(base)), None)
    if base is None:
        raise AttributeError(f"'super' object has no attribute '{name}'")
    member = vars(base)[name]
    if isinstance(member, classmethod):
        return MethodType(_function_in(base, name), bases[0])
    if isinstance(subject, type) or name == "__new__" or not defines(type(member), "__get__"):
        return class_attribute(base, name)
    if name == "__init__" and not _has_source(member):
        return Function(lambda: lambda *args, **kwargs: _initialise(subject, base, args, kwargs, call))
    return _bound(subject, base, name, call)


def _bound(instance: Instance, owner: type, name: str, call: Call) -> object:
    """What the `__get__` of a member of the class `owner` gives."""
    member = member_of(owner, name)
    if is_users_descriptor(member, "__get__"):
        return call_descriptor(owner, name, "__get__", call, instance, instance.kind)
    if isinstance(member, staticmethod):
        return class_attribute(owner, name)
    if isinstance(member, classmethod):
        return MethodType(_function_in(owner, name), instance.kind)
    if is_builtin_method(member, instance):
        return MethodType(member, instance)
    if is_of_arrays(member):
        return MethodType(member, instance) if callable(member) else call(member.__get__, instance)
    if not is_library(owner):
        if isinstance(member, (FunctionType, Traceable)):
            return MethodType(class_attribute(owner, name), instance)
        if isinstance(member, property):
            return call(_function_in(owner, name, "fget"), instance)
        if type(member) is functools.cached_property and OWN_DICT not in instance.attributes:
            value = call(_function_in(owner, name, "func"), instance)
            current_trace().record(Entry(instance.attributes, name), "an attribute")
            instance.attributes[name] = value
            return value
    _refuse(instance, f"`.{name}`")


def set_attribute(instance: Instance, name: str, value: object, call: Call) -> None:
    """`instance.name = value`."""
    if _is_frozen(instance.kind):
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
    if is_traced(member_of(instance.kind, "__setattr__")):
        call(class_attribute(instance.kind, "__setattr__"), instance, name, value)
    else:
        _assign(instance, name, value, call)


def _assign(instance: Instance, name: str, value: object, call: Call) -> None:
    """`object.__setattr__`: a data descriptor takes the value, or else the object holds it."""
    kind, member = instance.kind, member_of(instance.kind, name)
    if is_users_descriptor(member, "__set__"):
        call_descriptor(kind, name, "__set__", call, instance, value)
    elif isinstance(member, property) and not is_library(kind):
        if member.fset is None:
            raise AttributeError(f"property '{name}' of '{kind.__name__}' object has no setter")
        call(_function_in(kind, name, "fset"), instance, value)
    elif is_of_arrays(member) and _is_data_descriptor(member):
        call(member.__set__, instance, value)
    elif (
        name == "__dict__"
        and value is instance
        and issubclass(kind, dict)
        and [*instance.attributes] == [ITEMS]
    ):
        _store(instance, OWN_DICT, OWN_DICT)
    elif OWN_DICT in instance.attributes and not defines(type(member), "__set__"):
        call(operator.setitem, plain_items(instance), name, value)
    elif _is_data_descriptor(member) or OWN_DICT in instance.attributes:
        _refuse(instance, f"assigning `.{name}`")
    else:
        _store(instance, name, value)


def _store(instance: Instance, name: str, value: object) -> None:
    kind, trace = instance.kind, current_trace()
    if not (is_plain(kind) or extends_array(kind) or (instance.read is None and container_of(kind))):
        _refuse(instance, f"assigning `.{name}`")
    if name not in instance.attributes:
        before: object = MISSING
        member = member_of(kind, name)
        # `self.x += 1` on an array assigns what is there already.
        is_needed = len(trace.open) > 1 or trace.guards.has_read(instance.read, getattr, name)
        if is_needed and _has_own(instance, name):
            before = _held(instance, name)
        elif len(trace.open) > 1 and member is not MISSING and not defines(type(member), "__get__"):
            # A path that does not assign leaves the class's default showing, which is as good as a copy.
            before = class_attribute(kind, name)
        if before is value:
            return
        if before is not MISSING:
            instance.attributes[name] = before
    trace.record(Entry(instance.attributes, name), "an attribute")
    instance.attributes[name] = value


class Attributes(Mapping[str, object]):
    """An object's `__dict__`."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance

    def __getitem__(self, name: str) -> object:
        if name not in self:
            raise KeyError(name)
        return _held(self._instance, name)

    def __setitem__(self, name: str, value: object) -> None:
        if type(name) is not str:
            _refuse(self._instance, "a key other than a string in the `__dict__`")
        _store(self._instance, name, value)

    def __contains__(self, name: Any) -> bool:
        return name in self._instance.attributes or _has_own(self._instance, name)

    def __iter__(self) -> Iterator[str]:
        return iter(attribute_names(self._instance))

    def __len__(self) -> int:
        return len(attribute_names(self._instance))

    def __repr__(self) -> NoReturn:
        _refuse(self._instance, "showing the `__dict__`")

    def __or__(self, other: object) -> NoReturn:
        _refuse(self._instance, "`|` on the `__dict__`")

    __ror__ = __or__

    def copy(self) -> object:
        return fresh(dict(self))

    def update(self, /, *args: Any, **kwargs: object) -> None:
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def _method(self, name: str) -> Rule:
        if name in ("items", "keys", "values"):
            return Rule(f"dict.{name}", lambda: getattr(dict(self), name)())
        if name not in ("copy", "get", "update"):
            _refuse(self._instance, f"`.__dict__.{name}`")
        return Rule(f"dict.{name}", getattr(self, name), takes_mixed=True)


OBJECTS[Attributes] = Attributes._method


def attribute_names(instance: Instance) -> list[str]:
    """The keys of its `__dict__`."""
    own = []
    if instance.read is not None:
        guards = current_trace().guards
        own = guards.examples[guards.read(instance.read, names_in, None, "the set of attributes")].split("\0")
    return [name for name in dict.fromkeys([*own, *instance.attributes]) if name not in ("", ARRAY)]


def is_of_arrays(member: object) -> bool:
    """Whether it is a method or an attribute that `ndarray` defines. The library has the rules for those."""
    return getattr(member, "__objclass__", None) is np.ndarray


def is_builtin_method(function: object, instance: object) -> bool:
    """Whether it is a method of `object`, `dict` or `list` that `call_builtin_method` can apply."""
    if not isinstance(instance, Instance) or is_library(instance.kind):
        return False
    if not isinstance(function, (WrapperDescriptorType, MethodDescriptorType)):
        return False
    if function.__name__ in ("__getattribute__", "__setattr__", "__init__"):
        return function.__objclass__ in (object, container_of(instance.kind))
    is_modelled = function.__name__ in _ON_ITEMS or not function.__name__.startswith("__")
    return is_modelled and function.__objclass__ is container_of(instance.kind)


def call_builtin_method(method: Any, call: Call, instance: Instance, /, *args: Any, **kwargs: Any) -> object:
    name = method.__name__
    if name == "__getattribute__":
        return _look_up(instance, str(*args), call)
    if name == "__setattr__":
        _assign(instance, str(args[0]), args[1], call)
        return None
    if name == "__init__":
        _initialise(instance, method.__objclass__, args, kwargs, call)
        return None
    items = plain_items(instance)
    has_default = method is dict.__getitem__ and defines(instance.kind, "__missing__")
    if has_default and not call(operator.contains, items, *args):
        return call(class_attribute(instance.kind, "__missing__"), instance, *args)
    if name in _ON_ITEMS:
        return call(_ON_ITEMS[name], items, *args)
    return call(call(getattr, items, name), *args, **kwargs)


def plain_items(instance: Instance) -> object:
    """The plain dict or list in an instance of a subclass."""
    if instance.read is None:
        return instance.attributes[ITEMS]
    items = CURRENT_OUTSIDE.get().fetch(instance.read, stored, ITEMS, instance.kind.__name__)
    current_trace().freeze(items)  # It stands for a copy, so the caller would not see a change.
    return items


def can_instantiate(kind: type) -> bool:
    has_known_state = is_plain(kind) or extends_array(kind) or container_of(kind) is not None
    is_ordinary = type(kind) in (type, abc.ABCMeta) and not defines(kind, "__del__")
    return is_ordinary and has_known_state and kind is not object


def instantiate(kind: type, args: tuple[object, ...], kwargs: dict[str, object], call: Call) -> object:
    """`kind(*args, **kwargs)`."""
    has_new = isinstance(kind.__new__, FunctionType) or extends_array(kind)
    made = call(class_attribute(kind, "__new__"), kind, *args, **kwargs) if has_new else allocate(kind)
    if isinstance(made, Instance) and issubclass(made.kind, kind):
        initialiser = member_of(made.kind, "__init__")
        if _has_source(initialiser):
            call(class_attribute(made.kind, "__init__"), made, *args, **kwargs)
        elif not (has_new and initialiser is object.__init__):
            _initialise(made, made.kind, args, kwargs, call)
    elif isinstance(made, Choice):
        raise CompileError("a `__new__` whose result depends on data is not supported", "Use a function.")
    return made


def allocate(kind: type) -> Instance:
    """`object.__new__(kind)`."""
    if getattr(kind, "__abstractmethods__", None):
        raise TypeError(f"Can't instantiate abstract class {kind.__name__}")
    container = container_of(kind)
    instance = Instance(kind, None, {ITEMS: fresh(container())} if container else {})
    current_trace().note_birth(instance.attributes)
    return instance


def _initialise(
    instance: Instance, kind: Any, args: tuple[object, ...], kwargs: dict[str, object], call: Call
) -> None:
    """What an `__init__` without source does: that of a namespace, a dataclass, a container or `object`."""
    if issubclass(kind, SimpleNamespace) and not args:
        Attributes(instance).update(kwargs)
    elif dataclasses.is_dataclass(kind):
        given = signatures.signature(kind.__init__).bind(instance, *args, **kwargs).arguments  # type: ignore[misc]
        fields = dataclasses.fields(kind)
        if set(list(given)[1:]) - {field.name for field in fields}:
            _refuse(instance, "an InitVar")
        assign = _assign if _is_frozen(kind) else set_attribute
        for field in fields:
            if field.name in given:
                assign(instance, field.name, given[field.name], call)
            elif field.default_factory is not dataclasses.MISSING:
                assign(instance, field.name, call(field.default_factory), call)
            elif field.default is not dataclasses.MISSING:
                default = class_attribute(field, "default")  # type: ignore[arg-type]
                (assign if field.init else _assign)(instance, field.name, default, call)
        if hasattr(kind, "__post_init__"):
            call(get_attribute(instance, "__post_init__", call))
    elif issubclass(kind, dict):
        call_builtin_method(dict.update, call, instance, *args, **kwargs)
    elif issubclass(kind, list):
        call_builtin_method(list.clear, call, instance)
        call_builtin_method(list.extend, call, instance, call(list, *args, **kwargs))
    elif args or kwargs:
        raise TypeError(f"{instance.kind.__name__}() takes no arguments")


def is_traced(hook: object) -> bool:
    """Whether a class has chosen this special method for itself, as by `__setattr__ = dict.__setitem__`."""
    if isinstance(hook, (WrapperDescriptorType, MethodDescriptorType)):
        return hook.__objclass__ is dict and hook.__name__ != "__setattr__"
    return hook is not MISSING and not is_library(hook)


def is_users_descriptor(member: object, method: str) -> bool:
    function = member_of(type(member), method)
    return isinstance(function, FunctionType) and not is_library(function)


def call_descriptor(owner: type, name: str, method: str, call: Call, *args: object) -> object:
    descriptor = CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(owner), member_of, name)
    return call(class_attribute(type(member_of(owner, name)), method), descriptor, *args)


def _is_data_descriptor(member: object) -> bool:
    """A slot does not count, since it is traced as an attribute that the object holds."""
    kind = type(member)
    return kind is not MemberDescriptorType and (defines(kind, "__set__") or defines(kind, "__delete__"))


def _function_in(kind: type, name: str, part: str = "__func__") -> Any:
    """The function that a property, a class method or the like wraps."""
    return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(kind), _part, (name, part), name)


def _part(kind: type, key: tuple[str, str]) -> object:
    return getattr(member_of(kind, key[0]), key[1])


def _held(instance: Instance, name: str) -> object:
    """An attribute that the object is known to hold itself."""
    if instance.read is None or name in instance.attributes:
        return instance.attributes[name]
    is_hidden = _is_data_descriptor(member_of(instance.kind, name))
    is_direct = not is_hidden and is_library(instance.kind.__getattribute__)
    return CURRENT_OUTSIDE.get().fetch(instance.read, getattr if is_direct else stored, name)


def _has_own(instance: Instance, name: str) -> bool:
    """Whether the original of an object from outside holds this attribute itself."""
    if instance.read is None:
        return False
    guards = current_trace().guards
    return bool(guards.examples[guards.read(instance.read, holds, name, f"whether `{name}` is set")])


def _has_only_dict(instance: Instance) -> bool:
    """Whether its `__dict__` is all that it holds."""
    kind = instance.kind
    has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
    return (is_plain(kind) or extends_array(kind)) and defines(kind, "__dict__") and not has_slots


def _is_frozen(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen  # type: ignore[union-attr]


def _has_source(function: object) -> bool:
    return isinstance(function, FunctionType) and not function.__code__.co_filename.startswith("<string>")


def _refuse(instance: Instance, what: str) -> NoReturn:
    raise CompileError(
        f"{what} of a {name_of(instance.kind)} is not supported",
        "Do that outside the compiled function, and pass the value in.",
    )
