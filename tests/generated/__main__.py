"""Checks many random programs, and prints each one that fails, cut down to what the failure needs."""

import argparse
import contextlib
import itertools
import sys
import time
from collections import Counter

from .oracles import check
from .programs import MOST_LINES, draw_sample, draw_threaded_sample
from .worker import Worker

TALLY_EVERY = 100


class Tally:
    def __init__(self, seed):
        self.next_seed = seed
        self.verdicts, self.compared, self.refusals = Counter(), Counter(), Counter()
        self._cpu_seconds = -time.process_time()

    def add(self, verdict):
        self.next_seed += 1
        self._cpu_seconds += verdict.cpu_seconds
        self.compared.update(verdict.compared)
        if verdict.name == "refused":
            self.refusals[verdict.detail] += 1
        else:
            self.verdicts[verdict.name] += 1

    def __str__(self):
        return (
            f"{self.verdicts.total()} checked ({_listed(self.verdicts)}), {self.refusals.total()} refused; "
            f"compared {_listed(self.compared)}; {self._cpu_seconds + time.process_time():.0f} CPU-seconds; "
            f"go on with --seed {self.next_seed}"
        )


def _listed(counts):
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def shrink(sample, verdict, worker):
    tried = 0
    while candidates := list(sample.smaller())[tried:]:
        if _compiles(candidates[0]) and (found := worker.judge(candidates[0])).name == verdict.name:
            sample, verdict = candidates[0], found
        else:
            tried += 1
    return sample, verdict


def _compiles(sample):
    try:
        compile(sample.source, "sample", "exec")
    except SyntaxError:
        return False
    return True


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.generated", description=__doc__)
    parser.add_argument("count", type=int, help="how many programs to check; refused ones do not count")
    parser.add_argument("--seed", type=int, default=0, help="that of the first program")
    parser.add_argument("--backends", nargs="+", help="by default all; with --threaded, native")
    parser.add_argument(
        "--thorough", action="store_true", help="optimise every program, and its gradient, with LLVM"
    )
    parser.add_argument(
        "--threaded",
        action="store_true",
        help="run every program after LLVM's optimiser, and with threads forced on; one in 64 "
        "with its gradient, and one in 8 as optimised machine code, or with --thorough all",
    )
    parser.add_argument("--most-lines", type=int, default=MOST_LINES[-1], help="shorter programs cost less")
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--show-refused", action="store_true")
    options = parser.parse_args()
    if not options.backends:
        options.backends = ["native"] if options.threaded else ["interpreter", "always_copy", "native"]
    return options


def _run(options, worker, tally):
    draw = draw_threaded_sample if options.threaded else draw_sample
    for seed in itertools.count(options.seed):
        if tally.verdicts.total() >= options.count:
            return
        sample = draw(seed, options.thorough, options.most_lines)
        verdict = shown = worker.judge(sample)
        if verdict.name != "ok" and (verdict.name != "refused" or options.show_refused):
            if not options.no_shrink and verdict.name != "timeout":
                sample, shown = shrink(sample, verdict, worker)
            print(f"{sample}{shown.name}: {shown.detail}\n", flush=True)
        tally.add(verdict)
        if tally.next_seed % TALLY_EVERY == 0:
            print(tally, flush=True)


def main():
    options = _options()
    # Workers inherit whatever this loads.
    check(draw_threaded_sample(0).emptied(), options.backends)
    tally = Tally(options.seed)
    with contextlib.closing(Worker(options.backends)) as worker, contextlib.suppress(KeyboardInterrupt):
        _run(options, worker, tally)
    for cause, count in tally.refusals.most_common():
        print(f"{count:6} refused: {cause}")
    print(tally)
    return int(tally.verdicts["ok"] < options.count)


if __name__ == "__main__":
    sys.exit(main())
