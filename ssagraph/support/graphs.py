"""Walks of directed graphs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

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


def nested_items(items: Iterable[Any], is_nested: Callable[[object], bool]) -> Iterator[Any]:
    """The items of nested sequences, in order. Each sequence is entered once, since it may hold itself."""
    seen, pending = {id(items)}, [iter(items)]
    while pending:
        for item in pending[-1]:
            if not is_nested(item):
                yield item
            elif id(item) not in seen:
                seen.add(id(item))
                pending.append(iter(item))
                break
        else:
            pending.pop()
