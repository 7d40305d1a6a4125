"""The helpers for Python's other statements and expressions."""

from __future__ import annotations

from typing import Any

STATEMENT_HELPERS: dict[str, Any] = {}
