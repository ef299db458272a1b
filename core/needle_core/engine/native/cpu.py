"""Which instructions the kernels use."""

import os
from functools import cache
from typing import NamedTuple

from llvmlite import binding

from needle_core.types.errors import InputError


class Cpu(NamedTuple):
    path: str  # avx2, neon-dotprod, neon or portable
    name: str
    features: str


@cache
def host_cpu() -> Cpu:
    choice = os.environ.get("NEEDLE_CPU", "auto")
    if choice not in ("auto", "portable"):
        raise InputError(f"NEEDLE_CPU must be auto or portable, not {choice!r}.")
    if choice == "portable":
        return Cpu("portable", "generic", "")
    try:
        features = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot list them on every Arm system.
        features = binding.FeatureMap()
    triple = binding.get_process_triple()
    if triple.startswith(("aarch64", "arm64")):
        if "apple" in triple:
            features["dotprod"] = True
        path = "neon-dotprod" if features.get("dotprod") else "neon"
    else:
        path = "avx2" if features.get("avx2") else "portable"
    return Cpu(path, binding.get_host_cpu_name(), features.flatten())
