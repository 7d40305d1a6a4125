"""Prints the worst errors of the derivatives of array functions: every program, in both precisions."""

import argparse
import re
import sys
from pathlib import Path

import numpy as np


def main():
    from accuracy.cases import all_cases
    from accuracy.measuring import Trial

    parser = argparse.ArgumentParser(prog="python -m tests.accuracy", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the names of cases")
    parser.add_argument("--backend", default="interpreter", choices=["interpreter", "native"])
    options = parser.parse_args()
    failures = []
    print("| function | first order | second order | bound |\n|---|---|---|---|")
    for case in all_cases():
        if re.search(options.pattern, case.name):
            errors = [
                error
                for pair in case.programs()
                for dtype in (np.float64, np.float32)
                for error in Trial(case, *pair, dtype, options.backend).errors()
            ]
            worst = [max([e.roundings for e in errors if e.order == order], default=0) for order in (1, 2)]
            print(f"| `{case.name}` | {worst[0]:.2g} | {worst[1]:.2g} | {case.bound} |", flush=True)
            failures += [error for error in errors if error.roundings > case.bound]
    for error in failures:
        print(f"{error.roundings:.2g} roundings: {error.where}", file=sys.stderr)
    return bool(failures)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[1]))
    sys.exit(main())
