"""Tool catalogues saved as JSON."""

from os import PathLike
from typing import Any

from needle_core.tools.definitions import as_tools
from needle_core.tools.json_files import read_text, rows
from needle_core.types.errors import InputError, SchemaError
from needle_core.types.tool import Tool

# Where a list of tools lies in a JSON-RPC reply, and in a request to OpenAI, Bedrock or Gemini.
_HOLDERS = ("tools", "functions", "functionDeclarations", "function_declarations", "result", "toolConfig")


def read_tools(path: str | PathLike[str]) -> tuple[Tool, ...]:
    """Read a list of tools, one tool, one on each line, or a request or reply that holds a list."""
    try:
        found = rows(read_text(path), str(path), "Expected tools as JSON or JSON Lines")
        entries = _entries([row.value for row in found])
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply") from error
    if not entries:
        raise InputError(f"{path} holds no tools")
    try:
        return as_tools(entries)
    except SchemaError as error:
        raise SchemaError(f"{path}: {error}") from error


def _entries(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [entry for item in value for entry in _entries(item)]
    if not isinstance(value, dict) or "parameters" in value:
        return [value]
    held = [value[key] for key in _HOLDERS if isinstance(value.get(key), dict | list)]
    return _entries(held[0]) if held else [value]
