"""The processor that code is compiled for."""

import functools

from llvmlite import binding

from ssagraph.loops.machine import Machine


@functools.cache
def host() -> tuple[str, str, str]:
    """The triple, the name and the features of this processor."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return (
        binding.get_process_triple(),
        binding.get_host_cpu_name(),
        binding.get_host_cpu_features().flatten(),
    )


def is_x86() -> bool:
    return host()[0].startswith("x86_64")


def has_feature(name: str) -> bool:
    return f"+{name}" in host()[2].split(",")


def host_machine() -> Machine:
    if has_feature("avx512vl"):
        return Machine(vector_bytes=64, registers=32, small_product=1 << 21)
    return Machine(vector_bytes=32 if has_feature("avx") else 16)
