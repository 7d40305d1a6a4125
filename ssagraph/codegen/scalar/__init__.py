"""NumPy's arithmetic on single elements, as LLVM IR.

Everything here adds straight-line code to the builder's current block, so that a loop around it can be
vectorised, and no input makes that code trap or gives it undefined behaviour.
"""

from .casts import cast
from .loops import call_loop, register_symbols
from .storage import constant, llvm_type
from .ufuncs import apply, is_inline

__all__ = ["apply", "call_loop", "cast", "constant", "is_inline", "llvm_type", "register_symbols"]
