"""Writes source from a grammar, and cuts it down again."""

import re

INDENT = "    "


def rules(**alternatives):
    """A grammar.

    `{name}` stands for any production of `name`. Within one production, `{name1}` is the same text each time.
    The first production of each rule ends the recursion.
    """
    return {
        name: [" ".join(p.split()) for p in re.split(r"\s\|\s", text)] for name, text in alternatives.items()
    }


class Writer:
    """Recursion gets less likely from `depth` on. `counters` are those of the loops around the text."""

    def __init__(self, rng, grammar, depth):
        self._rng, self._rules, self._depth = rng, grammar, depth

    def productions(self, name, counters):
        return self._rules[name]

    def expand(self, text, counters=(), depth=0):
        chosen = {}

        def production(match):
            if not match[2] or match[0] not in chosen:
                rule = self.productions(match[1], counters)
                ends = self._rng.random() < (depth - self._depth) / 3 and any(
                    "{" in option for option in rule
                )
                chosen[match[0]] = self.expand(
                    rule[0] if ends else self._rng.choice(rule), counters, depth + 1
                )
            return chosen[match[0]]

        return re.sub(r"\{([a-z_]+)(\d?)\}", production, text)


def shorter(lines):
    """Each way to drop a statement, or to put a block in the place of its header."""
    for start, line in enumerate(lines):
        ends = (k for k in range(start + 1, len(lines)) if _depth(lines[k]) <= _depth(line))
        end = next(ends, len(lines))
        if not line.lstrip().startswith("turns"):  # These end the `while` loops.
            yield lines[:start] + lines[end:]
        if block := tuple(inner.removeprefix(INDENT) for inner in lines[start + 1 : end]):
            yield lines[:start] + block + lines[end:]


def _depth(line):
    return len(line) - len(line.lstrip())
