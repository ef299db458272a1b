"""What `model=None` means."""

import logging
import os
from pathlib import Path

from needle_core.engine.files import cache_folder, write_atomically
from needle_core.engine.hub.store import cached_path, locate
from needle_core.engine.once import once
from needle_core.types.errors import ModelUnavailableError

_STAND_IN = "smollm2-tools"


def default_name() -> str:
    return os.environ.get("NEEDLE_MODEL") or _needle3_or_stand_in()


def settle_default() -> str:
    """Ask the hub afresh and keep any refusal, so that a device prepared for offline use need not ask again."""
    if not os.environ.get("NEEDLE_MODEL") and (refusal := _refusal()):
        write_atomically(_kept_refusal(), refusal.encode())
    return default_name()


@once
def _needle3_or_stand_in() -> str:
    settled = _kept_refusal().exists() and not cached_path("needle3")
    refusal = _kept_refusal().read_text("utf-8") if settled else _refusal()
    if refusal:
        logging.getLogger("needle_adapters").warning("%s Using %s, which is not Needle, instead.", refusal, _STAND_IN)
    return _STAND_IN if refusal else "needle3"


def _refusal() -> str | None:
    try:
        locate("needle3")
    except ModelUnavailableError as error:
        return str(error)
    return None


def _kept_refusal() -> Path:
    return cache_folder() / "needle3-refusal.txt"
