"""Checks many random programs, and prints each one that fails, cut down to what the failure needs."""

import functools
import sys

from . import campaign
from .oracles import check
from .outlining import outlining_at_random
from .programs import MOST_LINES, draw_sample, draw_threaded_sample


def check_with_calls(sample, backends):
    with outlining_at_random(sample.seed):
        return check(sample, backends)


def main():
    parser = campaign.parser("python -m tests.generated", __doc__)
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
    parser.add_argument(
        "--calls", action="store_true", help="make functions of random parts, and inline none"
    )
    options = parser.parse_args()
    backends = options.backends or (
        ["native"] if options.threaded else ["interpreter", "always_copy", "native"]
    )
    draw = draw_threaded_sample if options.threaded else draw_sample
    # Workers inherit whatever this loads.
    check(draw_threaded_sample(0).emptied(), backends)
    return campaign.run(
        options,
        lambda seed: draw(seed, options.thorough, options.most_lines),
        functools.partial(check_with_calls if options.calls else check, backends=backends),
    )


if __name__ == "__main__":
    sys.exit(main())
