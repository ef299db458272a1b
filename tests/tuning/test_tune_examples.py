import json
from random import Random

import pytest
import torch

from needle_adapters import Call, InputError, Needle, Proposal, Turn
from needle_core.agent.journal import Journal
from needle_core.engine.formats.cact import read_archive
from needle_core.engine.pytorch.runtime import to_torch
from needle_core.models.loading import load_model
from needle_core.tools.definitions import as_tools
from needle_core.tuning.training_batches import Sample, merge, pad
from needle_core.tuning.tune_examples import as_samples, training_and_validation
from needle_core.tuning.tune_training import BATCH_SAMPLES, BATCH_TOKENS, plan
from needle_core.types.conversation import Conversation, current_request
from recipes.tiny_needle.tools import TOOLS

TIMER = {"name": "set_timer", "arguments": {"minutes": 5}}


def write(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def read(path, validation=0.2, tools=TOOLS, system=None):
    return training_and_validation(path, validation, tools, system, Random(0))


def chat(request):
    call = {"id": "1", "function": {"name": "set_timer", "arguments": '{"minutes":5}'}}
    return {
        "messages": [
            {"role": "user", "content": request},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "ok"},
            {"role": "assistant", "content": "It is running."},
        ]
    }


def test_no_request_is_on_both_sides_of_the_split(tmp_path):
    rows = [chat(f"timer {n}") for n in range(20)] + [{"query": f"Timer  {n}", "answers": [TIMER]} for n in range(20)]
    trained, held = read(write(tmp_path / "rows.jsonl", rows))
    assert (len(trained), len(held)) == (48, 12)
    assert not {example.line % 20 for example in trained} & {example.line % 20 for example in held}


def test_a_validation_file_may_not_repeat_a_training_request(tmp_path):
    examples = write(tmp_path / "a.jsonl", [chat("one"), chat("two")])
    assert [len(part) for part in read(examples, write(tmp_path / "b.jsonl", [chat("three")]))] == [4, 2]
    with pytest.raises(InputError, match=r"b\.jsonl, line 2: this request is also in"):
        read(examples, write(tmp_path / "b.jsonl", [chat("three"), chat("Two")]))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"answers": [{"name": "set_alarm"}]}, "no such tool"),
        ({"answers": [{"name": "set_timer"}]}, "'minutes' is a required"),
        ({"answers": [{"name": "set_timer", "arguments": {"minutes": 500}}]}, "maximum of 120"),
        ({"answers": [], "tools": [{"name": "a"}, {"name": "a"}]}, "More than one tool"),
    ],
)
def test_a_row_that_could_not_be_answered_is_named(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read(write(tmp_path / "rows.jsonl", [chat("one"), {"query": "two", **row}]))


def test_rows_need_tools_and_two_requests(tmp_path):
    path = write(tmp_path / "rows.jsonl", [chat("one"), chat("one")])
    with pytest.raises(InputError, match='line 1: it has no "tools"'):
        read(path, tools=())
    with pytest.raises(InputError, match="two different requests"):
        read(path)


def test_needle3_is_taught_to_reason_and_to_reply_only_after_results(tmp_path, needle3_path):
    prose = {"messages": [{"role": "user", "content": "hello"}, {"role": "assistant", "content": "Hi there!"}]}
    trained, _ = read(write(tmp_path / "a.jsonl", [chat("one"), prose]), write(tmp_path / "b.jsonl", [chat("two")]))
    model = load_model(needle3_path)
    samples = as_samples(model, trained, None)
    call = '<think>\nminutes 5\n</think>\n<tool_call>[{"name":"set_timer","arguments":{"minutes":5}}]</tool_call>'
    assert [model.vocabulary.decode(sample.answer[:-1]) for sample in samples] == [
        call,
        "<think>\nDone; respond.\n</think>\nIt is running.",
        "<think>\nNo tool call fits this request.\n</think>\n<tool_call>[]</tool_call>",
    ]
    assert call in model.vocabulary.decode(samples[1].prompt)


def test_a_large_catalogue_is_shortlisted_as_at_inference_and_keeps_the_called_tool(tmp_path, needle3_path):
    tools = [*TOOLS, *({"name": f"paint_{n}", "description": "Paint the fence"} for n in range(25))]
    rows = [{"query": "paint the fence", "answers": answers} for answers in ([], [TIMER])]
    trained, _ = read(write(tmp_path / "a.jsonl", rows), write(tmp_path / "b.jsonl", [chat("two")]), tools, "Be brief")
    model = load_model(needle3_path)
    refusal, call = as_samples(model, trained, None)
    proposal = Needle(tools, model, "Be brief")("paint the fence", max_tokens=1)
    assert len(refusal.prompt) == proposal.input_tokens and "set_timer" not in proposal.shortlist
    shown = model.vocabulary.decode(call.prompt)
    assert "set_timer" in shown and shown.count('"name":"paint_') == len(proposal.shortlist) - 1


def test_wide_tools_and_long_lists_are_cut_as_at_inference(tmp_path, needle3_path):
    options = {
        "type": "object",
        "properties": {key: {"type": "string", "description": "One of: red, blue"} for key in "abcd"},
    }
    tools = [{"name": f"paint_{n}", "description": "Paint a fence", "parameters": options} for n in range(25)]
    system = "Fences:\n" + "\n".join(f"- name: Fence {n}, id: F{n}" for n in range(100, 140))
    rows = write(tmp_path / "a.jsonl", [{"query": "paint Fence 107", "answers": []}])
    model, (trained, _) = (
        load_model(needle3_path),
        read(rows, write(tmp_path / "b.jsonl", [{"query": "hi", "answers": []}]), tools, system),
    )
    (sample,) = as_samples(model, trained, None)
    assert len(sample.prompt) == Needle(tools, model, system)("paint Fence 107", max_tokens=1).input_tokens


def test_an_example_past_the_limit_is_named(tmp_path, needle3_path):
    trained, _ = read(write(tmp_path / "a.jsonl", [chat("7 " * 5000)]), write(tmp_path / "b.jsonl", [chat("two")]))
    with pytest.raises(InputError, match=r"line 1 has .* tokens; the limit is 4,096"):
        as_samples(load_model(needle3_path), trained, None)


def test_a_plan_holds_each_sample_once_an_epoch_and_shares_long_tools():
    samples = [Sample([n % 2] * 1500 + [n] * 30, [n], 1500) for n in range(160)]
    steps = plan(samples, 2, Random(0))
    assert sorted(sample.answer for step in steps for sample in step) == sorted([[n] for n in range(160)] * 2)
    assert {len(step) for step in steps} == {BATCH_SAMPLES}
    assert all(len(merge(step).tokens) <= 1500 + BATCH_TOKENS for step in steps)


def test_a_tree_gives_the_states_of_separate_sequences(small_archive):
    archive, rng = read_archive(small_archive(layers=2, engram_layers=(1,), window=20, band=70)), Random(0)
    weights, start = to_torch(archive.weights, torch.device("cpu")), rng.choices(range(1024), k=60)
    samples = [
        Sample(start[:shared] + rng.choices(range(1024), k=45), rng.choices(range(1024), k=9), pinned)
        for shared, pinned in ((60, 40), (60, 40), (50, 40), (60, 10), (0, 5))
    ]
    tree, padded = merge(samples), pad(samples)
    ours, theirs = (
        archive.network.forward(batch.ops(), weights)[0].flatten(0, 1)[batch.positions] for batch in (tree, padded)
    )
    assert len(tree.tokens) == sum(sample.length - 1 for sample in samples) - 60 - 50 - 10
    assert torch.equal(tree.targets, padded.targets) and torch.allclose(ours, theirs, atol=2e-3)


def test_a_journal_trains_on_labels_and_on_a_few_of_its_closing_steps(tmp_path):
    journal, tools, call = Journal(tmp_path / "decisions.jsonl"), as_tools(TOOLS), Call(**TIMER)
    journal.step(Conversation("never checked"), tools, Proposal([call]))
    for n in range(10):
        journal.fallback(journal.step(Conversation(f"timer {n}"), tools, Proposal([])), [call])
        after = Conversation(None, (Turn(f"timer {n}", (call,), ("ok",)),))
        journal.fallback(journal.step(after, tools, skipped="begun"), [], "It is running.")
    trained, held = read(journal.path, tools=())
    assert sorted(len(example.calls) for example in trained + held) == [0] * 2 + [1] * 10
    assert not {current_request(each.conversation) for each in trained} & {
        current_request(each.conversation) for each in held
    }


def test_a_list_on_one_line_is_split_by_its_items(tmp_path):
    (tmp_path / "list.json").write_text(json.dumps([chat(f"timer {n}") for n in range(10)]))
    assert [len(part) for part in read(tmp_path / "list.json")] == [16, 4]
