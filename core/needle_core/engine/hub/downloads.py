"""Downloads. Nothing else in the package touches the network."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from needle_core.engine.files import cache_folder, ensure_cached, sha256, write_atomically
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
_PROBE_SECONDS = 2


class HubRefusedError(ModelUnavailableError):
    """The hub, or a proxy before it, answered that it will not serve a model."""


def archive_path(name: str) -> Path:
    return cache_folder() / "models" / PINS[name].file


def fetch_archive(name: str) -> Path:
    """Return a published Needle archive from our cache, downloading it first if it is missing or damaged."""
    pin, path = PINS[name], archive_path(name)
    ensure_cached(path, lambda: matches(path, pin), lambda: write_atomically(path, _pinned_file(pin).read_bytes()))
    return path


def fetch_checkpoint(name: str) -> Path:
    """Return the folder of a pinned float checkpoint."""
    pin = PINS[name]
    folder = fetch_repository(pin.repository, pin.revision)
    _pinned_file(pin)
    return folder


def fetch_repository(repository: str, revision: str | None = None) -> Path:
    from huggingface_hub import snapshot_download

    with _asking_for(repository):
        return Path(snapshot_download(repository, revision=revision, allow_patterns=_CHECKPOINT_FILES))


def is_served(name: str) -> bool:
    """Ask once and briefly, where a download would retry for half a minute."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    pin = PINS[name]
    with suppress(ModelError), _asking_for(pin.repository):
        get_hf_file_metadata(hf_hub_url(pin.repository, pin.file, revision=pin.revision), timeout=_PROBE_SECONDS)
        return True
    return False


def matches(path: Path, pin: Pin) -> bool:
    return path.exists() and sha256(path) == pin.sha256


def _pinned_file(pin: Pin) -> Path:
    from huggingface_hub import hf_hub_download

    for afresh in (False, True):  # The hub's own cache may be what is damaged.
        with _asking_for(pin.repository):
            path = Path(hf_hub_download(pin.repository, pin.file, revision=pin.revision, force_download=afresh))
        if matches(path, pin):
            return path
    raise ModelError(f"The hub's {pin.repository}/{pin.file} has the SHA-256 {sha256(path)}, not {pin.sha256}.")


@contextmanager
def _asking_for(repository: str) -> Iterator[None]:
    from huggingface_hub import is_offline_mode

    try:
        yield
    except Exception as error:  # The hub's client lets its HTTP library's errors through.
        if is_offline_mode():
            raise ModelUnavailableError(f"{repository} is not cached, and offline mode is set.") from error
        # The client reports a refusal as a cache miss, with the real answer as its cause.
        cause: BaseException = error
        while (status := _status(cause)) is None and cause.__cause__:
            cause = cause.__cause__
        if status in _REFUSALS:
            refuser = "The hub" if hasattr(cause, "response") else "A proxy"
            raise HubRefusedError(f"{refuser} refused {repository} (HTTP {status}).") from error
        message = f"Could not download {repository}: {type(cause).__name__}: {cause}"
        if isinstance(cause, OSError) and cause.filename:
            message += ". Set HF_HOME and NEEDLE_CACHE to folders that can be written."
        raise ModelError(message) from error


def _status(error: BaseException) -> int | None:
    """A proxy that will not open a tunnel leaves no response, only its status line."""
    if type(error).__name__ == "ProxyError" and str(error)[:3].isdecimal():
        return int(str(error)[:3])
    return getattr(getattr(error, "response", None), "status_code", None)
