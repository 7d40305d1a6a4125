"""Lets any pickler write the functions behind a compiled function, so that another process can compile them.

What can be imported goes by name. Lambdas, closures and the functions of `__main__` go by value, with the
globals that they use and with their source. All other objects are left to the pickler.
"""

from __future__ import annotations

import contextlib
import copy
import dis
import functools
import importlib
import marshal
import pickle
import sys
import weakref
from collections.abc import Callable, Hashable, Iterator
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, Self, TypeAlias, TypeVar

from ssagraph.transpile.source import code_objects, known_sources, receive_sources

_ATTRIBUTES = (
    "__name__",
    "__qualname__",
    "__module__",
    "__doc__",
    "__defaults__",
    "__kwdefaults__",
    "__dict__",
)

T = TypeVar("T")
# What `__reduce__` gives.
Reduced: TypeAlias = str | tuple[object, ...]


class Decorated:
    """An object that has taken the name of the function that it holds, and is pickled and copied like one."""

    def __reduce__(self) -> Reduced:
        if _is_importable(self):
            return str(vars(self)["__qualname__"])
        # In two steps, since the function may refer to this object.
        return object.__new__, (type(self),), _portable(self.__getstate__())

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """The copy follows the copy of an object that it is bound to."""
        if _is_importable(self):
            return self
        copied = memo[id(self)] = object.__new__(type(self))
        copied.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return copied


class _Carrier:
    """Is pickled in place of `thing`, and comes back as it."""

    def __init__(self, thing: T, reduce: Callable[[T], Reduced]) -> None:
        self._thing, self._reduce = thing, reduce

    def __reduce__(self) -> Reduced:
        return self._reduce(self._thing)


# A pickler keeps what it has written alive, so within one pickle each thing has one carrier, and stays one.
_carriers: weakref.WeakValueDictionary[Hashable, _Carrier] = weakref.WeakValueDictionary()


def _portable(thing: object) -> object:
    """Something to pickle that is unpickled as `thing`."""
    if not _needs_carrier(thing, set()):
        return thing
    return _carried(thing, _REDUCERS[type(thing)])


def _is_importable(thing: object) -> bool:
    return _imported_under_name_of(thing) is thing


def _imported_under_name_of(thing: object) -> object:
    """What another process would find under the module and the name of `thing`, or None."""
    if getattr(thing, "__module__", "__main__") in ("__main__", "__mp_main__"):
        return None
    with contextlib.suppress(KeyError, AttributeError):
        path = getattr(thing, "__qualname__", "").split(".")
        return functools.reduce(getattr, path, sys.modules[thing.__module__])
    return None


def _carried(thing: T, reduce: Callable[[T], Reduced]) -> _Carrier:
    return _carriers.setdefault((id(thing), reduce), _Carrier(thing, reduce))


def _needs_carrier(thing: object, seen: set[int]) -> bool:
    if type(thing) is FunctionType:
        return not _is_importable(thing)
    if not isinstance(thing, (tuple, list, dict)) or type(thing) not in _REDUCERS:
        return type(thing) in _REDUCERS
    if id(thing) in seen:
        return False
    seen.add(id(thing))
    return any(_needs_carrier(item, seen) for item in (thing.values() if type(thing) is dict else thing))


def _reduce_function(function: FunctionType) -> Reduced:
    decorated = _imported_under_name_of(function)
    if getattr(decorated, "__wrapped__", None) is function:
        return getattr, (decorated, "__wrapped__")
    code, scope = function.__code__, function.__globals__
    instructions = [one for part in code_objects(code) for one in dis.get_instructions(part)]
    names = [one.argval for one in instructions if one.opname.endswith(("_GLOBAL", "LOAD_NAME"))]
    used = {name: scope[name] for name in names if name in scope}
    attributes = {name: _portable(getattr(function, name)) for name in _ATTRIBUTES}
    cells = tuple(_carried(cell, _reduce_cell) for cell in function.__closure__ or ())
    args = sys.implementation.cache_tag, marshal.dumps(code), _carried(scope, _reduce_globals), cells
    state = _portable(used), attributes, _sources(function), list(map(_portable, _submodules(function, used)))
    return _new_function, args, state, None, None, _fill_function


def _sources(function: FunctionType) -> list[str]:
    # A pickler may send the classes of `__main__` by value, and then their methods need source too.
    members = list(function.__globals__.values()) if _is_of_main(function, FunctionType) else []
    members += [x for kind in members if _is_of_main(kind, type) for x in vars(kind).values()]
    files = {x.__code__.co_filename for x in members if _is_of_main(x, FunctionType)}
    # A pickler writes a string only once if it is one object.
    texts = [text for file in sorted({function.__code__.co_filename, *files}) for text in known_sources(file)]
    return list(map(sys.intern, dict.fromkeys(texts)))


def _is_of_main(thing: object, kind: type) -> bool:
    return isinstance(thing, kind) and thing.__module__ == "__main__"


def _submodules(function: FunctionType, used: dict[str, object]) -> Iterator[ModuleType]:
    """Those that the function may reach as attributes of a package, which takes importing them."""
    names = {name for part in code_objects(function.__code__) for name in part.co_names}
    waiting = [thing for thing in used.values() if isinstance(thing, ModuleType)]
    for package in waiting:
        for name in sorted(names):
            module = sys.modules.get(f"{package.__name__}.{name}")
            if module is not None and module not in waiting:
                waiting.append(module)
                yield module


def _new_function(
    python: str, code: bytes, scope: dict[str, object], cells: tuple[CellType, ...]
) -> FunctionType:
    if python != sys.implementation.cache_tag:
        raise pickle.UnpicklingError(
            f"this function was pickled by {python}, and cannot be read by {sys.implementation.cache_tag}"
        )
    return FunctionType(marshal.loads(code), scope, closure=cells)


def _fill_function(
    function: FunctionType, state: tuple[dict[str, object], dict[str, object], list[str], list[ModuleType]]
) -> None:
    used, attributes, sources, _ = state
    receive_sources(sources)
    function.__globals__.update(used)
    for name, value in attributes.items():
        setattr(function, name, value)


def _reduce_globals(scope: dict[str, object]) -> Reduced:
    """Each function adds the names that it uses."""
    return dict, ({name: scope[name] for name in ("__name__", "__package__") if name in scope},)


def _reduce_cell(cell: CellType) -> Reduced:
    try:
        return _new_cell, (), (_portable(cell.cell_contents),), None, None, _fill_cell
    except ValueError:
        return _new_cell, ()


def _new_cell() -> CellType:
    return CellType()


def _fill_cell(cell: CellType, state: tuple[object]) -> None:
    (cell.cell_contents,) = state


def _new_method(function: Callable[..., object], instance: object) -> MethodType:
    return MethodType(function, instance)


def _new_partial(
    function: Callable[..., object], args: tuple[object, ...], keywords: dict[str, object]
) -> functools.partial[object]:
    return functools.partial(function, *args, **keywords)


_REDUCERS: dict[type, Callable[[Any], Reduced]] = {
    FunctionType: _reduce_function,
    # Not by its name on the instance, under which a compiled Layer has the compiled function itself.
    MethodType: lambda x: (_new_method, (_portable(x.__func__), x.__self__)),
    functools.partial: lambda x: (_new_partial, tuple(map(_portable, (x.func, x.args, x.keywords)))),
    ModuleType: lambda x: (importlib.import_module, (x.__name__,)),
    tuple: lambda x: (tuple, (list(map(_portable, x)),)),
    list: lambda x: (list, (), None, map(_portable, x)),
    dict: lambda x: (dict, (), None, None, zip(x, map(_portable, x.values()), strict=True)),
}
