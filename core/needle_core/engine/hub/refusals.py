"""Remembering that the hub refused Needle 3, so that the default model starts promptly with or without a network."""

import time
from contextlib import suppress
from pathlib import Path

from needle_core.engine.files import cache_folder, write_atomically
from needle_core.engine.hub import downloads
from needle_core.engine.hub.store import cached_path
from needle_core.types.errors import ModelError, ModelUnavailableError

_RECENT_SECONDS = 24 * 3600


def obtain_needle3() -> None:
    """Download Needle 3 unless it is cached, or raise `ModelUnavailableError` with the hub's latest refusal."""
    if cached_path("needle3"):
        return
    lasting, latest = _notes()
    if lasting.exists():
        raise _remembered(lasting)
    if latest.exists() and (abs(time.time() - latest.stat().st_mtime) < _RECENT_SECONDS or not _is_served()):
        raise _remembered(latest)
    try:
        downloads.fetch_archive("needle3")
    except downloads.HubRefusedError as error:
        with suppress(ModelError):  # A read-only cache only means asking again.
            write_atomically(latest, str(error).encode())
        raise


def ask_afresh() -> None:
    """Keep a refusal until this is next called, so that a device prepared for offline use never asks."""
    try:
        downloads.fetch_archive("needle3")
    except downloads.HubRefusedError as error:
        write_atomically(_notes()[0], str(error).encode())
    except ModelUnavailableError:
        pass  # Offline mode says nothing of the hub.


def _is_served() -> bool:
    """Whatever else goes wrong, the refusal stands for another day."""
    with suppress(OSError):
        _notes()[1].touch()
    return downloads.is_served("needle3")


def _remembered(note: Path) -> ModelUnavailableError:
    return ModelUnavailableError(f"{note.read_text('utf-8')} Run `needle-adapters fetch` to ask again.")


def _notes() -> tuple[Path, Path]:
    return cache_folder() / "needle3-refusal.txt", cache_folder() / "needle3-latest-refusal.txt"
