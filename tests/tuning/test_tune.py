import json
import shutil
from pathlib import Path

import needle_rs
import numpy as np
import pytest
import safetensors.numpy
import torch
from tokenizers import ByteLevelBPETokenizer

from needle_adapters import InputError, ModelError, Needle, Router, tune
from needle_core.decoding.prompts.compact import tool_text
from needle_core.engine.formats.cact import read_archive
from needle_core.engine.formats.checkpoint import read_float_checkpoint, read_quantized, write_quantized
from needle_core.engine.formats.hf_config import read_network
from needle_core.engine.hub.store import calibration_beside
from needle_core.evaluation.report import evaluate
from needle_core.gates.confidence import calibration_of
from needle_core.tools.definitions import as_tools
from needle_core.tuning import export, tune_training
from recipes.tiny_needle.tools import TOOLS

TINY = Path(__file__).parents[1] / "fixtures" / "tiny_needle.cact"
CPU = torch.device("cpu")
QUICK = {"tools": TOOLS, "epochs": 1, "threads": 1, "progress": False}


@pytest.fixture
def examples(tmp_path):
    """House words that no base model knows."""
    meanings = {
        "brew the tea": ("set_timer", {"minutes": 4}, "set_timer from 4"),
        "bedtime": ("set_light", {"room": "bedroom", "on": False}, "set_light from bedroom off"),
    }
    rows = [
        {"query": opening + words + closing, "answers": [{"name": name, "arguments": arguments}], "reasoning": why}
        for words, (name, arguments, why) in meanings.items()
        for opening in ("", "ok ", "right, ", "now ", "hey, ")
        for closing in ("", " please", " again", "!")
    ]
    path = tmp_path / "examples.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr(tune_training, "MIN_STEPS", 1)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """A random model, quantised."""
    folder, random, tokenizer = tmp_path_factory.mktemp("llama"), np.random.default_rng(0), ByteLevelBPETokenizer()
    calls = '[{"name":"set_timer","arguments":{"minutes":4}}] [{"name":"set_light","arguments":{"room":"bedroom","on":'
    markers = ["<|im_start|>", "<|im_end|>", "<file_sep>", "<jupyter_output>"]
    tokenizer.train_from_iterator(
        [calls, *map(tool_text, as_tools(TOOLS))] * 2, special_tokens=markers, show_progress=False
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "model_type": "llama", "vocab_size": tokenizer.get_vocab_size(), "hidden_size": 64, "intermediate_size": 128,
        "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 1024, "rms_norm_eps": 1e-5,
        "eos_token_id": 1,
    }  # fmt: skip
    (folder / "config.json").write_text(json.dumps(config))
    weights = {
        name: random.normal(len(shape) == 1, 0.1, shape).astype(np.float32)
        for name, shape in read_network(config).shapes().items()
    }
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    write_quantized(folder / "quantized", read_float_checkpoint(folder))
    return folder / "quantized"


def assert_scored_and_calibrated_as_stored(tuned):
    needle = Needle(model=tuned.path)
    again = evaluate(needle, [outcome.example for outcome in tuned.after.outcomes])
    assert [(each.proposal.calls, each.decision.confidence) for each in again.outcomes] == [
        (each.proposal.calls, each.decision.confidence) for each in tuned.after.outcomes
    ]
    assert calibration_of(needle.model) == tuned.calibration and tuned.calibration.call_weights


def test_a_tuned_needle_is_a_standard_archive_that_knows_the_examples(examples, tmp_path):
    tuned = tune(examples, tmp_path / "new" / "house.cact", model=TINY, **QUICK | {"epochs": 4, "learning_rate": 5e-3})
    assert (tuned.before.accuracy, tuned.after.accuracy) == ((0, 8), (8, 8))
    assert not any(each.proposal.findings for each in tuned.after.outcomes)  # Though no request states its values.
    assert Router().judge(Needle(TOOLS, tuned.path)("brew the tea")).action == "execute"
    assert "100.0% (8 of 8)" in str(tuned) and "no better" not in str(tuned)
    assert sorted(path.name for path in tuned.path.parent.iterdir()) == ["house.cact", "house.calibration.json"]
    assert_scored_and_calibrated_as_stored(tuned)
    base, archive = read_archive(TINY), read_archive(tuned.path)
    assert archive.weights["layers.0.q_proj"].bits == 4
    assert np.array_equal(archive.weights["engrams.0.tables"].codes, base.weights["engrams.0.tables"].codes)
    tools = json.dumps(list(tuned.after.outcomes[0].example.tools), separators=(",", ":"))
    written = needle_rs.V3Engine.load(str(tuned.path)).generate("brew the tea", tools, system="date: 2027-03-09 Tue")
    assert json.loads(written["tool_call"]) == [{"name": "set_timer", "arguments": {"minutes": 4}}]


def test_a_tuned_llama_is_a_folder_that_stands_alone(examples, tmp_path, llama):
    base = shutil.copytree(llama, tmp_path / "base")
    options = QUICK | {"tools": TOOLS[:2], "epochs": 15, "learning_rate": 5e-3}
    tuned = tune(examples, tmp_path / "house", model=base, **options)
    shutil.rmtree(base)
    assert (tuned.before.accuracy, tuned.after.accuracy) == ((0, 8), (8, 8))
    assert_scored_and_calibrated_as_stored(tuned)


def test_needle3_is_written_at_the_chosen_depth(examples, tmp_path, few_steps):
    tuned = tune(examples, tmp_path / "shallow.cact", model=TINY, depth=2, **QUICK)
    assert needle_rs.V3Engine.load(str(tuned.path)).num_layers == 2
    assert "no better" in str(tuned)


def test_needle2_keeps_its_heads(examples, tmp_path, small_archive, few_steps):
    base = small_archive(2, layers=1, width=128, engram_layers=(), engram_width=64)
    tuned = tune(examples, tmp_path / "two.cact", model=base, validation=0.05, **QUICK)
    assert read_archive(tuned.path).heads.keys() == {"embedding", "confidence"}
    assert len(needle_rs.V2Engine.load(str(tuned.path)).encode_contrastive("bedtime")) == 128


def changed(tuning, size):
    generator = torch.Generator().manual_seed(0)
    for name, parameter in tuning.parameters.items():
        if name.endswith(".up"):
            parameter.data.normal_(0, size, generator=generator)
    return tuning


@pytest.mark.parametrize("generation", [2, 3])
def test_needle_is_exported_as_it_was_trained(small_archive, tmp_path, generation):
    tuning = changed(export.NeedleTuning(small_archive(generation), None, 4, 0, CPU), 0.02)
    tuning.export(tmp_path / "tuned.cact")
    stored, trained = read_archive(tmp_path / "tuned.cact").weights, tuning.weights()
    for name in tuning.names:
        assert np.isclose(stored[name].dequantize(), trained[name].detach(), atol=1e-4).mean() > 0.99


def test_a_change_smaller_than_a_rounding_step_survives_in_a_llama(llama, tmp_path):
    tuning = changed(export.LlamaTuning(llama, 4, 0, CPU), 1e-3)
    tuning.export(tmp_path)
    stored, merged = read_quantized(tmp_path).weights, tuning.merged()
    wanted = torch.cat([(merged[name] - tuning.base[name]).detach().ravel() for name in tuning.names]).numpy()
    got = np.concatenate([(stored[name].dequantize() - tuning.base[name].numpy()).ravel() for name in tuning.names])
    assert got @ wanted / (wanted @ wanted) == pytest.approx(1, abs=0.1)


def test_an_interrupted_run_leaves_no_model_and_resumes_to_the_same_bytes(examples, tmp_path, monkeypatch, few_steps):
    whole = tune(examples, tmp_path / "whole.cact", model=TINY, **QUICK).path.read_bytes()
    folder, merge, steps = tmp_path / "broken", tune_training.merge, []

    def counted(samples):
        steps.append(samples)
        if len(steps) == 3:
            raise KeyboardInterrupt
        return merge(samples)

    monkeypatch.setattr("needle_core.tuning.tune.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(tune_training, "merge", counted)
    with pytest.raises(KeyboardInterrupt):
        tune(examples, folder / "model.cact", model=TINY, **QUICK)
    assert [path.name for path in folder.iterdir()] == ["model.cact.checkpoint"]
    with pytest.raises(InputError, match="another run"):
        tune(examples, folder / "model.cact", model=TINY, rank=2, **QUICK)
    assert tune(examples, folder / "model.cact", model=TINY, **QUICK).path.read_bytes() == whole
    assert not (folder / "model.cact.checkpoint").exists()


@pytest.mark.parametrize("kind", ["archive", "folder"])
def test_an_earlier_model_is_replaced_only_when_allowed(examples, tmp_path, llama, few_steps, kind):
    output = shutil.copy(TINY, tmp_path / "old.cact") if kind == "archive" else shutil.copytree(llama, tmp_path / "old")
    notes = (tmp_path if kind == "archive" else output) / "notes.txt"
    notes.write_text("mine")
    digest, options = Needle(model=output).model.digest, {"model": output, "validation": 0.05, **QUICK}
    with pytest.raises(InputError, match="exists"):
        tune(examples, output, **options)
    tuned = tune(examples, output, overwrite=True, **options)
    assert Needle(model=output).model.digest == tuned.calibration.digest != digest
    assert calibration_beside(output).exists() and notes.read_text() == "mine"


def test_other_files_are_never_replaced(examples, tmp_path, llama):
    (tmp_path / "mine.calibration.json").write_text("{}")
    for model, output, cause in [
        (llama, tmp_path, "not a tuned model"),
        (llama, examples, "is a folder"),
        (llama, tmp_path / "a.cact", "is a folder"),
        (TINY, examples, "is a .cact file"),
    ]:
        with pytest.raises(InputError, match=cause):
            tune(examples, output, model=model, overwrite=True, **QUICK)
    with pytest.raises(InputError, match=r"mine\.calibration\.json exists"):
        tune(examples, tmp_path / "mine.cact", model=TINY, **QUICK)
    with pytest.raises(ModelError, match="Could not write"):
        tune(examples, examples / "below.cact", model=TINY, **QUICK)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["examples.jsonl", "mine.calibration.json"]


@pytest.mark.parametrize(
    "option",
    [
        {"epochs": 0}, {"epochs": 1.5}, {"rank": 0}, {"rank": 10**6}, {"learning_rate": 0}, {"seed": -1},
        {"learning_rate": float("nan")}, {"validation": 0}, {"validation": 1.0}, {"depth": 9}, {"threads": 0},
        {"device": "abacus"}, {"system": 7},
    ],
    ids=str,
)  # fmt: skip
def test_a_bad_option_is_named(examples, tmp_path, option):
    with pytest.raises(InputError, match=f"(?i){next(iter(option))}"):
        tune(examples, tmp_path / "model.cact", model=TINY, **QUICK | option)


def test_a_format_1_checkpoint_resumes(tmp_path, monkeypatch):
    stored, steps, step = TINY.parent / "format1", [], torch.optim.AdamW.step
    folder = shutil.copytree(stored / "tuning", tmp_path / "run")
    monkeypatch.setattr(torch.optim.AdamW, "step", lambda self: steps.append(step(self)))
    options = QUICK | {"tools": json.loads((folder / "tools.json").read_text()), "rank": 1}
    tuned = tune(folder / "examples.jsonl", folder / "model.cact", model=stored / TINY.name, **options)
    assert len(steps) == 6 - 2
    assert tuned.after.outcomes[0].proposal.tools[0].effect == "reads"
