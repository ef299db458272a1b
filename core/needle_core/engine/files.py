"""File access that never leaves, or trusts, half a file."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from needle_core.types.errors import ModelError


def cache_folder() -> Path:
    """Where quantised models and compiled kernels are kept. All of it can be rebuilt."""
    return Path(os.environ.get("NEEDLE_CACHE") or user_cache_path("needle-adapters"))


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` in one step, so that a reader finds the old file or the whole new one."""
    with _writing(path), tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder, path.name)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


def ensure_cached(path: Path, is_sound: Callable[[], bool], make: Callable[[], None]) -> None:
    """Make a missing or damaged file of the cache, in one process at a time: Windows cannot replace an open file."""
    if is_sound():
        return
    from filelock import FileLock

    with _writing(path):
        lock = FileLock(path.with_name(f".{path.name}.lock")).acquire()
    with lock:
        if not path.exists():
            make()
        elif not is_sound():
            logging.getLogger("needle_adapters").warning("%s is damaged or outdated. Making it again.", path)
            try:
                make()
            except ModelError as error:  # As a plain `ModelError`, so that the default model does not fall back.
                raise ModelError(f"{path} is damaged or outdated, and could not be made again. {error}") from error


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        remedy = " Set NEEDLE_CACHE to a folder that can be written." * path.is_relative_to(cache_folder())
        raise ModelError(f"Could not write {path}: {error.strerror}.{remedy}") from error
