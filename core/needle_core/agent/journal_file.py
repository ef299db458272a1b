"""Appending whole lines to a private file that other processes append to as well."""

import mmap
import os
import tempfile
from pathlib import Path
from typing import BinaryIO

from needle_core.types.errors import InputError

OPENING = b'{"journal":'
OWNER_ONLY = 0o600
LOCK_SECONDS = 30

# Where each needed line was last found. It only says where to start looking, so a rotated file is safe.
_last_found: dict[int, int] = {}


def append(path: Path, line: bytes, needs: bytes = b"") -> None:
    """Append a line. The line that it `needs` goes first, unless the file already has it."""
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Windows does not append atomically, and nowhere are looking and appending one step.
        with FileLock(f"{path}.lock", mode=OWNER_ONLY).acquire(LOCK_SECONDS, poll_interval=0.002):
            if not path.exists():
                _create(path)
            with path.open("a+b") as file:
                file.write(_lacking(file, path, needs) + line)
    except OSError as error:
        raise InputError(f"Cannot write the journal {path}: {error.strerror or error}") from error


def _create(path: Path) -> None:
    """Windows ignores a file's mode, but a file keeps the access list of the private folder that it was made in."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        draft = Path(folder, path.name)
        draft.touch(OWNER_ONLY)
        draft.rename(path)


def _lacking(file: BinaryIO, path: Path, needs: bytes) -> bytes:
    """Return the end of a torn last line, and the needed line if it is absent."""
    status = os.fstat(file.fileno())
    if not status.st_size:
        if status.st_mode & 0o077 and path.is_file():
            path.chmod(OWNER_ONLY)
        return needs
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if not OPENING.startswith(content[: len(OPENING)].partition(b"\n")[0] or b"\n"):
            raise InputError(f"{path} exists and is not a journal, so nothing is added to it.")
        ending = b"" if content[-1:] == b"\n" else b"\n"
        found = content.find(needs, _last_found.get(hash(needs), 0))
        found = found if found >= 0 else content.find(needs, 0)
    _last_found[hash(needs)] = max(found, 0)
    return ending + (needs if needs and found < 0 else b"")
