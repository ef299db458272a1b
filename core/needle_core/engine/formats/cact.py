"""Reading and writing `.cact` archives. Nothing leaves the reader before its shape and bounds are checked."""

import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from needle_core.engine.files import write_atomically
from needle_core.engine.formats.cact_header import read_header, write_header
from needle_core.engine.networks.needle import NeedleNetwork
from needle_core.engine.runtime import Floats
from needle_core.engine.tensors import GROUPS, QuantizedMatrix, Tensor, as_floats
from needle_core.types.errors import ModelError

_RECORD = struct.Struct("<2BH4I2Q2I")
_HALF, _FLOAT, _QUANTIZED, _RAW = 1, 2, 3, 4
_GROUP = GROUPS[2]
_ALIGNMENT = 64
_TERNARY = 5
_PERMUTATIONS = ("hada_p1", "hada_p2")

_HEAD_CODES = {"embedding": 1, "confidence": 2, "router": 3}
_HEAD_PARTS = {2: ("probes", "proj", "bias"), 3: ("probes", "gain", "query", "row_bias", "proj", "bias")}


@dataclass(frozen=True)
class Archive:
    network: NeedleNetwork
    weights: dict[str, Tensor]
    heads: dict[str, dict[str, Tensor]]
    codebooks: Floats  # The levels at 2, 3 and 4 bits, end to end.
    tokenizer: bytes

    def levels(self, bits: int) -> Floats:
        return _levels(self.codebooks, bits)


def read_archive(path: Path) -> Archive:
    """The file is read and not mapped, since overwriting a mapped file kills the process."""
    try:
        with path.open("rb") as file:
            read_header(memoryview(file.read(4096)))  # Before reading what may be a huge file of another kind.
        return _parse(memoryview(path.read_bytes()))
    except (ModelError, OSError) as error:
        raise ModelError(f"{path} is not a usable .cact archive: {error}.") from error


def write_archive(path: Path, archive: Archive) -> None:
    weights = archive.weights
    records = [_encode(weights[name], exact=name in _PERMUTATIONS) for name in archive.network.shapes()]
    if archive.heads:
        records.append(_encode(np.array([_HEAD_CODES[name] for name in archive.heads], np.float32)))
        records += [_encode(tensor) for head in archive.heads.values() for tensor in head.values()]
    records.append((_RAW, (), 0, archive.tokenizer))

    front = write_header(archive.network, len(records)) + archive.codebooks.astype("<f4").tobytes()
    start = len(front) + _RECORD.size * len(records)
    body = bytearray()
    for kind, shape, bits, blob in records:
        body += bytes(-(start + len(body)) % _ALIGNMENT)
        dimensions = (*shape, 0, 0, 0, 0)[:4]
        front += _RECORD.pack(kind, len(shape), 0, *dimensions, start + len(body), len(blob), bits and _GROUP, bits)
        body += blob
    write_atomically(path, front + body)


def _encode(tensor: Tensor, exact: bool = False) -> tuple[int, tuple[int, ...], int, bytes]:
    if not isinstance(tensor, QuantizedMatrix):
        return _FLOAT if exact else _HALF, tensor.shape, 0, tensor.astype("<f4" if exact else "<f2").tobytes()
    bits = _TERNARY if tensor.bits == 2 and tensor.levels[0] == 0 else tensor.bits
    return _QUANTIZED, tensor.shape, bits, tensor.codes.tobytes() + tensor.scales.astype("<f2").tobytes()


def _parse(data: memoryview) -> Archive:
    network, count, size = read_header(data)
    directory = size + 28 * 4
    if not 0 < count <= (len(data) - directory) // _RECORD.size:
        raise ModelError(f"it is too short for its {count} tensors")
    codebooks = np.frombuffer(data, "<f4", 28, size).astype(np.float32)
    if not (np.abs(codebooks) <= 1).all():
        raise ModelError("its codebooks hold levels that are not between -1 and 1")
    *records, last = _RECORD.iter_unpack(data[directory : directory + count * _RECORD.size])
    if last[0] != _RAW:
        raise ModelError("it holds no tokenizer")
    if sum(record[8] for record in records) > len(data):
        raise ModelError("it is truncated: its tensors need more bytes than it has")
    tensors = (_decode(data, record, codebooks) for record in records)

    weights = {name: _take(tensors, name, shape) for name, shape in network.shapes().items()}
    for name, weight in weights.items():
        if not name.endswith(("embedding", "_proj", "tables")) and not name.startswith("phi_"):
            weights[name] = as_floats(weight)
        if name in _PERMUTATIONS and not np.array_equal(np.sort(as_floats(weight)), np.arange(weight.shape[0])):
            raise ModelError(f"its {name} is not a permutation")
    return Archive(network, weights, _read_heads(tensors, network), codebooks, bytes(_blob(data, last)))


def _read_heads(tensors: Iterator[Tensor], network: NeedleNetwork) -> dict[str, dict[str, Tensor]]:
    manifest = next(tensors, None)
    names: dict[float, str] = {code: name for name, code in _HEAD_CODES.items()}
    heads = {}
    for code in () if manifest is None else as_floats(manifest).ravel().tolist():
        if code not in names:
            raise ModelError(f"it holds a head of unknown kind {code:g}")
        name = names[code]
        parts = _HEAD_PARTS[network.generation] + ("calibration",) * (name == "router")
        heads[name] = {part: _take(tensors, f"{name} head's {part}") for part in parts}
        _check_head(name, {part: tensor.shape for part, tensor in heads[name].items()}, network)
    if next(tensors, None) is not None:
        raise ModelError("it holds more tensors than a text model has")
    return heads


def _check_head(name: str, shapes: dict[str, tuple[int, ...]], network: NeedleNetwork) -> None:
    width, levels, outputs = network.width, network.layers + 1, math.prod(shapes["bias"])
    probes = pooled = math.prod(shapes["probes"]) // width
    allowed: dict[str, list[tuple[int, ...]]] = {"probes": [(probes, width)], "bias": [(outputs,)]}
    if network.generation == 3:
        probes, pooled = probes // levels, math.prod(shapes["query"]) // width
        allowed["probes"] = [(levels * probes, width), (levels, probes, width)]
        allowed |= {"gain": [(levels, probes)], "query": [(pooled, width)], "row_bias": [(pooled, levels, probes)]}
    allowed["proj"] = [(outputs, pooled * width)]
    if any(shapes[part] not in allowed[part] for part in allowed):
        raise ModelError(f"its {name} head's shapes do not fit its network: {shapes}")


def _take(tensors: Iterator[Tensor], name: str, shape: tuple[int, ...] | None = None) -> Tensor:
    tensor = next(tensors, None)
    if tensor is None:
        raise ModelError(f"it ends before its {name}")
    if shape is not None and tensor.shape != shape:
        raise ModelError(f"its {name} has shape {tensor.shape}, where its header implies {shape}")
    return tensor


def _decode(data: memoryview, record: tuple[int, ...], codebooks: Floats) -> Tensor:
    kind, rank, _, *dimensions, _, _, group, bits = record
    shape, blob = tuple(dimensions[:rank]), _blob(data, record)
    if kind in (_HALF, _FLOAT) and 0 < len(blob) == math.prod(shape) * (2 if kind == _HALF else 4):
        return _finite(np.frombuffer(blob, "<f2" if kind == _HALF else "<f4"), "weights").reshape(shape)
    if kind == _QUANTIZED and rank == 2 and group == _GROUP and 1 <= bits <= _TERNARY:
        (rows, columns), levels = shape, _levels(codebooks, bits)
        groups = -(-columns // group)
        code_bytes = rows * groups * group * (len(levels).bit_length() - 1) // 8
        if 0 < len(blob) == code_bytes + rows * groups * 2:
            codes = np.frombuffer(blob[:code_bytes], np.uint8).reshape(rows, -1)
            scales = _finite(np.frombuffer(blob[code_bytes:], "<f2"), "scales").reshape(rows, groups)
            return QuantizedMatrix(codes, scales, levels, columns)
    raise ModelError(f"a tensor of type {kind}, shape {shape}, {bits} bits and group {group} has {len(blob)} bytes")


def _blob(data: memoryview, record: tuple[int, ...]) -> memoryview:
    offset, length = record[7:9]
    if offset + length > len(data):
        raise ModelError(f"it is truncated: a tensor ends at byte {offset + length} of {len(data)}")
    return data[offset : offset + length]


def _finite(values: Floats, what: str) -> Floats:
    if not np.isfinite(values).all():
        raise ModelError(f"it has {what} that are not finite")
    return values.astype(np.float32)


def _levels(codebooks: Floats, bits: int) -> Floats:
    # The archive stores no codebook for binary or ternary weights: theirs are the optimum for a normal distribution.
    analytic = {1: np.array([-1, 1]) * math.sqrt(2 / math.pi), _TERNARY: np.array([0, 1, 0, -1]) * 1.2240064}
    if bits in analytic:
        return (analytic[bits] / math.sqrt(_GROUP)).astype(np.float32)
    return codebooks[2**bits - 4 : 2 ** (bits + 1) - 4]
