"""Loading models, once for each process."""

import hashlib
import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import cast

from needle_core.engine.files import cache_folder, sha256, write_atomically
from needle_core.engine.formats.cact import read_archive
from needle_core.engine.formats.checkpoint import QUANTIZED_FILE, read_quantized
from needle_core.engine.formats.ladder import at_depth
from needle_core.engine.formats.pieces import read_vocabulary
from needle_core.engine.heads import ProbeHead
from needle_core.engine.hub.downloads import PINS
from needle_core.engine.hub.refusals import obtain_needle3
from needle_core.engine.hub.store import ModelName, locate, pinned_name
from needle_core.engine.native.cpu import host_cpu
from needle_core.engine.native.team import shared_team, thread_count
from needle_core.engine.native_runtime import NativeRuntime
from needle_core.engine.networks.llama import Llama
from needle_core.engine.once import once
from needle_core.engine.operations import Decoder
from needle_core.engine.runtime import Runtime
from needle_core.engine.tensors import Tensor
from needle_core.models.identity import of_archive, of_checkpoint, of_named
from needle_core.models.known_answers import compare_with_recorded
from needle_core.models.model import Identity, Model
from needle_core.types.errors import InputError, MissingExtraError, ModelError, ModelUnavailableError

_STAND_IN = "smollm2-tools"


def load_model(
    model: ModelName | None = None, *, depth: int | None = None, threads: int | None = None, device: str = "cpu"
) -> Model:
    """`device` is "cpu" for the native kernels, "torch" for torch on the CPU, or a torch device such as "cuda"."""
    model = default_name() if model is None else model
    stamp, threads = file_stamp(model), team_size(threads, device)
    if pinned_name(model) == "needle3":
        _require_known_answers()
    return _load(model, stamp, depth, threads, device)


def identify(model: ModelName | None = None, depth: int | None = None) -> Identity:
    """Return what `load_model` would say of a model. No runtime is built, and a named one is not even downloaded."""
    model = default_name() if model is None else model
    return _identify(model, file_stamp(model), depth)


def default_name() -> str:
    """Return what `model=None` means."""
    return os.environ.get("NEEDLE_MODEL") or _needle3_or_stand_in()


def file_stamp(model: ModelName) -> tuple[object, ...]:
    """Tell a path's present contents from what it held, or meant, when it was last loaded."""
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"model must be a name, a hub id or a path, not {model!r:.60}.")
    path = Path(model).expanduser()
    try:
        inside = (
            [path / QUANTIZED_FILE, *path.glob("*.cact"), *path.glob("model*.safetensors")] if path.is_dir() else []
        )
        stats = [file.stat() for file in inside or [path] if file.exists()]
    except OSError as error:
        raise ModelError(f"Cannot read the model {path!s:.200}: {error.strerror}.") from error
    return tuple((stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats)


def team_size(threads: int | None, device: str) -> int:
    if device != "cpu" and threads is not None:
        raise InputError(f"threads applies to the native kernels, not to device {device!r}.")
    return thread_count(threads)


def torch_backend() -> ModuleType:
    try:
        from needle_core.engine.pytorch import runtime as torch_runtime
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise MissingExtraError("torch") from error
    return torch_runtime


@once
def _needle3_or_stand_in() -> str:
    try:
        obtain_needle3()
        _require_known_answers()
    except ModelUnavailableError as error:
        logging.getLogger("needle_adapters").warning("%s Using %s, which is not Needle, instead.", error, _STAND_IN)
        return _STAND_IN
    return "needle3"


@once
def _require_known_answers() -> bool:
    """Test the published Needle 3 the first time that it loads on this kind of processor."""
    key = hashlib.sha256(repr((PINS["needle3"].sha256, host_cpu())).encode()).hexdigest()
    passed = cache_folder() / "passed" / key[:24]
    if not passed.exists():
        comparison = compare_with_recorded(_read("needle3", None, 1, "cpu"))
        if not comparison.passed:
            raise ModelUnavailableError(
                f"Needle 3 failed its known-answer test on this machine: {comparison}. "
                "Please report this, with the output of `needle-adapters check`."
            )
        with suppress(ModelError):  # A read-only cache only means testing again.
            write_atomically(passed, str(comparison).encode())
    return True


@once
def _identify(model: ModelName, _: object, depth: int | None) -> Identity:
    if named := of_named(model, depth):
        return named
    path, calibration, _ = locate(model)
    if path.is_dir():
        return of_checkpoint(model, depth, read_quantized(path), calibration)
    return of_archive(model, depth, read_archive(path), sha256(path), calibration)


@once
def _load(model: ModelName, _: object, depth: int | None, threads: int, device: str) -> Model:
    return _read(model, depth, threads, device)


def _read(model: ModelName, depth: int | None, threads: int, device: str) -> Model:
    path, calibration, digest = locate(model)

    def runtime(network: Decoder, weights: Mapping[str, Tensor], head: ProbeHead | None = None) -> Runtime:
        if device == "cpu":
            return NativeRuntime(network, weights, head, shared_team(threads))
        on_torch: Runtime = torch_backend().TorchRuntime(network, weights, head, device)
        return on_torch

    if path.is_dir():
        checkpoint = read_quantized(path)
        identity = of_checkpoint(model, depth, checkpoint, calibration)
        loaded = runtime(cast(Llama, checkpoint.network), checkpoint.weights)
        return Model(**vars(identity), runtime=loaded, vocabulary=checkpoint.vocabulary(), path=path)

    full = read_archive(path)
    archive, identity = at_depth(full, depth), of_archive(model, depth, full, digest or sha256(path), calibration)
    network, vocabulary = archive.network, read_vocabulary(archive.tokenizer)
    if vocabulary.size > network.vocab_size:
        raise ModelError(f"{path} has {vocabulary.size} pieces but only {network.vocab_size} embeddings.")
    head = ProbeHead(network, archive.heads["confidence"]) if "confidence" in archive.heads else None
    return Model(**vars(identity), runtime=runtime(network, archive.weights, head), vocabulary=vocabulary, path=path)
