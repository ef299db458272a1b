"""Needle archives with random weights, for tests and timings. Their answers mean nothing."""

import io
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import sentencepiece

from needle_core.engine.formats.cact import Archive
from needle_core.engine.formats.pieces import Kind, Piece, write_pieces
from needle_core.engine.networks.needle import NeedleNetwork
from needle_core.engine.runtime import Floats
from needle_core.engine.tensors import QuantizedMatrix, Tensor

_PAIRS = (
    "think", "tools", "tool_call", "tool_result", "context", "image", "speech", "tts", "imagen", "extract", "schema",
)  # fmt: skip
MARKERS = ["<|im_start|>", "<|im_end|>", *(f"<{slash}{name}>" for name in _PAIRS for slash in ("", "/"))]

_HIGH_BYTES = slice(4 + len(MARKERS) + 128, 4 + len(MARKERS) + 256)

# The Lloyd-Max levels of a normal distribution at 2, 3 and 4 bits, scaled for unit-norm groups of 128.
_POSITIVE_LEVELS = (
    (0.4528, 1.5104),
    (0.2451, 0.7560, 1.3439, 2.1519),
    (0.1284, 0.3880, 0.6568, 0.9423, 1.2562, 1.6180, 2.0690, 2.7326),
)
CODEBOOKS = (np.concatenate([[*(-np.flip(half)), *half] for half in _POSITIVE_LEVELS]) / 128**0.5).astype(np.float32)

NEEDLE3 = NeedleNetwork(
    generation=3, vocab_size=8192, output_vocab_size=8192, width=768, layers=20, heads=12, kv_heads=2, key_width=48,
    value_width=64, lanes=4, max_tokens=8192, rope_theta=100000.0, window=256, band=1024, global_layers=(4, 9, 14, 19),
    qkv_taps=3, engram_layers=(3, 7, 11, 15, 19), engram_orders=(2, 3), engram_tables=6, engram_slots=18432,
    engram_width=128, engram_taps=4, engram_dilation=3, engram_seed_stride=0,
)  # fmt: skip
NEEDLE2 = replace(
    NEEDLE3, generation=2, width=512, layers=27, heads=8, kv_heads=4, key_width=64, max_tokens=2048, band=0,
    global_layers=(), qkv_taps=0, engram_layers=(2, 15), engram_tables=4, engram_slots=8192,
)  # fmt: skip


def train_sentencepiece(lines: Iterable[str], size: int) -> sentencepiece.SentencePieceProcessor:
    """Train a tokenizer of up to `size` pieces with Needle's settings and the same control ids."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, model_type="bpe", vocab_size=size, hard_vocab_limit=False,
        pad_id=0, eos_id=1, bos_id=2, unk_id=3, user_defined_symbols=MARKERS, byte_fallback=True,
        add_dummy_prefix=False, normalization_rule_name="identity", remove_extra_whitespaces=False,
        split_by_unicode_script=False, split_by_number=False, num_threads=1, minloglevel=2,
    )  # fmt: skip
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def piece_table(tokenizer: sentencepiece.SentencePieceProcessor) -> bytes:
    def piece(token: int) -> Piece:
        text = tokenizer.id_to_piece(token)
        kinds = {
            Kind.CONTROL: tokenizer.is_control(token),
            Kind.UNKNOWN: tokenizer.is_unknown(token),
            Kind.BYTE: tokenizer.is_byte(token),
            Kind.MARKER: text in MARKERS,
        }
        return Piece(text, tokenizer.get_score(token), next((kind for kind in kinds if kinds[kind]), Kind.NORMAL))

    return write_pieces([piece(token) for token in range(tokenizer.get_piece_size())])


def toolset_lines() -> list[str]:
    paths = sorted(Path(__file__).with_name("smollm2_tools").glob("toolsets/*_01.txt"))
    calls = '[{"name":"x","arguments":{"a":"b","c":1}}] {"description":"","parameters":{"type":"object","properties":'
    return [line for path in paths for line in path.read_text("utf-8").splitlines()] + [calls] * 300


def random_archive(network: NeedleNetwork, tokenizer: bytes, bits: int = 2, seed: int = 0) -> Archive:
    """Every norm, tap and gate is off its neutral value, so a runtime that skips one is found out."""
    random = np.random.default_rng(seed)
    archive = Archive(network, {}, {}, CODEBOOKS, tokenizer)

    def floats(shape: tuple[int, ...], mean: float = 0.0, spread: float = 0.2) -> Floats:
        return random.normal(mean, spread, shape).astype(np.float16).astype(np.float32)

    def matrix(shape: tuple[int, ...], bits: int, spread: float) -> QuantizedMatrix:
        (rows, columns), levels = shape, archive.levels(bits)
        groups = -(-columns // 128)
        codes = random.integers(0, 256, (rows, groups * 16 * (len(levels).bit_length() - 1)), np.uint8)
        if levels[0] == 0:  # Ternary weights never use the code 2.
            codes &= ~((codes & 0b10101010) & ~(codes << 1))
        return QuantizedMatrix(codes, floats((rows, groups), spread * 9, spread), levels, columns)

    def weight(name: str, shape: tuple[int, ...]) -> Tensor:
        part = name.rpartition(".")[2]
        if part == "embedding":
            table = matrix(shape, 4, 0.04)
            table.scales[_HIGH_BYTES] /= 8  # needle-rs aborts when a model writes half a UTF-8 character.
            return table
        if part.startswith("phi_"):
            return matrix(shape, 4, 0.04)
        if part == "tables" or part.endswith("_proj"):
            return matrix(shape, bits, 1.0 if part == "tables" else 0.04)
        if part.startswith("hada_p"):
            return np.random.RandomState(11 if part == "hada_p1" else 13).permutation(shape[0]).astype(np.float32)
        if part == "final_norm":  # Mixed signs stop the tied output from simply repeating its input.
            return floats(shape, -1.0, 3.0)
        return floats(shape, 0.8 if part.startswith(("d", "a_")) or part.endswith("taps") else 0.0)

    def head(probes: int, outputs: int) -> dict[str, Tensor]:
        levels, width = network.layers + 1, network.width
        if network.generation == 2:
            projection, bias = floats((outputs, probes * width), 0, 0.02), floats((outputs,)) * (outputs == 1)
            return {"probes": floats((probes, width), 0, 1), "proj": projection, "bias": bias}
        return {
            "probes": matrix((levels * probes, width), 4, 1.0),
            "gain": floats((levels, probes), 1.0),
            "query": matrix((4, width), 4, 1.0),
            "row_bias": floats((4, levels, probes)),
            "proj": matrix((outputs, 4 * width), 4, 0.05),
            "bias": floats((outputs,)),
        }

    weights = {name: weight(name, shape) for name, shape in network.shapes().items()}
    heads = (
        {"confidence": head(4, 1)} if network.generation == 3 else {"embedding": head(4, 128), "confidence": head(8, 1)}
    )
    return replace(archive, weights=weights, heads=heads)
