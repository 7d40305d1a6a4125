"""The native back end: a planned program as one LLVM module."""
