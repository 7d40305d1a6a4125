"""What makes it affordable to compile each of thousands of programs for several back ends."""

from contextlib import contextmanager
from unittest import mock

from llvmlite import binding

from ssagraph.trace.tracer import trace_call


def sharing_traces():
    """Lets all back ends run the same traced program, since a trace does not depend on the back end."""
    traces = []

    def trace_once(invocation, *args):
        for traced in traces:
            if (reads := traced.guards.replay(invocation)) is not None:
                return traced, reads
        traced, reads = trace_call(invocation, *args)
        traces.append(traced)
        return traced, reads

    return mock.patch("ssagraph.static_function.trace_call", trace_once)


@contextmanager
def without_llvm_optimisation():
    """LLVM gets the same module, and compiles it ten times as fast."""
    create_machine = binding.Target.create_target_machine
    with (
        mock.patch.object(binding.ModulePassManager, "run"),
        mock.patch.object(
            binding.Target,
            "create_target_machine",
            lambda target, **options: create_machine(target, **options | {"opt": 0}),
        ),
    ):
        yield
