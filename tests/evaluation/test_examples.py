import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest

from needle_adapters import Needle, evaluate
from needle_core.evaluation.examples import read_examples
from needle_core.evaluation.labels import checked
from needle_core.evaluation.scoring import wanted_calls
from needle_core.tools.definitions import as_tools
from needle_core.types.conversation import Call, Conversation, Turn
from needle_core.types.errors import InputError

TOOL = {"name": "dim", "parameters": {"type": "object", "properties": {"level": {"type": "integer"}}}}
ROW = {"tools": [TOOL], "query": "dim to 3 \u2028 é", "answers": [{"name": "dim", "arguments": {"level": 3}}]}
ASKED = {"role": "user", "content": "dim to 3"}


def read(tmp_path, *rows):
    (tmp_path / "rows.jsonl").write_text("\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows))
    return read_examples(tmp_path / "rows.jsonl")


def test_files_as_people_save_them_equal_clean_ones(tmp_path):
    line = json.dumps(ROW, ensure_ascii=False)
    (tmp_path / "saved.jsonl").write_bytes(f"\ufeff{line}\r\n\r\n".encode())
    (tmp_path / "packed.jsonl.gz").write_bytes(gzip.compress(line.encode()))
    quoted = {**ROW, "tools": json.dumps(ROW["tools"]), "answers": json.dumps(ROW["answers"])}
    clean = read(tmp_path, ROW)
    assert (clean[0].tools, clean[0].calls) == ((TOOL,), (Call("dim", {"level": 3}),))
    assert read_examples(tmp_path / "saved.jsonl") == read_examples(tmp_path / "packed.jsonl.gz") == clean
    assert read(tmp_path, quoted) == clean


def test_a_chat_gives_one_example_for_each_answer_with_results_in_call_order(tmp_path):
    calls = [{"id": f"c{n}", "function": {"name": "dim", "arguments": json.dumps({"level": n})}} for n in (1, 2)]
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "dim to 1, then 2"}]},
        {"role": "assistant", "content": None, "tool_calls": calls},
        {"role": "tool", "tool_call_id": "c2", "content": "second"},
        {"role": "tool", "tool_call_id": "c1", "content": '{"ok": true}'},
        {"role": "assistant", "content": "Done."},
    ]
    first, second = read(tmp_path, {"tools": [TOOL], "messages": messages})
    assert first.calls == (Call("dim", {"level": 1}), Call("dim", {"level": 2}))
    turn = Turn("dim to 1, then 2", first.calls, ({"ok": True}, "second"))
    assert (second.conversation, second.calls, second.reply) == (Conversation(None, (turn,), "Be brief."), (), "Done.")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("{not json", "invalid JSON"),
        ("[1]", "JSON object"),
        ("[" * 100_000, "recursion"),
        ({"query": "dim"}, '"answers" is missing'),
        ({"answers": []}, '"query"'),
        ({**ROW, "query": 3}, '"query" must be a string'),
        ({**ROW, "answers": [{"arguments": {}}]}, '"name"'),
        ({**ROW, "answers": [{"name": "dim", "args": {"level": 3}}]}, 'under "arguments", not "args"'),
        ({"messages": [ASKED, {"role": "assistant", "toolCalls": ROW["answers"]}]}, 'not "toolCalls"'),
        ({**ROW, "tools": [3]}, "list of objects"),
        ({"messages": [{"role": "tool", "content": "1"}]}, "'tool'"),
        ({"messages": [{"role": "user", "content": "dim"}]}, "no assistant"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read(tmp_path, ROW, "", row)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("as_list", [False, True])
def test_a_list_indented_rows_and_powershells_utf16_equal_a_clean_file(tmp_path, encoding, indent, as_list):
    rows = [ROW, {"query": "a [list], {or} not", "answers": []}]
    text = "\n".join(json.dumps(each, indent=indent, ensure_ascii=False) for each in ([rows] if as_list else rows))
    (tmp_path / "saved.json").write_text(f"{text}\n", encoding, newline="\r\n")
    saved = read_examples(tmp_path / "saved.json")
    assert [replace(each, line=0) for each in saved] == [replace(each, line=0) for each in read(tmp_path, *rows)]
    assert saved[0].place != saved[1].place


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("query,answers\ndim to 3,[]", "line 1: .*Examples are JSON"),
        ('"query","answers"\n"dim to 3","[]"', "line 1: .*Examples are JSON"),
        ("- query: dim to 3\n  answers: []", "line 1: .*Examples are JSON"),
        (json.dumps([ROW, {"query": "dim"}]), 'line 1, item 2: "answers" is missing'),
        (json.dumps([ROW, ROW])[:-1], "ends before its list does"),
    ],
    ids=["csv", "quoted csv", "yaml", "list", "cut list"],
)
def test_another_kind_of_file_is_told_what_was_expected(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_openais_older_function_call_rows_are_calls(tmp_path):
    messages = [
        ASKED,
        {"role": "assistant", "content": None, "function_call": {"name": "dim", "arguments": '{"level": 3}'}},
        {"role": "function", "name": "dim", "content": "dimmed"},
        {"role": "assistant", "content": "Done.", "function_call": None},
    ]
    first, second = read(tmp_path, {"functions": [TOOL], "messages": messages})
    assert (first.tools, first.calls) == ((TOOL,), (Call("dim", {"level": 3}),))
    assert (second.conversation.history[0].results, second.calls) == (("dimmed",), ())


def labelled(tmp_path, name="dim", **arguments):
    level = {"anyOf": [{"type": "integer", "maximum": 10}, {"enum": ["off"]}]}
    schema = {"type": "object", "properties": {"level": level, "minimum": {"type": "string"}}, "required": ["level"]}
    row = {**ROW, "tools": [{**TOOL, "parameters": schema}], "answers": [{"name": name, "arguments": arguments}]}
    return read(tmp_path, ROW, row)


@pytest.mark.parametrize(
    "label", [{"name": "dimm", "level": 3}, {"level": "3"}, {"levle": 3}, {"level": "of"}, {"minimum": 1}], ids=str
)
def test_a_label_that_was_written_wrongly_is_named_before_any_model_runs(tmp_path, label):
    with pytest.raises(InputError, match=r"line 2: The call to dimm? is not valid"):
        evaluate(Needle(model="absent.cact"), labelled(tmp_path, **label))


@pytest.mark.parametrize(
    ("label", "wanted"),
    [({"level": None}, []), ({}, []), ({"level": 11}, []), ({"level": 3, "minimum": None}, [{"level": 3}])],
    ids=str,
)
def test_a_missing_value_or_a_number_out_of_range_means_that_nothing_may_run(tmp_path, label, wanted):
    example = labelled(tmp_path, **label)[1]
    tools = as_tools(example.tools)
    assert [call.arguments for call in wanted_calls(checked(example, tools), tools)] == wanted


def test_a_journal_gives_its_labelled_steps_only(tmp_path):
    journal = Path(__file__).parents[1] / "fixtures" / "format1" / "journal.jsonl"
    examples = read_examples(journal)
    assert [(each.conversation.request, [call.arguments["amount"] for call in each.calls]) for each in examples] == [
        ("pay thirty", [30]), (None, []), ("pay a score", [20]), ("pay 20 plus 10", [30]), ("I once paid 20", []),
    ]  # fmt: skip
    with pytest.raises(InputError, match="has a label"):
        read(tmp_path, *journal.read_text().splitlines()[:2])


def test_missing_and_empty_files_are_errors(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        read_examples(tmp_path / "absent.jsonl")
    with pytest.raises(InputError, match="no examples"):
        read(tmp_path, "")
