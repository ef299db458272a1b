"""Labelled requests, read from the makers' JSONL, from OpenAI's chat format or from a journal."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

from needle_core.agent.journal_reading import is_journal, parse_journal
from needle_core.tools.json_files import place, read_text, rows
from needle_core.types.conversation import Call, Conversation, Turn
from needle_core.types.errors import InputError

JOURNAL = "journal"  # The `source` of a journal's examples.

_EXPECTED = 'Examples are JSON, one object a line or in one list, such as {"query": "...", "answers": []}'
_CALL_KEYS = {"name", "arguments", "id", "call_id", "type", "index"}
_MESSAGE_CALL_KEYS = ("tool_calls", "function_call")


@dataclass(frozen=True)
class Example:
    """A conversation and its right answer. No calls means that nothing may run."""

    tools: tuple[dict[str, Any], ...]  # As the file gives them; empty if it leaves them to the caller.
    conversation: Conversation
    calls: tuple[Call, ...]
    reasoning: str = ""
    reply: str = ""
    accept: tuple[Call, ...] | None = None  # Each argument's accepted values, where a benchmark lists them.
    source: str = ""
    line: int = 0
    # Its position, if the file is one list. Not in the repr, from which tuning checkpoints take their key.
    item: int = field(default=0, repr=False, compare=False)

    @property
    def place(self) -> str:
        return place(self.line, self.item)


def read_examples(path: str | PathLike[str]) -> list[Example]:
    """Read JSON rows or a journal, gzipped or not. A chat gives one example for each of the assistant's messages."""
    text = read_text(path)
    if is_journal(text):
        return _from_journal(text, str(path))
    examples: list[Example] = []
    for row, line, item in rows(text, str(path), _EXPECTED):
        try:
            examples += [replace(example, line=line, item=item) for example in _from_row(row)]
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, {place(line, item)}: invalid JSON in a string ({error.msg})") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, {place(line, item)}: {error}") from error
    if not examples:
        raise InputError(f"{path} holds no examples")
    return examples


def _from_journal(text: str, name: str) -> list[Example]:
    examples = [
        Example(step.tools, step.conversation, step.label, source=JOURNAL, line=step.line)
        for step in parse_journal(text.split("\n"), name).steps
        if step.label is not None
    ]
    if not examples:
        raise InputError(f"No request in the journal {name} has a label: none reached a fallback or a person.")
    return examples


def _from_row(row: Any) -> list[Example]:
    if not isinstance(row, dict):
        raise ValueError(f"a row must be a JSON object. {_EXPECTED}")
    if not row.keys() & {"query", "messages", "history"}:
        raise ValueError(f'a row needs "query" and "answers", or "messages"; this has {list(row)!r:.100}')
    tools = tuple(_objects(row, "tools") or _objects(row, "functions"))
    if "messages" not in row:
        return [_from_query(row, tools)]
    examples = list(_from_chat(row, tools))
    if not examples:
        raise ValueError('"messages" holds no assistant message')
    return examples


def _from_query(row: dict[str, Any], tools: tuple[dict[str, Any], ...]) -> Example:
    history = tuple(_turn(turn) for turn in _objects(row, "history"))
    last = _turn(row)
    if last.query is None and not (history and history[-1].results):
        raise ValueError('a row needs "query" and "answers", or "messages"')
    accept = _calls(row, "accept") if "accept" in row else None
    conversation = Conversation(last.query, history, _text(row, "system"))
    return Example(tools, conversation, last.calls, last.reasoning, last.reply, accept, _text(row, "source"))


def _turn(row: dict[str, Any]) -> Turn:
    key = "function_calls" if "function_calls" in row else "answers"
    if row.get(key) is None:
        raise ValueError('"answers" is missing; write [] where no tool fits')
    results = row.get("results", [])
    results = tuple(results) if isinstance(results, list) else (results,)
    query = None if row.get("query") is None else _text(row, "query")
    return Turn(query, _calls(row, key), results, _text(row, "reasoning"), _text(row, "reply"))


def _from_chat(row: dict[str, Any], tools: tuple[dict[str, Any], ...]) -> Iterator[Example]:
    system: list[str] = []
    asked: list[str] = []
    history: list[Turn] = []
    call_ids: list[Any] = []
    results: list[tuple[int, Any]] = []
    for message in map(_with_tool_calls, _objects(row, "messages")):
        role, text = message.get("role"), _content(message)
        if role in ("system", "developer"):
            system.append(text)
        elif role == "user":
            asked.append(text)
        elif role in ("tool", "function") and call_ids:
            call_id = message.get("tool_call_id")
            results.append(
                (call_ids.index(call_id) if call_id and call_id in call_ids else len(results), _result(text))
            )
            in_call_order = sorted(results, key=lambda pair: pair[0])
            history[-1] = replace(history[-1], results=tuple(result for _, result in in_call_order))
        elif role == "assistant" and (asked or results):
            turn = Turn("\n".join(asked) if asked else None, _calls(message, "tool_calls"), reply=text)
            if message.get("weight") != 0:
                conversation = Conversation(turn.query, tuple(history), "\n".join(system))
                yield Example(tools, conversation, turn.calls, _text(message, "reasoning"), text)
            history.append(turn)
            call_ids, asked, results = [call.get("id") for call in _objects(message, "tool_calls")], [], []
        elif role != "assistant" or message.get("tool_calls"):  # A greeting answers nothing, and is passed over.
            raise ValueError(f"a message with the role {role!r} cannot stand here")


def _with_tool_calls(message: dict[str, Any]) -> dict[str, Any]:
    """Read OpenAI's older `function_call`. Calls under any other key would pass for "no call", so they are an error."""
    if message.get("role") != "assistant":
        return message
    for key, value in message.items():
        if value and key not in _MESSAGE_CALL_KEYS and re.search("call|tool|function", key, re.IGNORECASE):
            raise ValueError(f'an assistant\'s calls go under "tool_calls", not "{key}"')
    if message.get("function_call") and not message.get("tool_calls"):
        return message | {"tool_calls": [_unquoted(message["function_call"])]}
    return message


def _content(message: dict[str, Any]) -> str:
    if not isinstance(message.get("content"), list):
        return _text(message, "content")
    parts = _objects(message, "content")
    if any("text" not in part for part in parts):
        raise ValueError("a message can only hold text")
    return "\n".join(_text(part, "text") for part in parts)


def _result(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _calls(row: dict[str, Any], key: str) -> tuple[Call, ...]:
    calls = []
    for wrapper in _objects(row, key):
        call = wrapper["function"] if isinstance(wrapper.get("function"), dict) else wrapper
        if not call.get("arguments") and (stray := [key for key in call if key not in _CALL_KEYS and call[key]]):
            raise ValueError(f'a call\'s values go under "arguments", not "{stray[0]}"')
        arguments = _unquoted(call.get("arguments") or {})
        if not _text(call, "name") or not isinstance(arguments, dict):
            raise ValueError(f'each of "{key}" needs a "name" and an object of "arguments"')
        calls.append(Call(call["name"], arguments))
    return tuple(calls)


def _objects(row: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = [] if row.get(key) is None else _unquoted(row[key])
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise ValueError(f'"{key}" must be a list of objects')
    return items


def _unquoted(value: Any) -> Any:
    """Both formats allow JSON inside a string."""
    return json.loads(value) if isinstance(value, str) else value


def _text(row: dict[str, Any], key: str) -> str:
    text = "" if row.get(key) is None else row[key]
    if not isinstance(text, str):
        raise ValueError(f'"{key}" must be a string')
    return text
