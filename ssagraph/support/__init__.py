"""Utilities that know nothing of the compiler."""
