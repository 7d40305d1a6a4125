"""Checks and times every spelling of each kernel, with fixed and open sizes. It exits with 1 if one fails."""

from __future__ import annotations

import argparse
import sys
from itertools import product
from pathlib import Path

from benchmarks.peers.measurement import MODES, SIZES
from benchmarks.peers.results import Results
from benchmarks.peers.setting import describe_setting
from benchmarks.spellings.processes import run_spellings
from benchmarks.spellings.tables import markdown
from benchmarks.twins import ORIGINALS


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.spellings", description=__doc__)
    choices = {"kernels": ORIGINALS, "sizes": ("tiny", *SIZES), "modes": MODES}
    for option, names in choices.items():
        parser.add_argument(f"--{option}", nargs="+", choices=names, metavar="NAME", help=", ".join(names))
    parser.set_defaults(**choices | {"sizes": SIZES})
    parser.add_argument("--time-limit", type=int, default=30, metavar="SECONDS", help="for each measurement")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the raw figures")
    parser.add_argument("--load", type=Path, metavar="FILE", help="show saved figures instead of measuring")
    options = parser.parse_args()
    if options.json and not options.json.parent.is_dir():
        parser.error(f"there is no folder {options.json.parent}")
    return options


def run(options: argparse.Namespace) -> Results:
    results = Results(describe_setting(), [], {})
    for count, name in enumerate(options.kernels, 1):
        print(f"[{count}/{len(options.kernels)}] {name}", file=sys.stderr)
        for mode, size in product(options.modes, options.sizes):
            if mode == "forward" or ORIGINALS[name].wrt:
                results.measurements += run_spellings(name, mode, size, options.time_limit)
        # After every kernel, so that an interrupted run keeps what it has.
        if options.json:
            results.save(options.json)
    return results


def main() -> int:
    options = parse_options()
    results = Results.load(options.load) if options.load else run(options)
    print(markdown(results))
    return int(any(x.failure for x in results.measurements))


if __name__ == "__main__":
    sys.exit(main())
