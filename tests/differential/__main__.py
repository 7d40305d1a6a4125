"""Checks random calls of library functions against the library, and prints those that differ."""

import argparse
import re
import sys
from collections import Counter

from .calls import draw_call
from .oracle import check
from .subjects import all_subjects


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help=r"for the names, such as 'linalg|np\.sum$'")
    parser.add_argument("--calls", type=int, default=30, help="how many for each function")
    parser.add_argument("--seed", type=int, default=0, help="that of the first call")
    parser.add_argument("--backend", default="interpreter")
    parser.add_argument("--show", type=int, default=1, help="how many faults of one kind for each function")
    options = parser.parse_args()
    tally, faults = Counter(), Counter()
    for name, subject in all_subjects().items():
        for seed in (
            range(options.seed, options.seed + options.calls) if re.search(options.pattern, name) else ()
        ):
            call = draw_call(subject, seed)
            verdict = check(call, options.backend)
            tally[verdict.name] += 1
            if verdict.is_fault:
                faults[name, verdict.name] += 1
                if faults[name, verdict.name] <= options.show:
                    print(f"{verdict.name} (seed {seed}): {call}\n    {verdict.detail}", flush=True)
    print(", ".join(f"{count} {name}" for name, count in tally.most_common()))
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
