"""File access that never leaves, or trusts, half a file."""

import hashlib
import mmap
import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from needle_core.types.errors import ModelError


def cache_folder() -> Path:
    """Where quantised models and compiled kernels are kept. All of it can be rebuilt."""
    return Path(os.environ.get("NEEDLE_CACHE") or user_cache_path("needle-adapters"))


def map_file(path: Path) -> memoryview:
    try:
        with path.open("rb") as file:
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    except (OSError, ValueError) as error:
        raise ModelError(str(error)) from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` in one step, so that a reader finds the old file or the whole new one."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
            partial = Path(folder, path.name)
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
    except OSError as error:
        raise ModelError(f"Could not write {path}: {error.strerror}.") from error
