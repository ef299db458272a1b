"""The compiled kernels: built once for each CPU and version of their source, then loaded from the cache."""

import ctypes
import hashlib
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import llvmlite
from llvmlite import binding

from needle_core.engine.files import cache_folder, write_atomically
from needle_core.engine.native.cpu import host_cpu
from needle_core.engine.native.layout import FORMATS, YIELD_SYMBOL
from needle_core.engine.once import once
from needle_core.types.errors import ModelError

_DIGEST_SIZE = hashlib.sha256().digest_size


@cache
def address(kernel: str) -> int:
    return int(_engine().get_function_address(f"needle_{kernel}"))


def function(kernel: str, arguments: int) -> Callable[..., None]:
    """Return a kernel as a function of integers and addresses. Calling it releases the GIL."""
    return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * arguments)(address(kernel))


def target_machine() -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    features = ",".join(f"+{feature}" for feature in host_cpu().features)
    return target.create_target_machine(host_cpu().target, features, opt=3, jit=True)


@once
def _engine() -> binding.ExecutionEngine:
    binding.add_symbol(YIELD_SYMBOL, _system_yield())
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), target_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(_object_code()))
    engine.finalize_object()
    return engine


def _system_yield() -> int:
    function = ctypes.CDLL("kernel32").SwitchToThread if sys.platform == "win32" else ctypes.CDLL(None).sched_yield
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _object_code() -> bytes:
    # Numba's own cache would hold pickles, miss changes to the files a kernel imports, and cost a second to open.
    here = Path(__file__).parent
    files = [*sorted(here.glob("kernels/*.py")), here / "cpu.py", here / "layout.py", here.parent / "ngrams.py"]
    target = binding.get_process_triple(), host_cpu(), llvmlite.__version__
    key = hashlib.sha256(repr((target, FORMATS, [file.read_bytes() for file in files])).encode())
    path = cache_folder() / "kernels" / f"{key.hexdigest()[:24]}.bin"
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST_SIZE:]).digest() == stored[:_DIGEST_SIZE]:
            return stored[_DIGEST_SIZE:]

    from needle_core.engine.native.kernels.build import compile_kernels

    log = logging.getLogger("needle_adapters")
    log.warning("Compiling the kernels for this CPU. This happens once, and takes 10 to 20 seconds.")
    code = compile_kernels(target_machine())
    try:
        write_atomically(path, hashlib.sha256(code).digest() + code)
    except ModelError as error:
        log.warning("%s The kernels will be compiled again next time; set NEEDLE_CACHE to a writable folder.", error)
    return code
