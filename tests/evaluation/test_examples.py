import gzip
import json

import pytest

from needle_core.evaluation.examples import read_examples
from needle_core.types.conversation import Call, Conversation, Turn
from needle_core.types.errors import InputError

TOOL = {"name": "dim", "parameters": {"type": "object", "properties": {"level": {"type": "integer"}}}}
ROW = {"tools": [TOOL], "query": "dim to 3 \u2028 é", "answers": [{"name": "dim", "arguments": {"level": 3}}]}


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
        ({**ROW, "tools": [3]}, "list of objects"),
        ({"messages": [{"role": "tool", "content": "1"}]}, "'tool'"),
        ({"messages": [{"role": "user", "content": "dim"}]}, "no assistant"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read(tmp_path, ROW, "", row)


def test_missing_and_empty_files_are_errors(tmp_path):
    with pytest.raises(InputError, match="Cannot read"):
        read_examples(tmp_path / "absent.jsonl")
    with pytest.raises(InputError, match="no examples"):
        read(tmp_path, "")
