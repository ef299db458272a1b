"""From what a user passes as `model=` to weights that are ready to run."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from needle_core.engine.files import cache_folder, ensure_cached, sha256, write_atomically
from needle_core.engine.formats.checkpoint import (
    FORMAT,
    QUANTIZED_FILE,
    StoredNetwork,
    read_float_checkpoint,
    verify_quantized,
    with_adapter,
    write_quantized,
)
from needle_core.engine.hub import downloads
from needle_core.types.errors import ModelError

ModelName = str | os.PathLike[str]

SHIPPED = Path(__file__).parent / "smollm2_tools"
ADAPTERS = {"smollm2-tools": SHIPPED / "adapter.safetensors"}
_ARCHIVES = ("needle3", "needle2")
_ALIASES: dict[ModelName, str] = {pin.repository: name for name, pin in downloads.PINS.items() if name not in ADAPTERS}
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class Located(NamedTuple):
    path: Path  # A `.cact` file, or a quantised folder.
    calibration: Path
    sha256: str | None = None  # An archive's, if it has just been verified.


def calibration_beside(path: Path) -> Path:
    return path / "calibration.json" if path.is_dir() else path.with_suffix(".calibration.json")


def locate(model: ModelName) -> Located:
    """Download, quantise and verify the model, as far as it needs. A sound cached one never touches the network."""
    name, path = pinned_name(model), Path(model).expanduser()
    if name in _ARCHIVES:
        path = downloads.fetch_archive(name)
        return Located(path, calibration_beside(path), downloads.PINS[name].sha256)
    if name:
        path = _pinned_checkpoint(name)
        return Located(path, calibration_beside(ADAPTERS[name].parent if name in ADAPTERS else path))
    if isinstance(model, str) and _HUB_ID.fullmatch(model) and path.suffix != ".cact" and not path.parent.exists():
        path = _repository(model)
    elif not path.exists():
        raise ModelError(
            f"No model {str(model)!r}: give a file, a folder, a hub id, or one of {', '.join(downloads.PINS)}."
        )
    if path.is_file():
        return Located(path, calibration_beside(path))
    if (path / QUANTIZED_FILE).exists():
        verify_quantized(path)
        return Located(path, calibration_beside(path))
    if archives := sorted(path.glob("*.cact")):
        if len(archives) > 1:
            raise ModelError(f"{path} holds several archives; name one of {', '.join(a.name for a in archives)}.")
        return Located(archives[0], calibration_beside(archives[0]))
    return Located(_float_folder(path), calibration_beside(path))


def pinned_name(model: ModelName) -> str:
    """Return the name in `PINS` that `model` stands for, or an empty string."""
    return model if isinstance(model, str) and model in downloads.PINS else _ALIASES.get(model, "")


def _repository(repository: str) -> Path:
    """A hub id keeps the revision that it first had, so its answers and vectors do not change under the user."""
    note = cache_folder() / "repositories" / repository.replace("/", "--")
    if not note.exists() or not Path(note.read_text("utf-8")).exists():
        write_atomically(note, str(downloads.fetch_repository(repository)).encode())
    return Path(note.read_text("utf-8"))


def cached_path(name: str) -> Path | None:
    """Return where a named model is, if it is in the cache."""
    if name in _ARCHIVES:
        return downloads.archive_path(name) if downloads.archive_path(name).exists() else None
    folder = _folder(name, pinned_digest(name))
    return folder if (folder / QUANTIZED_FILE).exists() else None


def is_sound(name: str) -> bool:
    """Tell whether a named model is in the cache, exactly as it was written."""
    if name in _ARCHIVES:
        return downloads.matches(downloads.archive_path(name), downloads.PINS[name])
    return _is_verified(_folder(name, pinned_digest(name)))


@cache
def pinned_digest(name: str) -> str:
    return _digest(downloads.PINS[name].sha256, sha256(ADAPTERS[name]) if name in ADAPTERS else None)


def _pinned_checkpoint(name: str) -> Path:
    def read() -> tuple[StoredNetwork, str]:
        checkpoint = read_float_checkpoint(downloads.fetch_checkpoint(name))
        if name in ADAPTERS:
            checkpoint = with_adapter(checkpoint, ADAPTERS[name])
        return checkpoint, pinned_digest(name)

    return _quantized(name, pinned_digest(name), read)


def _float_folder(folder: Path) -> Path:
    files = sorted(
        path for pattern in ("model*.safetensors", "config.json", "tokenizer.json") for path in folder.glob(pattern)
    )
    stamp = _digest([(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    return _quantized("checkpoint", stamp, lambda: (read_float_checkpoint(folder), _digest(*map(sha256, files))))


def _quantized(name: str, key: str, read: Callable[[], tuple[StoredNetwork, str]]) -> Path:
    folder = _folder(name, key)

    def quantize() -> None:
        checkpoint, digest = read()
        logging.getLogger("needle_adapters").warning("Quantising %s into %s. This happens once.", name, folder)
        write_quantized(folder, checkpoint, digest)

    ensure_cached(folder / QUANTIZED_FILE, lambda: _is_verified(folder), quantize)
    return folder


def _is_verified(folder: Path) -> bool:
    with suppress(ModelError):
        return verify_quantized(folder)
    return False


def _folder(name: str, key: str) -> Path:
    return cache_folder() / "models" / f"{name}-{key[:16]}"


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr((FORMAT, *parts)).encode()).hexdigest()
