import random
import struct
from dataclasses import replace

import numpy as np
import pytest

from needle_core.engine.formats.cact import read_archive, write_archive
from needle_core.engine.formats.ladder import at_depth, kept_layers
from needle_core.engine.formats.pieces import read_vocabulary
from needle_core.engine.native.native_ops import NativeOps
from needle_core.engine.native.program import Program
from needle_core.engine.native.team import shared_team
from needle_core.engine.runtime import Feed
from needle_core.engine.tensors import hadamard, quantize_to_bytes, quantize_to_levels
from needle_core.gates.confidence import calibration_of
from needle_core.models.families import LLAMA
from needle_core.models.loading import load_model
from needle_core.types.errors import InputError, ModelError
from recipes.random_needle import CODEBOOKS


@pytest.mark.parametrize("bits", [1, 2, 3, 4, 5])
def test_an_archive_is_written_back_byte_for_byte(small_archive, tmp_path, bits):
    path = small_archive(bits=bits)
    write_archive(tmp_path / "copy.cact", read_archive(path))
    assert (tmp_path / "copy.cact").read_bytes() == path.read_bytes()


def test_depths_bisect_the_widest_gap():
    assert kept_layers(20, 7) == [0, 4, 6, 9, 11, 14, 19]


@pytest.mark.parametrize("depth", [1, 7, 2.5])
def test_an_impossible_depth_is_refused(needle3_path, depth):
    with pytest.raises(InputError, match="from 2 to 6"):
        at_depth(read_archive(needle3_path), depth)


def test_tokens_equal_sentencepieces(needle3_path, sentencepiece_tokenizer):
    vocabulary, draw = read_vocabulary(read_archive(needle3_path).tokenizer), random.Random(0)
    parts = [*'aeints \n\t\r\0{}":,.01é́日🙂', "the", "  ", "<s>", "<0x41>", "<unk>", "<tools>", "<|im_end|>", "<tool"]
    for _ in range(2000):
        text = "".join(draw.choices(parts, k=draw.randrange(30)))
        assert vocabulary.encode_markup(text) == sentencepiece_tokenizer.encode(text)
        assert min(vocabulary.encode(text), default=28) >= 28
        assert vocabulary.decode(vocabulary.encode(text)) == text


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"<!DOCTYPE html><html>Access denied</html>", "starts with b'<!DOCTYPE"),
        (lambda data: b"", "starts with b''"),
        (lambda data: data[:100], "ends inside its header"),
        (lambda data: data[: len(data) // 2], "truncated"),
        (lambda data: data[:4] + struct.pack("<I", 2**31) + data[8:], "too short"),
        (lambda data: data[:40] + struct.pack("<I", 2**31) + data[44:], "layers is 2147483648"),
        (lambda data: data[:196] + struct.pack("<f", float("nan")) + data[200:], "codebooks"),
        (lambda data: data[:196] + struct.pack("<f", 3e38) + data[200:], "codebooks"),
    ],
)
def test_damage_is_named(needle3_path, tmp_path, damage, cause):
    (tmp_path / "bad.cact").write_bytes(damage(needle3_path.read_bytes()))
    with pytest.raises(ModelError, match=cause):
        load_model(tmp_path / "bad.cact")


def test_an_archive_without_a_confidence_head_gets_the_threshold_of_a_token_probability(needle3, tmp_path):
    write_archive(tmp_path / "headless.cact", replace(read_archive(needle3.path), heads={}))
    assert calibration_of(load_model(tmp_path / "headless.cact")).execute_from == LLAMA.execute_from
    assert calibration_of(needle3).execute_from < LLAMA.execute_from


def test_overwriting_a_loaded_archive_changes_nothing(needle3_path, tmp_path):
    (tmp_path / "mine.cact").write_bytes(needle3_path.read_bytes())
    runtime, tokens = load_model(tmp_path / "mine.cact").runtime, list(range(30, 60))
    before = runtime.extend([Feed(runtime.start(), tokens)])[0]
    with (tmp_path / "mine.cact").open("r+b") as file:
        file.write(bytes(needle3_path.stat().st_size))
    assert np.array_equal(runtime.extend([Feed(runtime.start(), tokens)])[0], before)


@pytest.mark.parametrize("generation", [2, 3])
def test_a_corrupted_archive_is_refused_or_runs(small_archive, tmp_path, generation):
    original = small_archive(generation, layers=2, engram_layers=(1,), max_tokens=64).read_bytes()
    archive, draw, refused = read_archive(small_archive(generation)), random.Random(generation), 0
    regions = [(0, 320), (320, 4000), (len(original) - len(archive.tokenizer), len(original) - 4)]
    for attempt in range(150):
        data, place = bytearray(original), draw.randrange(*draw.choice(regions)) // 4 * 4
        data[place : place + 4] = struct.pack(
            "<I", draw.choice([0, 1, 3, 16, 64, 2**31, 2**32 - 1, draw.getrandbits(32)])
        )
        (tmp_path / f"{attempt}.cact").write_bytes(data)
        try:
            runtime = load_model(tmp_path / f"{attempt}.cact").runtime
        except ModelError:
            refused += 1
            continue
        assert runtime.extend([Feed(runtime.start(3), list(range(14)))])[0].shape == (1, runtime.vocab_size)
    assert 40 < refused < 150


@pytest.mark.parametrize(
    "levels", [None, CODEBOOKS[:4], CODEBOOKS[12:], np.float32([-0.2, -0.01, 0.03, 0.07])], ids=str
)
def test_sums_of_16_bits_survive_the_worst_inputs(levels):
    """Rows and inputs that are the same signs after rotation make every product as large as it can be."""
    size = 64 if levels is None else 128
    rows = (np.random.default_rng(0).choice([-1, 1], (16, size)) @ hadamard(size)).astype(np.float32)
    matrix = quantize_to_bytes(rows) if levels is None else quantize_to_levels(rows, levels)
    if levels is not None and len(levels) == 4:
        matrix = replace(matrix, codes=np.where(np.arange(16)[:, None] % 2, 255, 0).astype(np.uint8).repeat(32, 1))
    inputs = matrix.dequantize()
    ops = NativeOps(16)
    x = ops.new(size)
    program = Program(ops.recording, [x.buffer, ops.linear(x, matrix)[0].buffer], 16, shared_team(1))
    with program.team.turn() as seat:
        workspace = program.workspace(seat)
        workspace.rows[:, :size] = inputs
        workspace.run(16)
    expected = inputs @ inputs.T
    assert np.abs(workspace.rows[:, size : size + 16] - expected).max() < 0.02 * expected.max()
