"""Prints a scheduled program as LLVM IR."""
