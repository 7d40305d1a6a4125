"""The signatures of users' functions, whose annotations may name what exists only for a type checker."""

import functools
import inspect
import sys

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # Annotations are evaluated on demand, and `inspect.signature` demands their values by default.
    signature = functools.partial(inspect.signature, annotation_format=Format.STRING)
else:
    signature = inspect.signature
