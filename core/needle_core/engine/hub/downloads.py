"""Downloads. Nothing else in the package touches the network."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from needle_core.engine.files import cache_folder, sha256, write_atomically
from needle_core.types.errors import ModelError, ModelUnavailableError


class Pin(NamedTuple):
    repository: str
    revision: str
    file: str
    sha256: str


PINS = {
    "needle3": Pin(
        "Cactus-Compute/needle3",
        "b274efcb211a9eef48c9a88da4b43bd569696a39",
        "needle3.cact",
        "c9d915eca282ed42d1a09b143b592adb4cc6744ffe2d294adf5cfc5548170c38",
    ),
    "needle2": Pin(
        "Cactus-Compute/needle2",
        "32e9e3a93b205f786929697446ae669cf0a84579",
        "needle2.cact",
        "b43aabfcaf1a6db6acf488076eab71d823c08697c7af4521fc1d174b60ede5ba",
    ),
    "smollm2-tools": Pin(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        "model.safetensors",
        "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c",
    ),
    "minilm": Pin(
        "sentence-transformers/all-MiniLM-L6-v2",
        "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        "model.safetensors",
        "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    ),
}

_CHECKPOINT_FILES = [
    "*config.json",
    "modules.json",
    "tokenizer.json",
    "*calibration.json",
    "model*.safetensors",
    "quantized.safetensors",
    "*.cact",
]
_REFUSALS = (401, 403, 404, 410, 451)


def archive_path(name: str) -> Path:
    return cache_folder() / "models" / PINS[name].file


def fetch_archive(name: str) -> Path:
    """Return a published Needle archive from our cache, downloading it first if need be."""
    pin, path = PINS[name], archive_path(name)
    if not path.exists():
        from huggingface_hub import hf_hub_download

        downloaded = _ask_hub(pin.repository, lambda: hf_hub_download(pin.repository, pin.file, revision=pin.revision))
        write_atomically(path, _verified(downloaded, pin).read_bytes())
    return _verified(path, pin)


def fetch_checkpoint(name: str) -> Path:
    """Return the folder of a pinned float checkpoint."""
    pin = PINS[name]
    return _verified(fetch_repository(pin.repository, pin.revision) / pin.file, pin).parent


def fetch_repository(repository: str, revision: str | None = None) -> Path:
    from huggingface_hub import snapshot_download

    return _ask_hub(
        repository, lambda: snapshot_download(repository, revision=revision, allow_patterns=_CHECKPOINT_FILES)
    )


def _verified(path: Path, pin: Pin) -> Path:
    found = sha256(path) if path.exists() else "missing"
    if found != pin.sha256:
        raise ModelError(
            f"{path} is damaged: its SHA-256 is {found}, not {pin.sha256}. Delete it to download it again."
        )
    return path


def _ask_hub(repository: str, download: Callable[[], object]) -> Path:
    from huggingface_hub import is_offline_mode

    try:
        return Path(str(download()))
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        if is_offline_mode():
            raise ModelUnavailableError(f"{repository} is not cached, and offline mode is set.") from error
        # The client reports a refusal as a cache miss, with the real answer as its cause.
        cause: BaseException = error
        while (status := getattr(getattr(cause, "response", None), "status_code", None)) is None and cause.__cause__:
            cause = cause.__cause__
        if status in _REFUSALS:
            raise ModelUnavailableError(f"The hub refused {repository} (HTTP {status}).") from error
        raise ModelError(f"Could not download {repository}: {type(cause).__name__}: {cause}") from error
