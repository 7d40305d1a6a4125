"""Which functions of the standard library may be called while tracing."""

from __future__ import annotations

import functools
import re
from enum import Enum, auto
from types import FunctionType, ModuleType
from typing import Any


class Nature(Enum):
    # Its result follows from its arguments.
    PURE = auto()
    # It changes nothing, but reads what may change.
    QUERY = auto()
    # A query about the user's functions and classes, which it does not run.
    INSPECTION = auto()


# Patterns for the package and the qualified name of a function. The first that matches decides.
_NATURES: dict[Nature | None, str] = {
    None: r"""
        datetime\.datetime\.(now|utcnow|today) | decimal\.\w*[cC]ontext.* | re\.purge | calendar\.(pr|set).*
        | json\.dump | typing\.(reveal_type|overload|final|override|no_type_check.*|runtime_checkable)
        | inspect\.(is(?!abstract)\w+|\w*(frames?|stack|trace))
    """,
    Nature.QUERY: r"""
        datetime\.date(time)?\.(today|fromtimestamp|astimezone|timestamp)
        | (posix|nt|os)\.(getenv|getcwd|getpid|cpu_count|listdir|access|sched_getaffinity)
        | (posix|nt|generic)path\.(l?exists|is(file|dir|link)|getsize|(abs|real|rel)path|expand\w+)
        | pathlib\.\w*Path\w*\.(exists|is_(file|dir)|resolve|absolute|expanduser|cwd|home|read_\w+)
        | importlib\.(import_module|find_spec|version) | pkgutil\.get_data | (platform|sysconfig)\.\w+
        | sys\.get(recursionlimit|defaultencoding|filesystemencoding) | glob\.glob | shutil\.which
    """,
    Nature.INSPECTION: r"""
        inspect\.\w+ | typing\.get_type_hints
        | builtins\.type\.(mro|__subclasses__) | contextvars\.ContextVar\.get
        | weakref\.ReferenceType\.__call__
    """,
    Nature.PURE: r"""
        (datetime|decimal|fractions|re|typing)\..* | (calendar|json|string|textwrap)\.[a-z]\w*
        | (base64|binascii|fnmatch|keyword|unicodedata)\.\w+ | zlib\.(crc32|adler32|(de)?compress)
        | (posix|nt|generic)path\.(join|split\w*|(base|dir)name|norm\w+|isabs|common\w+) | \w+\.fspath
        | pathlib\.(\w*Path|Pure\w+\..*) | builtins\.(bytes|object|(int|float|str|bytes)\..*) | enum\.auto
        | io\.(text_encoding|StringIO|BytesIO) | hashlib\.\w+ | string\.Template | textwrap\.TextWrapper
        | ast\.literal_eval | csv\.reader | struct\.(Struct|(Struct\.)?(un)?pack)
    """,
}

# These only make text of their arguments, and so can wait for the values of a run.
TEXT_MAKERS = re.compile(r"json\.dumps|pprint\.pformat|textwrap\.(fill|shorten|indent|dedent)")


def full_name(function: Any) -> str:
    """Its package and its qualified name, where a method of C counts as that of the class it is bound to."""
    owner = getattr(function, "__self__", None)
    if isinstance(function, FunctionType):
        module, name = function.__globals__.get("__name__"), function.__code__.co_qualname
    elif not hasattr(function, "__qualname__"):
        module, name = type(function).__module__, f"{type(function).__name__}.__call__"
    elif owner is None or isinstance(function, type) or isinstance(owner, ModuleType):
        module = getattr(getattr(function, "__objclass__", function), "__module__", None)
        name = function.__qualname__
    else:
        kind = owner if isinstance(owner, type) else type(owner)
        module, name = kind.__module__, f"{kind.__name__}.{getattr(function, '__name__', '')}"
    return f"{str(module).lstrip('_').partition('.')[0]}.{name}"


@functools.cache
def nature_of(name: str) -> Nature | None:
    return next((nature for nature, names in _NATURES.items() if re.fullmatch(names, name, re.VERBOSE)), None)
