"""Checks one random program after another, keeps a tally, and cuts down those that fail."""

import argparse
import contextlib
import time
from collections import Counter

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


def shrink(sample, verdict, judge):
    tried = 0
    while candidates := list(sample.smaller())[tried:]:
        if _compiles(candidates[0]) and (found := judge(candidates[0])).name == verdict.name:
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


def parser(command, description):
    """Of the options that `run` takes."""
    parser = argparse.ArgumentParser(prog=command, description=description)
    parser.add_argument("count", type=int, help="how many programs to check; refused ones do not count")
    parser.add_argument("--seed", type=int, default=0, help="that of the first program")
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--show-refused", action="store_true")
    return parser


def run(options, draw, check):
    """Check the samples that `draw` makes of one seed after another. Gives the exit status."""
    tally = Tally(options.seed)
    with contextlib.closing(Worker(check)) as worker, contextlib.suppress(KeyboardInterrupt):
        while tally.verdicts.total() < options.count:
            sample = draw(tally.next_seed)
            verdict = shown = worker.judge(sample)
            if verdict.name != "ok" and (verdict.name != "refused" or options.show_refused):
                if not options.no_shrink and verdict.name != "timeout":
                    sample, shown = shrink(sample, verdict, worker.judge)
                print(f"{sample}{shown.name}: {shown.detail}\n", flush=True)
            tally.add(verdict)
            if tally.next_seed % TALLY_EVERY == 0:
                print(tally, flush=True)
    for cause, count in tally.refusals.most_common():
        print(f"{count:6} refused: {cause}")
    print(tally)
    return int(tally.verdicts["ok"] < options.count)
