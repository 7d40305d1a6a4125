"""What makes it affordable to compile each of thousands of programs for several back ends."""

from unittest import mock

from llvmlite import binding

from ssagraph.trace.boundary.variation import Variation
from ssagraph.trace.tracer import trace_call


def sharing_traces():
    """Lets all back ends run the same traced program, since a trace does not depend on the back end."""
    traces = []

    def trace_once(invocation, *args):
        if any(args[2:]):  # For a rare case.
            return trace_call(invocation, *args)
        for traced in traces:
            if (reads := traced.guards.replay(invocation)) is not None:
                return traced, reads
        traced, reads = trace_call(invocation, *args)
        traces.append(traced)
        return traced, reads

    return mock.patch("ssagraph.api.programs.trace_call", trace_once)


def sharing_sizes():
    """Open sizes that are equal are one number, as they otherwise become only after three traces."""
    return mock.patch.object(
        Variation, "symbol", lambda self, path, value: value if path in self.declared else None
    )


def without_cache_keys():
    """A program that has no key is neither looked for on the disk nor kept there."""
    return mock.patch("ssagraph.runtime.native.binaries.Key", lambda subject: None)


def without_llvm_optimiser():
    """LLVM gets the same module, and runs no pass on its IR."""
    return mock.patch("ssagraph.runtime.native.compilation._Unit.optimise")


def with_plain_machine_code():
    """LLVM selects instructions and registers in the quickest way, which takes a tenth of the time."""
    create_machine = binding.Target.create_target_machine
    return mock.patch.object(
        binding.Target,
        "create_target_machine",
        lambda target, **options: create_machine(target, **options | {"opt": 0}),
    )
