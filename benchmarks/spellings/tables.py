"""The times of the spellings, their ratios, and the targets that those are held to, as Markdown."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from itertools import product

from benchmarks.peers.measurement import MODES, Measurement
from benchmarks.peers.results import Results
from benchmarks.peers.tables import Row, cell, number, problems, table, verdict
from benchmarks.spellings.sizing import SIZINGS
from benchmarks.twins import SPELLINGS

# The most that the geometric mean may be, and the most for any one case.
SPELLING_TARGET = (1.5, 3)
SIZING_TARGET = (1.1, 2)
GRADIENT_TARGET = (5, 5)
LEGEND = "Less is better. Means are geometric. A case with a failure has no ratio, and misses the target."
# For each case that was run, its ratio, or None if a part of it failed.
Ratios = dict[str, float | None]


def sizes_of(results: Results) -> list[str]:
    return list(dict.fromkeys(x.size for x in results.measurements))


def spread(measurements: Sequence[Measurement]) -> float | None:
    times = [x.warm for x in measurements]
    return None if None in times else max(times) / min(times)


def spelling_ratios(results: Results, mode: str, sizing: str) -> Ratios:
    """For each kernel and size, the time of the slowest spelling over that of the fastest."""
    ratios = {}
    for name, size in product(SPELLINGS, sizes_of(results)):
        found = [results.find(spelling, sizing, mode, size) for spelling in SPELLINGS[name]]
        if all(found):
            ratios[f"`{name}`, {size}"] = spread(found)
    return ratios


def sizing_ratios(results: Results, mode: str) -> Ratios:
    """For each spelling and size, the time with open sizes over that with fixed ones."""
    ratios = {}
    for spelling, size in product(results.kernels, sizes_of(results)):
        fixed, opened = (results.find(spelling, sizing, mode, size) for sizing in SIZINGS)
        if fixed and opened:
            ratios[f"`{spelling}`, {size}"] = fixed.warm and opened.warm and opened.warm / fixed.warm
    return ratios


def gradient_ratios(results: Results) -> Ratios:
    """For each spelling and size, the time of the gradient over that of the function, with fixed sizes."""
    ratios = {}
    for spelling, size in product(results.kernels, sizes_of(results)):
        forward, gradient = (results.find(spelling, "fixed", mode, size) for mode in MODES)
        if forward and gradient:
            ratios[f"`{spelling}`, {size}"] = forward.warm and gradient.warm and gradient.warm / forward.warm
    return ratios


def time_table(results: Results) -> str:
    ratios = {mode: sizing_ratios(results, mode) for mode in MODES}
    rows = []
    for spellings, size in product(SPELLINGS.values(), sizes_of(results)):
        for spelling in spellings:
            case, cells = f"`{spelling}`, {size}", []
            for mode in MODES:
                cells += [cell(results.find(spelling, sizing, mode, size), "warm") for sizing in SIZINGS]
                cells.append(number(ratios[mode].get(case)))
            if any(cells):
                rows.append((case, *cells))
    return table(("spelling (ms)", *[f"{mode}, {x}" for mode in MODES for x in (*SIZINGS, "ratio")]), rows)


def spelling_table(results: Results) -> str:
    columns = {f"{mode}, {x}": spelling_ratios(results, mode, x) for mode, x in product(MODES, SIZINGS)}
    cases = dict.fromkeys(case for ratios in columns.values() for case in ratios)
    rows = [(case, *[number(ratios.get(case)) for ratios in columns.values()]) for case in cases]
    return table(("kernel", *columns), rows)


def target_row(title: str, cases: Ratios, most_mean: float, most: float) -> Row:
    ratios = {case: ratio for case, ratio in cases.items() if ratio is not None}
    count, target = f"{len(ratios)} of {len(cases)}", f"{most_mean}, none over {most}"
    if not ratios:
        return title, "", "", count, target, verdict(most_mean, False)
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
    met = mean <= most_mean and ratios[worst] <= most and len(ratios) == len(cases)
    return title, number(mean), f"{number(ratios[worst])} ({worst})", count, target, verdict(most_mean, met)


def target_rows(results: Results) -> Iterator[Row]:
    for mode, sizing in product(MODES, SIZINGS):
        if cases := spelling_ratios(results, mode, sizing):
            yield target_row(f"slowest spelling over fastest, {mode}, {sizing}", cases, *SPELLING_TARGET)
    for mode in MODES:
        if cases := sizing_ratios(results, mode):
            yield target_row(f"open sizes over fixed, {mode}", cases, *SIZING_TARGET)
    if cases := gradient_ratios(results):
        yield target_row("gradient over forward", cases, *GRADIENT_TARGET)


def markdown(results: Results) -> str:
    targets = table(("what", "ratio", "worst", "cases", "target", "met"), list(target_rows(results)))
    sections = {
        "Warm time, and open sizes over fixed": time_table(results),
        "Slowest spelling over fastest": spelling_table(results),
        "Problems": "\n".join(problems(results)),
        "Targets": f"{targets}\n\n{LEGEND}\n\n{results.setting}",
    }
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items() if text)
