"""`to_static`, the derivative functions, and saving."""

import ssagraph.library  # noqa: F401 - registers the rules that a trace looks up
