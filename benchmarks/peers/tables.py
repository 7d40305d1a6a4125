"""The results as Markdown."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence

from benchmarks.peers.comparisons import COMPARISONS, OVERHEADS, SECTIONS, Comparison
from benchmarks.peers.contestants import CONTESTANTS
from benchmarks.peers.measurement import Measurement
from benchmarks.peers.results import MEMORY_FLOOR, Results

Row = Sequence[str]
# The name of each figure's unit, and its size in seconds or bytes.
UNITS = {"warm": ("ms", 1e-3), "first_call": ("s", 1), "peak_memory": ("MB", 1e6)}
LEGEND = (
    "A ratio is the rival's time or memory over ssagraph's, so more is better. Means are geometric, over "
    "kernels and sizes. First calls are at the small size, and memory is at the large one; in a ratio it "
    f"counts as at least {MEMORY_FLOOR / 1e6:.0f} MB."
)


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(header: Row, rows: Sequence[Row]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def verdict(target: float | None, met: bool) -> str:
    return "" if target is None else "yes" if met else "**no**"


def comparison_row(results: Results, comparison: Comparison) -> Row | None:
    """A kernel on which the subject failed misses the target. One on which all rivals did is left out."""
    cases = [
        x
        for x in results.measurements
        if (x.contestant, x.mode) == (comparison.subject, comparison.mode) and x.size in comparison.sizes
    ]
    ratios = {
        f"`{x.kernel}`, {x.size}": ratio
        for x in cases
        if (ratio := comparison.ratio(results, x.kernel, x.size)) is not None
    }
    if not ratios:
        return None
    mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
    least_mean, least = comparison.mean_target, comparison.worst_target
    met = mean >= (least_mean or 0) and ratios[worst] >= (least or 0) and not any(x.failure for x in cases)
    return (
        comparison.title,
        number(mean),
        f"{number(ratios[worst])} ({worst})",
        f"{len(ratios)} of {len(cases)}",
        number(least_mean) + (f", none under {least}" if least else ""),
        verdict(least_mean, met),
    )


def overhead_rows(results: Results) -> Iterator[Row]:
    for title, kind, rival, target in OVERHEADS:
        seconds = results.overheads.get(kind, {})
        own, theirs = seconds.get("ssagraph"), seconds.get(rival)
        if own and theirs:
            unit, scale = ("µs", 1e6) if kind == "call" else ("ms", 1e3)
            figures = f"{title} ({number(own * scale)} and {number(theirs * scale)} {unit})"
            ratio = theirs / own
            yield figures, number(ratio), "", "", number(target), verdict(target, ratio >= (target or 0))


def target_table(results: Results) -> str:
    rows = [row for comparison in COMPARISONS if (row := comparison_row(results, comparison))]
    return table(("what", "ratio", "worst", "cases", "target", "met"), [*rows, *overhead_rows(results)])


def cell(measurement: Measurement | None, figure: str) -> str:
    if measurement is None:
        return ""
    if measurement.failure:
        return measurement.failure if measurement.failure.startswith("over ") else "failed"
    value = getattr(measurement, figure)
    return "" if value is None else number(value / UNITS[figure][1])


def kernel_table(results: Results, comparisons: Sequence[Comparison]) -> str | None:
    """A column for each contestant and mode that has the figure, and one for each ratio."""
    figure, sizes = comparisons[0].figure, comparisons[0].sizes
    cases = [(kernel, size) for kernel in results.kernels for size in sizes]
    columns = {}
    for comparison in comparisons:
        suffix = "" if comparison.mode == "forward" else " gradient"
        for name in CONTESTANTS:
            found = (results.find(kernel, name, comparison.mode, size) for kernel, size in cases)
            columns[name + suffix] = [cell(measurement, figure) for measurement in found]
        ratios = [number(comparison.ratio(results, kernel, size)) for kernel, size in cases]
        columns[f"{comparison.mode} ratio"] = ratios
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    rows = [
        (f"`{kernel}`" + (f", {size}" if len(sizes) > 1 else ""), *cells)
        for (kernel, size), *cells in zip(cases, *columns.values(), strict=True)
        if any(cells)
    ]
    return table((f"kernel ({UNITS[figure][0]})", *columns), rows) if rows else None


def problems(results: Results) -> Iterator[str]:
    for x in results.measurements:
        if x.failure:
            yield f"- {x.contestant} on `{x.kernel}`, {x.mode}, {x.size}: {x.failure}"
    for kind, seconds in results.overheads.items():
        yield from (f"- The {kind} of {name} failed." for name, value in seconds.items() if value is None)
    unchecked = dict.fromkeys(f"`{x.kernel}`" for x in results.measurements if not (x.checked or x.failure))
    if unchecked:
        yield f"- Not all checked, for want of NumPy's values or JAX's gradients: {', '.join(unchecked)}."


def markdown(results: Results) -> str:
    sections = {title: kernel_table(results, comparisons) for title, comparisons in SECTIONS.items()}
    sections["Problems"] = "\n".join(problems(results))
    sections["Targets"] = f"{target_table(results)}\n\n{LEGEND}\n\n{results.setting}"
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items() if text)
