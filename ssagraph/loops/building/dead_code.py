"""Removes what nothing needs: unused values, buffers that are never read, and stores that are overwritten.

t[i] = 0.0
v = x[i]          ->    t[i] = 1.0
t[i] = 1.0
"""

from __future__ import annotations

from collections.abc import Set

from ssagraph.ir.nests import Allocate, Block, Choose, Compute, If, Load, Loop, Statement, Storage, Store, Var

from .builder import Place


def remove_dead_code(block: Block, needed: Set[Storage] = frozenset()) -> Block:
    """`needed` are the storages, besides the caller's, that something after the block may read."""
    return _Sweep(set(needed)).block(block)


class _Sweep:
    """Walks backward."""

    def __init__(self, read: set[Storage]) -> None:
        self._read = read
        self._touched: set[Storage] = set()
        self._used: set[Var] = set()

    def block(self, block: Block) -> Block:
        kept: list[Statement] = []
        overwritten: dict[Storage, set[Place]] = {}
        self._read.update(x.buffer.storage for x in block if isinstance(x, Choose))
        for statement in reversed(block):
            if statement.blocks:
                if isinstance(statement, Loop):
                    self._read |= statement.summary.reads
                statement = statement.map_blocks(self.block)
            if not self._is_needed(statement, overwritten):
                continue
            kept.append(statement)
            summary = statement.summary
            self._used |= summary.uses
            self._read |= summary.reads
            self._touched |= summary.touches
            if isinstance(statement, Store) and not statement.combine:
                overwritten.setdefault(statement.buffer.storage, set()).add(
                    (statement.buffer, statement.subscripts)
                )
            elif summary.has_effect:
                overwritten.clear()
            else:
                for storage in summary.reads:
                    overwritten.pop(storage, None)
        return tuple(kept[::-1])

    def _is_needed(self, statement: Statement, overwritten: dict[Storage, set[Place]]) -> bool:
        match statement:
            case Compute(result) | Load(result):
                return result in self._used
            case Store(buffer, subscripts):
                is_read = buffer.storage in self._read or buffer.storage.is_visible
                return is_read and (buffer, subscripts) not in overwritten.get(buffer.storage, ())
            case Allocate(buffer):
                return buffer.storage in self._touched
            case If() | Loop():
                return any(statement.blocks) or (isinstance(statement, Loop) and bool(statement.proceed))
        return True
