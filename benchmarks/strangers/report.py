"""The results as Markdown."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from benchmarks.strangers.measurement import RIGHT, Result

HEADINGS = (
    "package",
    "needs",
    "value",
    "gradient",
    "first call",
    "first gradient",
    "speed",
    "gradient's speed",
)


def row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table(results: Sequence[Result], quick: bool) -> Iterator[str]:
    columns = 4 if quick else len(HEADINGS)
    yield row(HEADINGS[:columns])
    yield "|" + "---|" * columns
    for result in results:
        outcomes = (result.value, result.gradient)
        cells = [result.name, ", ".join(result.needs), *(x.verdict for x in outcomes)]
        cells += [f"{x.first_call:.2f} s" if x.first_call else "" for x in outcomes]
        cells += [f"{x.speed:.3g}x" if x.speed else "" for x in outcomes]
        yield row(cells[:columns])


def causes(result: Result) -> Iterator[str]:
    for part, outcome in (("value", result.value), ("gradient", result.gradient)):
        if outcome.verdict != RIGHT:
            yield f"\n{result.name}, {part} {outcome.verdict}:\n\n{textwrap.indent(outcome.cause, '    ')}"
            if result.gradient == result.value:
                return


def share(results: Sequence[Result]) -> str:
    passed = sum(result.passes for result in results)
    return f"{passed} of {len(results)} ({passed / max(len(results), 1):.0%})"


def summary(results: Sequence[Result], quick: bool) -> Iterator[str]:
    yield f"- Value and gradient right: {share(results)}"
    yield f'- Of those that need nothing under "needs": {share([x for x in results if not x.needs])}'
    yield f"- Wrong: {sum(result.is_wrong for result in results)}"
    if not quick and (times := [(x.gradient.first_call, x.name) for x in results if x.gradient.first_call]):
        seconds, name = max(times)
        yield f"- Slowest first gradient: {seconds:.1f} s ({name})"


def markdown(results: Sequence[Result], quick: bool) -> str:
    failures = [text for result in results for text in causes(result)]
    return "\n".join([*table(results, quick), *failures, "", *summary(results, quick)])
