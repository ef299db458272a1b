"""Which instructions the kernels use."""

import os
from functools import cache
from typing import NamedTuple

from llvmlite import binding

from needle_core.types.errors import InputError


class Cpu(NamedTuple):
    """A kind of processor. Kernels are compiled for the kind, so they run the same code on every one of it."""

    path: str
    target: str  # LLVM's name for it.
    features: tuple[str, ...]
    register_bytes: int

    @property
    def has_vnni(self) -> bool:
        """Whether it adds four products of bytes to a sum in one instruction."""
        return bool({"avx512vnni", "avxvnni"} & {*self.features})

    @property
    def panel(self) -> int:
        """Output columns that one tile of a matrix product computes: two registers of floats, and at least 16."""
        return max(16, self.register_bytes // 2)


_X86_V3 = ("avx2", "fma", "f16c", "bmi", "bmi2", "lzcnt", "movbe")
_X86_V4 = (*_X86_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
_FASTEST_FIRST = (
    # Only AMD's processors have SSE4a, and only on them is the bfloat16 product known to beat two float ones.
    Cpu("avx512-bf16", "x86-64-v4", (*_X86_V4, "avx512vnni", "avx512bf16", "sse4a"), 64),
    Cpu("avx512-vnni", "x86-64-v4", (*_X86_V4, "avx512vnni"), 64),
    Cpu("avx-vnni", "x86-64-v3", (*_X86_V3, "avxvnni"), 32),
    Cpu("avx2", "x86-64-v3", _X86_V3, 32),
    Cpu("neon-dotprod", "generic", ("neon", "dotprod"), 16),
    Cpu("neon", "generic", ("neon",), 16),
    Cpu("portable", "generic", (), 16),
)


def available_paths() -> dict[str, Cpu]:
    """Return the paths that this processor can run, fastest first."""
    try:
        present = dict(binding.get_host_cpu_features())
    except RuntimeError:  # LLVM cannot list them on every Arm system.
        present = {}
    triple = binding.get_process_triple()
    if triple.startswith(("aarch64", "arm64")):
        present |= {"neon": True, "dotprod": present.get("dotprod") or "apple" in triple}
    return {cpu.path: cpu for cpu in _FASTEST_FIRST if all(map(present.get, cpu.features))}


@cache
def host_cpu() -> Cpu:
    choice, paths = os.environ.get("NEEDLE_CPU") or "auto", available_paths()
    if choice == "auto":
        return next(iter(paths.values()))
    if choice not in paths:
        raise InputError(f"On this processor NEEDLE_CPU must be auto or one of {', '.join(paths)}, not {choice!r}.")
    return paths[choice]
