"""Which model a name or path means: its name, digest, family and calibration."""

import hashlib
from dataclasses import replace
from pathlib import Path

from needle_core.engine.formats.cact import Archive
from needle_core.engine.formats.checkpoint import StoredNetwork, prompt_version_of
from needle_core.engine.formats.ladder import is_shallower
from needle_core.engine.hub.downloads import PINS, archive_path
from needle_core.engine.hub.store import ADAPTERS, ModelName, calibration_beside, pinned_digest, pinned_name
from needle_core.engine.networks.llama import Llama
from needle_core.models.families import LLAMA, NEEDLE2, NEEDLE3
from needle_core.models.model import Identity
from needle_core.types.errors import InputError, ModelError

_PUBLISHED = {"needle3": (3, 20), "needle2": (2, 27)}  # The generation and layers of each archive.


def of_named(model: ModelName, depth: int | None) -> Identity | None:
    """Identify one of our named tool-calling models from its pin, without its weights."""
    name = pinned_name(model)
    if name in _PUBLISHED:
        return _of_needle(model, depth, PINS[name].sha256, calibration_beside(archive_path(name)), *_PUBLISHED[name])
    if adapter := ADAPTERS.get(name):
        return _of_llama(
            model, depth, pinned_digest(name), calibration_beside(adapter.parent), prompt_version_of(adapter)
        )
    return None


def of_checkpoint(model: ModelName, depth: int | None, checkpoint: StoredNetwork, calibration: Path) -> Identity:
    if not isinstance(checkpoint.network, Llama):
        raise ModelError(f"{_name(model)} is an encoder: it embeds text, and cannot call tools.")
    return _of_llama(model, depth, checkpoint.digest, calibration, checkpoint.prompt_version)


def of_archive(model: ModelName, depth: int | None, archive: Archive, digest: str, calibration: Path) -> Identity:
    identity = _of_needle(model, depth, digest, calibration, archive.network.generation, archive.network.layers)
    if "confidence" in archive.heads:
        return identity
    # Its confidence is then a token probability, like a Llama's.
    return replace(identity, family=replace(identity.family, execute_from=LLAMA.execute_from))


def _of_llama(model: ModelName, depth: int | None, digest: str, calibration: Path, prompt_version: int) -> Identity:
    if depth is not None:
        raise InputError(f"depth applies to Needle 3, not to {_name(model)}.")
    family = replace(LLAMA, prompt_version=prompt_version)
    return Identity(_name(model), digest, family, calibration_path=calibration if calibration.exists() else None)


def _of_needle(
    model: ModelName, depth: int | None, digest: str, calibration: Path, generation: int, layers: int
) -> Identity:
    family = NEEDLE3 if generation == 3 else NEEDLE2
    if is_shallower(depth, generation, layers):
        return Identity(f"{_name(model)}@{depth}", hashlib.sha256(f"{digest}@{depth}".encode()).hexdigest(), family)
    return Identity(_name(model), digest, family, calibration_path=calibration if calibration.exists() else None)


def _name(model: ModelName) -> str:
    return model if isinstance(model, str) and not Path(model).exists() else Path(model).name
