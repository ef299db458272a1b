"""Llama and BERT models: float safetensors as the hub has them, and our quantised folders."""

import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors
import safetensors.numpy
import xxhash

from needle_core.engine.files import write_atomically
from needle_core.engine.formats.hf_config import read_config, read_network
from needle_core.engine.formats.vocabulary import Vocabulary, read_tokenizer_json
from needle_core.engine.networks.bert import Bert
from needle_core.engine.networks.llama import Llama
from needle_core.engine.tensors import BYTE_LEVELS, GROUPS, QuantizedMatrix, Tensor, as_floats, quantize_to_bytes
from needle_core.types.errors import ModelError

QUANTIZED_FILE = "quantized.safetensors"
FORMAT = "1"
LATEST_PROMPT_VERSION = 3

_TYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_KEPT_AS_FLOATS = "embeddings.token_type_embeddings.weight"


@dataclass(frozen=True)
class StoredNetwork:
    folder: Path
    config: dict[str, Any]
    weights: Mapping[str, Tensor]
    digest: str = ""  # Only quantised checkpoints have one.
    prompt_version: int = 1

    @property
    def network(self) -> Llama | Bert:
        return read_network(self.config)

    def vocabulary(self) -> Vocabulary:
        eos = self.config.get("eos_token_id") or 0
        return read_tokenizer_json(self.folder / "tokenizer.json", bos=None, eos=int(np.ravel(eos)[0]))


def read_float_checkpoint(folder: Path) -> StoredNetwork:
    config = read_config(folder)
    stored: dict[str, Any] = {}
    for path in sorted(folder.glob("model*.safetensors")):
        with _reading(path):
            stored |= dict(safetensors.deserialize(path.read_bytes()))
    weights: dict[str, Tensor] = {}
    for name, shape in read_network(config).shapes().items():
        tensor = stored.pop(name, None)
        if tensor is None or tuple(tensor["shape"]) != shape or tensor["dtype"] not in _TYPES:
            raise ModelError(f"{folder} has no float weight {name} of shape {shape} in a model.safetensors file.")
        values = np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]]).reshape(shape)
        weights[name] = (
            (values.astype(np.uint32) << 16).view(np.float32) if values.dtype.kind == "u" else values.astype(np.float32)
        )
    return StoredNetwork(folder, config, weights)


def with_adapter(checkpoint: StoredNetwork, path: Path) -> StoredNetwork:
    """Add a low-rank adapter, stored as int8 factors and their scales, to a checkpoint's weights."""
    with _reading(path):
        factors, version = safetensors.numpy.load_file(path), prompt_version_of(path)

    def merged(name: str, weight: Tensor) -> Tensor:
        if f"{name}.up" not in factors:
            return weight
        up, down = (factors[f"{name}.{side}"] * factors[f"{name}.{side}_scale"] for side in ("up", "down"))
        return np.asarray(as_floats(weight) + up @ down)

    weights = {name: merged(name, weight) for name, weight in checkpoint.weights.items()}
    return replace(checkpoint, weights=weights, prompt_version=version)


def write_quantized(folder: Path, checkpoint: StoredNetwork, digest: str | None = None) -> None:
    """Quantise a checkpoint into a folder that stands alone. `digest` defaults to a hash of what is stored."""
    tensors: dict[str, np.ndarray] = {}
    for name, weight in checkpoint.weights.items():
        if isinstance(weight, np.ndarray) and (weight.ndim == 1 or name == _KEPT_AS_FLOATS):
            tensors[name] = weight
        else:
            matrix = weight if isinstance(weight, QuantizedMatrix) else quantize_to_bytes(weight)
            tensors |= {f"{name}.codes": matrix.codes, f"{name}.scales": matrix.scales}
    if not all(np.isfinite(tensor).all() for tensor in tensors.values() if tensor.dtype != np.uint8):
        raise ModelError(f"The weights from {checkpoint.folder} are not all finite.")
    with _reading(checkpoint.folder / "tokenizer.json"):
        tokenizer = (checkpoint.folder / "tokenizer.json").read_bytes()
    write_atomically(folder / "config.json", json.dumps(checkpoint.config, indent=1).encode())
    write_atomically(folder / "tokenizer.json", tokenizer)
    bare = safetensors.numpy.save(tensors)
    metadata = {
        "format": FORMAT,
        "digest": digest or hashlib.sha256(bare).hexdigest(),
        "prompt_version": str(checkpoint.prompt_version),
        "checksum": _checksum(folder, io.BytesIO(bare)),
    }
    del bare
    # Written last: its presence is what marks the folder as whole.
    write_atomically(folder / QUANTIZED_FILE, safetensors.numpy.save(tensors, metadata))


def verify_quantized(folder: Path) -> bool:
    """Refuse a folder that has changed since it was written. Return False if it is older than our checksums."""
    path = folder / QUANTIZED_FILE
    with _reading(path), path.open("rb") as file:
        expected = _metadata(path).get("checksum")
        if expected and _checksum(folder, file) != expected:
            raise ModelError(f"{folder} is damaged: its files no longer match their checksum.")
    return bool(expected)


def _checksum(folder: Path, weights: BinaryIO) -> str:
    """Hash the tensors, which follow the header, and the JSON files, whose line ends Git may change."""
    checksum = xxhash.xxh3_128()
    for name in ("config.json", "tokenizer.json"):
        checksum.update((folder / name).read_bytes().replace(b"\r", b""))
    weights.seek(8 + int.from_bytes(weights.read(8), "little"))
    while block := weights.read(1 << 18):
        checksum.update(block)
    return checksum.hexdigest()


def read_quantized(folder: Path) -> StoredNetwork:
    config = read_config(folder)
    weights = _StoredWeights(folder / QUANTIZED_FILE, read_network(config).shapes())
    return StoredNetwork(folder, config, weights, weights.digest, prompt_version_of(folder / QUANTIZED_FILE))


def prompt_version_of(path: Path) -> int:
    with _reading(path):
        version = int(_metadata(path).get("prompt_version", 1))
    if version > LATEST_PROMPT_VERSION:
        raise ModelError(f"{path} was made by a newer release, for version {version} of the prompt.")
    return version


def _metadata(path: Path) -> dict[str, str]:
    with safetensors.safe_open(path, "np", backend="pread") as file:
        return file.metadata() or {}


class _StoredWeights(Mapping[str, Tensor]):
    """Reads and checks each weight when it is asked for, so that loading never holds the model twice."""

    def __init__(self, path: Path, shapes: dict[str, tuple[int, ...]]) -> None:
        self._path, self._shapes = path, shapes
        with _reading(path):
            self._file = safetensors.safe_open(path, "np", backend="pread")
            metadata = self._file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise ModelError(f"{path} is in format {metadata.get('format')}, and this release reads {FORMAT}.")
            self.digest: str = metadata["digest"]

    def __getitem__(self, name: str) -> Tensor:
        shape = self._shapes[name]
        if len(shape) == 1 or name == _KEPT_AS_FLOATS:
            return self._read(name, np.float32, shape)
        rows, groups = shape[0], -(-shape[1] // GROUPS[8])
        codes = self._read(f"{name}.codes", np.uint8, (rows, groups * GROUPS[8]))
        return QuantizedMatrix(codes, self._read(f"{name}.scales", np.float32, (rows, groups)), BYTE_LEVELS, shape[1])

    def __iter__(self) -> Iterator[str]:
        return iter(self._shapes)

    def __len__(self) -> int:
        return len(self._shapes)

    def _read(self, key: str, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
        with _reading(self._path):
            tensor: np.ndarray = self._file.get_tensor(key)
            if tensor.shape != shape or tensor.dtype != dtype:
                raise ValueError(f"{key} is {tensor.dtype} {tensor.shape}, not {dtype.__name__} {shape}")
        return tensor


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
        raise ModelError(f"{path} is missing or damaged: {error}.") from error
