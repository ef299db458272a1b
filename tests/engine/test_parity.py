"""Our networks against independent runtimes."""

import json
from dataclasses import replace

import needle_rs
import numpy as np
import pytest
import torch
import transformers

from needle_core.engine.formats.cact import read_archive, write_archive
from needle_core.engine.formats.checkpoint import read_float_checkpoint
from needle_core.engine.hub import downloads
from needle_core.engine.pytorch.runtime import TorchRuntime
from needle_core.engine.runtime import Feed
from needle_core.engine.tensors import as_floats
from needle_core.models.embedder import Embedder
from needle_core.models.loading import load_model

TOOLS = json.dumps([{"name": "set_timer", "parameters": {"type": "object"}}], separators=(",", ":"))
QUERY = "set a timer for 10 minutes, bitte schön"
QUERIES = [" ".join(QUERY.split()[start:stop]) for start in range(3) for stop in range(4, 8)]
PROMPT = "<|im_start|>user\n<tools>{}</tools>\n{}<|im_end|>\n<|im_start|>assistant\n"
COMPLETION = '<tool_call>[{"name":"set_timer","arguments":{}}]</tool_call>'


def run(runtime, tokens, pinned=None):
    context = runtime.start(pinned)
    return runtime.extend([Feed(context, tokens, len(tokens))])[0], context


def encode(model, text):
    return [model.vocabulary.bos, *model.vocabulary.encode_markup(text)]


def cosine(a, b):
    return np.sum(a * b, -1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def assert_agrees(peer, path, depth=None):
    # Random weights soon loop, so many short answers test more than one long one.
    answers = {query: peer.generate(query, TOOLS, max_new_tokens=10)["token_ids"] for query in QUERIES}
    assert len({token for written in answers.values() for token in written}) > 10
    for device, agreement, tolerance in (("torch", 1.0, 1e-3), ("cpu", 0.9, 2e-2)):
        model, same = load_model(path, depth=depth, device=device), []
        for query, written in answers.items():
            logits, _ = run(model.runtime, encode(model, PROMPT.format(TOOLS, query)) + written[:-1])
            same += list(logits[-len(written) :].argmax(1) == written)
        assert np.mean(same) >= agreement
        _, context = run(model.runtime, encode(model, PROMPT.format(TOOLS, QUERY) + COMPLETION))
        assert context.confidence() == pytest.approx(peer.confidence_for(QUERY, TOOLS, COMPLETION), abs=tolerance)


@pytest.mark.parametrize("depth", [2, 3, 4, 6])
def test_needle3_agrees_with_needle_rs_at_each_depth(needle3_path, depth):
    assert_agrees(needle_rs.V3Engine.load_with_depth(str(needle3_path), depth), needle3_path, depth)


@pytest.mark.parametrize("bits", [3, 4, 5], ids=["3-bit", "4-bit", "ternary"])
def test_needle3_agrees_with_needle_rs_at_each_bit_width(small_archive, bits):
    path = small_archive(bits=bits)
    assert_agrees(needle_rs.V3Engine.load(str(path)), path)


def test_the_sliding_band_agrees_with_needle_rs(small_archive):
    path = small_archive(band=37)
    assert_agrees(needle_rs.V3Engine.load(str(path)), path)


def test_needle2_agrees_with_needle_rs(needle2_path):
    peer = needle_rs.V2Engine.load(str(needle2_path))
    assert_agrees(peer, needle2_path)
    ours = Embedder(needle2_path).embed([QUERY])
    assert ours.shape == (1, 128)
    assert cosine(ours[0], np.array(peer.encode_contrastive(QUERY))) > 0.999


@pytest.mark.parametrize(
    "changes",
    [
        {"window": 40},
        {"window": 40, "band": 150},
        {"bits": 1},
        {"width": 144, "lanes": 3, "heads": 7, "kv_heads": 1, "engram_width": 48, "window": 0},
    ],
    ids=str,
)
def test_native_operations_agree_with_torch(small_archive, changes):
    path, tokens = small_archive(**changes), np.random.default_rng(0).integers(4, 1024, 200).tolist()
    native, exact = (run(load_model(path, device=device).runtime, tokens, 45)[0] for device in ("cpu", "torch"))
    assert cosine(native, exact).min() > 0.998


def test_matrices_stored_as_floats_run(needle3_path, tmp_path):
    archive = read_archive(needle3_path)
    floats = {name: as_floats(weight) for name, weight in archive.weights.items()}
    write_archive(tmp_path / "floats.cact", replace(archive, weights=floats))
    ours, expected = (
        run(load_model(path).runtime, list(range(30, 90)))[0] for path in (tmp_path / "floats.cact", needle3_path)
    )
    assert cosine(ours, expected).min() > 0.998


def test_the_window_keeps_the_pinned_tokens_and_drops_the_rest(small_archive):
    runtime = load_model(small_archive(layers=1, global_layers=(), engram_layers=(), window=20)).runtime

    def last_logits(changed):
        return run(runtime, [9 if position == changed else 300 + position for position in range(100)], 10)[0][-1]

    unchanged = last_logits(None)
    # A token also reaches the two after it, through the convolution.
    seen = [position for position in (9, 10, 77, 78, 80) if not np.array_equal(last_logits(position), unchanged)]
    assert seen == [9, 78, 80]


def test_llama_agrees_with_transformers():
    folder = downloads.fetch_checkpoint("smollm2-tools")
    text = "The capital of France is Paris, and naïve 北京 costs $1,200.50. Water boils at one hundred degrees Celsius."
    tokens = transformers.AutoTokenizer.from_pretrained(folder).encode(text)
    with torch.inference_mode():
        peer = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
        expected = peer(torch.tensor([tokens])).logits[0].numpy()

    checkpoint = read_float_checkpoint(folder)
    exact, _ = run(TorchRuntime(checkpoint.network, checkpoint.weights, None, "torch"), tokens)
    assert np.abs(exact - expected).max() < 1e-4 * np.abs(expected).max()

    model = load_model(folder)
    assert model.vocabulary.encode(text) == tokens
    assert model.vocabulary.decode(tokens) == text
    ours, theirs = (torch.tensor(logits).log_softmax(-1) for logits in (run(model.runtime, tokens)[0], expected))
    assert (theirs.exp() * (theirs - ours)).sum(-1).mean() < 0.02


@pytest.mark.parametrize("device", ["cpu", "torch"])
def test_minilm_agrees_with_transformers(device):
    folder = downloads.fetch_checkpoint("minilm")
    texts = ["Turn off the lights.", "", "Crème brûlée für zwei", "The invoice is due in thirty days. " * 25]
    batch = transformers.AutoTokenizer.from_pretrained(folder)(texts, padding=True, return_tensors="pt")
    with torch.inference_mode():
        states = transformers.AutoModel.from_pretrained(folder)(**batch).last_hidden_state
    expected = (states * batch["attention_mask"][..., None]).sum(1).numpy()
    assert cosine(Embedder(device=device).embed(texts), expected).min() > 0.995
