"""Checks many random programs, and prints each one that fails, cut down to what the failure needs."""

import argparse
import multiprocessing
import sys
import traceback
from collections import Counter

import ssagraph as sg

from .oracles import check
from .programs import draw_sample

TIMEOUT = 120


def judge(sample, backends):
    """A verdict and its detail, from a process of its own, so that a crash or a hang ends only that."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sender.send(_verdict(sample, backends))
    )
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(TIMEOUT) else ("timeout", "")
    except EOFError:
        return "crash", ""
    finally:
        child.kill()
        child.join()


def _verdict(sample, backends):
    try:
        check(sample, backends)
    except sg.CompileError as error:
        return "refused", error.cause
    except Exception as error:
        return type(error).__name__, traceback.format_exc(limit=-3)
    return "ok", ""


def shrink(sample, verdict, backends):
    tried = 0
    while candidates := list(sample.smaller())[tried:]:
        if _compiles(candidates[0]) and judge(candidates[0], backends)[0] == verdict:
            sample = candidates[0]
        else:
            tried += 1
    return sample


def _compiles(sample):
    try:
        compile(sample.source, "sample", "exec")
    except SyntaxError:
        return False
    return True


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.generated", description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=0, help="that of the first program")
    parser.add_argument("--backends", nargs="+", default=["interpreter", "always_copy", "native"])
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--show-refused", action="store_true")
    options = parser.parse_args()

    # Children inherit whatever this first call loads.
    sg.to_static(lambda x: x + 1.0)(1.0)
    verdicts, refusals = Counter(), Counter()
    for seed in range(options.seed, options.seed + options.count):
        sample = draw_sample(seed)
        verdict, detail = judge(sample, options.backends)
        verdicts[verdict] += 1
        if verdict == "refused":
            refusals[detail] += 1
        if verdict != "ok" and (verdict != "refused" or options.show_refused):
            if not options.no_shrink and verdict != "timeout":
                sample = shrink(sample, verdict, options.backends)
                verdict, detail = judge(sample, options.backends)
            print(f"{sample}{verdict}: {detail}\n", flush=True)
    for cause, count in refusals.most_common():
        print(f"{count:6} refused: {cause}")
    print(", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common()))
    return int(not verdicts.keys() <= {"ok", "refused"})


if __name__ == "__main__":
    sys.exit(main())
