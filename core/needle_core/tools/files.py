"""Tool catalogues saved as JSON."""

import json
import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from needle_core.tools.definitions import as_tools
from needle_core.types.errors import InputError, SchemaError
from needle_core.types.tool import Tool

# Where a list of tools lies in a JSON-RPC reply, and in a request to OpenAI, Bedrock or Gemini.
_HOLDERS = ("tools", "functions", "functionDeclarations", "function_declarations", "result", "toolConfig")
_VISIBLE = re.compile(r"\S")


def read_tools(path: str | PathLike[str]) -> tuple[Tool, ...]:
    """Read a list of tools, one tool, one on each line, or a request or reply that holds a list."""
    try:
        entries = [entry for _, value in json_values(path, "tools") for entry in _entries(value)]
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply") from error
    if not entries:
        raise InputError(f"{path} holds no tools")
    try:
        return as_tools(entries)
    except SchemaError as error:
        raise SchemaError(f"{path}: {error}") from error


def json_values(path: str | PathLike[str], what: str) -> Iterator[tuple[int, Any]]:
    """Yield each value of a JSON or JSON Lines file, with the line on which it starts."""
    try:
        data = Path(path).read_bytes()
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not Unicode text ({error}). Save it as UTF-8") from error
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _VISIBLE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            expected = f"Expected {what} as JSON or JSON Lines"
            raise InputError(f"{path}, line {error.lineno}: invalid JSON ({error.msg}). {expected}") from error
        except (RecursionError, ValueError) as error:
            raise InputError(f"{path}, line {line}: {error}") from error
        yield line, value


def _entries(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [entry for item in value for entry in _entries(item)]
    if not isinstance(value, dict) or "parameters" in value:
        return [value]
    held = [value[key] for key in _HOLDERS if isinstance(value.get(key), dict | list)]
    return _entries(held[0]) if held else [value]
