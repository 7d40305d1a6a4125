"""Keeps the tracer's stand-ins out of messages, which name what the user's code holds."""

from __future__ import annotations

import re
import traceback

from ssagraph.trace.objects.library_code import is_library_module

# These lack just what their originals lack, so that Python's complaints about them are true.
_FAITHFUL = {
    "Array": "numpy.ndarray",
    "Scalar": "number",
    "Function": "function",
    "Guarded": "iterator",
    "Once": "iterator",
}
_PARTIAL = {
    "Attributes": "dict",
    "Choice": "value chosen by data",
    "GrowingList": "list",
    "Indexed": "sequence",
    "Instance": "object",
    "Manager": "context manager",
    "Range": "range",
    "Reducible": "comprehension",
    "Rule": "function",
    "RunTimeText": "str",
    "Super": "super",
    "Variant": "array whose type depends on data",
}
_NAMES = _FAITHFUL | _PARTIAL
_QUALIFIED = re.compile(r"ssagraph\.(?:trace|library)\.[\w.]*?(\w+)(?![\w.]*\w)")
# As Python's messages and ours name a class.
_BARE = re.compile(rf"(?:(?<=['\"])|(?<=\ba )|(?<=\bnot )|(?<=\bthis ))({'|'.join(_NAMES)})\b")
_REPR = re.compile(r"<(?:function )?([\w.<> ]+?)(?: object)? at 0x[0-9a-f]*>?")
_OPERATOR = re.compile(r"unsupported operand|not supported between|bad operand")


def reworded(message: str) -> str:
    message = _REPR.sub(r"`\1`", message)
    message = _QUALIFIED.sub(lambda match: _NAMES.get(match[1], "object"), message)
    return _BARE.sub(lambda match: _NAMES[match[1]], message)


def is_about_stand_in(error: BaseException) -> bool:
    """Whether Python, or code in C, has rejected a stand-in for something that it might have accepted."""
    if type(error) is AttributeError:
        stand_in, kind = error.obj, getattr(error.obj, "kind", None)
        is_ours = type(stand_in).__name__ in _NAMES and type(stand_in).__module__.startswith("ssagraph.")
        is_faithful = not (isinstance(kind, type) and hasattr(kind, error.name or ""))
        return is_ours and (not is_faithful or _is_from_untraced_code(error))
    message = plain_message(error) if type(error) is TypeError else ""
    named = set(_BARE.findall(message)) | {name for name in ("RunTimeText",) if name in message}
    if named and _is_from_untraced_code(error):
        return True
    # An object's own operators have been tried by then.
    return bool(named & _PARTIAL.keys() - {"Instance" if _OPERATOR.search(message) else ""})


def _is_from_untraced_code(error: BaseException) -> bool:
    """Such as an operator of an enum, which has met a stand-in that only rewritten code can use."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    scope = frames[-1].f_globals if frames else None
    return type(scope) is dict and not is_library_module(scope.get("__name__", ""))


def plain_message(error: BaseException) -> str:
    """Its one argument, if that is a string."""
    return error.args[0] if len(error.args) == 1 and type(error.args[0]) is str else ""
