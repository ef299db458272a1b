import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from needle_adapters import Call, InputError, Proposal, Router, Turn
from needle_core.agent.journal import Journal
from needle_core.agent.journal_reading import is_journal, parse_journal
from needle_core.types.conversation import Conversation
from needle_core.types.tool import Tool

PAY = Tool("pay", "Pay someone.", {"type": "object", "properties": {"amount": {"type": "integer"}}})
TWENTY, THIRTY = Call("pay", {"amount": 20}), Call("pay", {"amount": 30})


def ask(journal, request="pay 20", confidence=0.2, tools=(PAY,), history=()):
    proposal = Proposal([TWENTY], confidence, tools=tools, conversation=Conversation(request, history))
    decision = Router().judge(proposal)
    return journal.step(proposal.conversation, tools, proposal, decision, seconds=0.05), decision


def read(path):
    return parse_journal(path.read_text().split("\n"), path.name)


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "logs" / "decisions.jsonl")


@pytest.mark.parametrize(
    ("fallback", "person", "label"),
    [
        (None, None, None),
        (([THIRTY], ""), None, (THIRTY,)),
        (([], "I can only help with payments."), None, ()),
        (([], ""), None, None),
        (([Call("pay", {"amount": "lots"})], ""), None, None),
        (([Call("pay", '{"amount": 2')], ""), None, None),
        (None, True, (TWENTY,)),
        (None, False, ()),
        (None, [THIRTY], (THIRTY,)),
        (None, [Call("steal")], None),
        (([THIRTY], ""), False, ()),
    ],
)
def test_the_label_is_a_persons_word_or_else_the_fallbacks(journal, fallback, person, label):
    step, decision = ask(journal)
    if fallback:
        journal.fallback(step, *fallback)
    if person is not None:
        Journal(journal.path).person(step, Router().settle(decision, person, [PAY]))
    (entry,) = read(journal.path).steps
    assert (entry.proposed, entry.action, entry.confidence, entry.label) == ((TWENTY,), "confirm", 0.2, label)


@pytest.mark.parametrize(
    ("conversation", "skipped"),
    [
        (Conversation("pay this bill"), "media"),
        (Conversation("yes", (Turn("pay up", reply="Twenty?"),)), "begun"),
        (Conversation(None, (Turn("pay 20", (TWENTY,), ("Paid.",)),)), "begun"),
    ],
    ids=["media", "a bare yes", "a repeated call"],
)
def test_an_answer_that_the_local_model_must_not_learn_is_no_label(journal, conversation, skipped):
    journal.fallback(journal.step(conversation, [PAY], skipped=skipped), [TWENTY])
    assert read(journal.path).steps[0].label is None


def test_a_conversation_comes_back_with_its_date_and_whatever_its_results_held(journal):
    ask(journal, 'Zoë said "\n\u2028"', history=(Turn("pay 30", (THIRTY,), ({"on": date(2027, 3, 9)},)),))
    conversation = read(journal.path).steps[0].conversation
    assert conversation.request == 'Zoë said "\n\u2028"'
    assert conversation.history == (Turn("pay 30", (THIRTY,), ({"on": "2027-03-09"},)),)
    assert date.today().isoformat() in conversation.system


def test_each_catalogue_is_stored_once_and_again_after_rotation(journal):
    for tools in [(PAY,), (replace(PAY, effect="destroys"),)] * 2:
        ask(Journal(journal.path), tools=tools)
    assert journal.path.read_text().count("Pay someone.") == 2
    journal.path.rename(journal.path.with_suffix(".old"))
    ask(journal, tools=tools)
    assert read(journal.path).steps[0].tools[0]["annotations"] == {"destructiveHint": True}


def test_a_file_cut_anywhere_loses_only_its_last_line(journal):
    ask(journal)
    whole = journal.path.read_bytes()
    for length in [*range(14), *range(14, len(whole), 11), whole.index(b"\n"), len(whole) - 1]:
        journal.path.write_bytes(whole[:length])
        ask(journal, "pay 20 again")
        entries = read(journal.path)
        assert is_journal(journal.path.read_text())
        assert entries.steps[-1].conversation.request == "pay 20 again"
        assert len(entries.torn_lines) <= 1


def test_processes_share_a_journal(journal):
    script = (
        "import sys; from needle_core.agent.journal import *\n"
        "for n in range(50): Journal(sys.argv[1]).step(Conversation('x' * 20_000), [Tool('pay')], skipped='begun')"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, journal.path]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    entries = read(journal.path)
    assert (len(entries.steps), entries.torn_lines, journal.path.read_text().count('"tools"')) == (150, [], 1)


@pytest.mark.skipif(os.name == "nt", reason="Windows has access lists, not modes")
def test_only_its_owner_can_read_it(journal, tmp_path):
    (tmp_path / "touched.jsonl").touch(0o644)
    for path in (journal.path, Journal(tmp_path / "touched.jsonl").path):
        assert path.stat().st_mode & 0o777 == 0o600


def test_a_path_that_will_not_do_fails_at_once_and_is_left_alone(tmp_path):
    (tmp_path / "examples.jsonl").write_text('{"query": "hi", "answers": []}')
    for path, cause in [(tmp_path / "examples.jsonl", "not a journal"), (tmp_path, "Cannot write"), (True, "path")]:
        with pytest.raises(InputError, match=cause):
            Journal(path)
    assert (tmp_path / "examples.jsonl").read_text() == '{"query": "hi", "answers": []}'


def test_a_later_format_is_named():
    with pytest.raises(InputError, match=r"line 1: journal format 2 .* upgrade"):
        parse_journal([json.dumps({"journal": 2})], "decisions.jsonl")


def test_a_format_1_journal_opens_whole():
    entries = read(Path(__file__).parents[1] / "fixtures" / "format1" / "journal.jsonl")
    assert [entry.label for entry in entries.steps] == [None, (THIRTY,), (), (TWENTY,), (THIRTY,), (), None]
    assert [entry.cause for entry in entries.steps[:3]] == ["confident", "unsure", "begun"]
    assert entries.steps[2].conversation.history == (Turn("pay thirty", (THIRTY,), ({"paid": True},)),)
    assert (entries.steps[1].fallback.input_tokens, entries.torn_lines) == (210, [15])
