"""Measures ssagraph on code that others wrote: one main routine of each of 60 PyPI packages."""
