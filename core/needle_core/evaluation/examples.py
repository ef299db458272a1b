"""Labelled requests, read from the makers' JSONL or from OpenAI's chat format."""

import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from needle_core.types.conversation import Call, Conversation, Turn
from needle_core.types.errors import InputError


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


def read_examples(path: str | PathLike[str]) -> list[Example]:
    """Read a `.jsonl` or `.jsonl.gz` file. A chat gives one example for each of the assistant's messages."""
    path = Path(path)
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            lines = list(file)
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    examples: list[Example] = []
    for number, line in enumerate(lines, 1):
        try:
            examples += [replace(example, line=number) for example in _parse_line(line)]
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {number}: invalid JSON ({error.msg})") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: {error}") from error
    if not examples:
        raise InputError(f"{path} holds no examples")
    return examples


def _parse_line(line: str) -> list[Example]:
    if not line.strip():
        return []
    row = json.loads(line)
    if not isinstance(row, dict):
        raise ValueError("a row must be a JSON object")
    tools = tuple(_objects(row, "tools"))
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
    for message in _objects(row, "messages"):
        role, text = message.get("role"), _content(message)
        if role in ("system", "developer"):
            system.append(text)
        elif role == "user":
            asked.append(text)
        elif role == "tool" and call_ids:
            call_id = message.get("tool_call_id")
            results.append((call_ids.index(call_id) if call_id in call_ids else len(results), _result(text)))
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
