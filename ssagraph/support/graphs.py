"""Walks of directed graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def postorder(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[T]:
    """The nodes of an acyclic graph, each once and after all that it leads to. They count by identity."""
    found: dict[int, T] = {}

    def visit(nodes: Iterable[T]) -> None:
        for node in nodes:
            if id(node) not in found:
                visit(successors(node))
                found[id(node)] = node

    visit(roots)
    return list(found.values())
