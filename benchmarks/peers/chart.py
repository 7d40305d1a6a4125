"""The results as a picture: a panel for each figure and mode, with a row for each kernel."""

from __future__ import annotations

import math
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.peers.comparisons import SECTIONS, Comparison
from benchmarks.peers.results import Results
from benchmarks.peers.tables import UNITS

STYLES = {
    "numpy": {"marker": "s", "color": "#777777"},
    "numba": {"marker": "^", "color": "#009e73"},
    "parallel_numba": {"marker": "^", "color": "#009e73", "fillstyle": "none"},
    "jax": {"marker": "D", "color": "#0072b2"},
    "ssagraph": {"marker": "o", "color": "#d55e00"},
    "cached": {"marker": "o", "color": "#d55e00", "fillstyle": "none"},
}


def draw_panel(axes: Axes, results: Results, title: str, comparison: Comparison, size: str) -> None:
    unit, scale = UNITS[comparison.figure]
    for name, style in STYLES.items():
        values = [comparison.value(results.find(x, name, comparison.mode, size)) for x in results.kernels]
        points = [(value / scale, row) for row, value in enumerate(values) if value is not None]
        if points:
            axes.plot(*zip(*points, strict=True), linestyle="", markersize=5, label=name, **style)
    axes.set(xscale="log", xlabel=f"{unit}, less is better")
    # Whole decades, so that every panel has labelled ticks.
    low, high = map(math.log10, axes.get_xlim())
    axes.set_xlim(10 ** math.floor(low), 10 ** math.ceil(high))
    axes.set_title(f"{title}\n{comparison.mode}, {size}", fontsize=10)
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.grid(color="#e5e5e5")


def save_chart(results: Results, path: Path) -> None:
    measured = {(x.mode, x.size) for x in results.measurements}
    panels = [
        (title, comparison, size)
        for title, comparisons in SECTIONS.items()
        for comparison in comparisons
        for size in comparison.sizes
        if (comparison.mode, size) in measured
    ]
    figure = Figure(figsize=(2 + 2.4 * len(panels), 2 + 0.24 * len(results.kernels)), layout="constrained")
    (row,) = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    for axes, panel in zip(row, panels, strict=True):
        draw_panel(axes, results, *panel)
    row[0].set_yticks(range(len(results.kernels)), results.kernels)
    row[0].set_ylim(len(results.kernels) - 0.5, -0.5)
    lines = {line.get_label(): line for axes in row for line in axes.lines}
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(STYLES), frameon=False)
    figure.savefig(path, dpi=100)
