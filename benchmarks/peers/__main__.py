"""Checks and times ssagraph against NumPy, Numba and JAX. It exits with 1 if ssagraph fails on a kernel."""

from __future__ import annotations

import argparse
import compileall
import sys
from pathlib import Path

from benchmarks.kernels import KERNELS
from benchmarks.peers.comparisons import OPTIONAL_PEERS, PEERS
from benchmarks.peers.contestants import CONTESTANTS
from benchmarks.peers.measurement import MODES, SIZES
from benchmarks.peers.overheads import measure_overheads
from benchmarks.peers.processes import ROOT, run_kernel
from benchmarks.peers.results import Results
from benchmarks.peers.setting import describe_setting
from benchmarks.peers.tables import markdown


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    choices = {"kernels": KERNELS, "sizes": SIZES, "modes": MODES, "contestants": CONTESTANTS}
    for option, names in choices.items():
        parser.add_argument(
            f"--{option}",
            nargs="+",
            choices=names,
            default=list(names),
            metavar="NAME",
            help=", ".join(names),
        )
    parser.set_defaults(contestants=[name for name in CONTESTANTS if name not in OPTIONAL_PEERS])
    parser.add_argument("--time-limit", type=int, default=30, metavar="SECONDS", help="for each measurement")
    parser.add_argument("--no-overheads", action="store_true", help="skip the tiny call and the imports")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the raw figures")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the figures, with matplotlib")
    parser.add_argument("--load", type=Path, metavar="FILE", help="show saved figures instead of measuring")
    options = parser.parse_args()
    for path in (options.json, options.chart):
        if path and not path.parent.is_dir():
            parser.error(f"there is no folder {path.parent}")
    if "cached" in options.contestants and "ssagraph" not in options.contestants:
        parser.error("cached needs ssagraph, which fills the cache")
    # NumPy always runs, since the others are checked against it. The order of each list matters.
    options.contestants.append("numpy")
    for option, names in choices.items():
        setattr(options, option, [name for name in names if name in getattr(options, option)])
    return options


def run(options: argparse.Namespace) -> Results:
    # pip has done this for the peers, and the environment may forbid Python to do it on import.
    compileall.compile_dir(ROOT / "ssagraph", quiet=1)
    overheads = {} if options.no_overheads else measure_overheads(options.contestants)
    results = Results(describe_setting(), [], overheads)
    for count, name in enumerate(options.kernels, 1):
        print(f"[{count}/{len(options.kernels)}] {name}", file=sys.stderr)
        results.measurements += run_kernel(
            KERNELS[name], options.contestants, options.modes, options.sizes, options.time_limit
        )
        # After every kernel, so that an interrupted run keeps what it has.
        if options.json:
            results.save(options.json)
    return results


def main() -> int:
    options = parse_options()
    results = Results.load(options.load) if options.load else run(options)
    print(markdown(results))
    if options.chart and results.measurements:
        from benchmarks.peers.chart import save_chart

        save_chart(results, options.chart)
    return int(any(x.failure for x in results.measurements if x.contestant not in PEERS + OPTIONAL_PEERS))


if __name__ == "__main__":
    sys.exit(main())
