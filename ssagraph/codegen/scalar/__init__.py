"""NumPy's arithmetic on single elements and on vectors of them, as LLVM IR.

Each lane of a vector gets the bits that a single element would. No input makes the code trap, raise or run
long, or gives it undefined behaviour, and zeros take no slow path. So a lane that is not in use may hold
any number.
"""

from .casts import cast
from .loops import call_loop, register_symbols
from .storage import constant, llvm_type
from .ufuncs import apply, is_inline
from .vectors import any_lane, extract_lane, insert_lane, join, lanes_of, select, splat, split

__all__ = [
    "any_lane",
    "apply",
    "call_loop",
    "cast",
    "constant",
    "extract_lane",
    "insert_lane",
    "is_inline",
    "join",
    "lanes_of",
    "llvm_type",
    "register_symbols",
    "select",
    "splat",
    "split",
]
