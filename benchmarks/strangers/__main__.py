"""Compiles and differentiates a main routine of 60 PyPI packages. It exits with 1 on a wrong answer."""

from __future__ import annotations

import argparse
import sys

from benchmarks.strangers.calls import STRANGERS
from benchmarks.strangers.processes import run
from benchmarks.strangers.report import markdown


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.strangers", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(sorted(STRANGERS)))
    parser.add_argument("--backend", choices=("native", "interpreter"), default="native")
    parser.add_argument("--quick", action="store_true", help="skip the timings")
    parser.add_argument(
        "--time-limit", type=float, default=60, metavar="SECONDS", help="for each value and each gradient"
    )
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in STRANGERS]:
        parser.error(f"there is no package {unknown[0]}; --help lists them")
    return options


def main() -> int:
    options = parse_options()
    names = options.names or sorted(STRANGERS)
    results = []
    for count, name in enumerate(names, 1):
        result = run(STRANGERS[name], options.backend, options.quick, options.time_limit)
        print(
            f"[{count}/{len(names)}] {name}: {result.value.verdict}, {result.gradient.verdict}",
            file=sys.stderr,
        )
        results.append(result)
    print(markdown(results, options.quick))
    return int(any(result.is_wrong for result in results))


if __name__ == "__main__":
    sys.exit(main())
