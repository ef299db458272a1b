"""Tool catalogues saved as JSON."""

import json
from os import PathLike
from pathlib import Path

from needle_core.tools.definitions import as_tools
from needle_core.types.errors import InputError, SchemaError
from needle_core.types.tool import Tool


def read_tools(path: str | PathLike[str]) -> tuple[Tool, ...]:
    """Read a list of tools, one tool, an object with a `tools` list, or a `.jsonl` file of tools."""
    path = Path(path)
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    entries = []
    for skipped, document in enumerate(text.split("\n") if path.suffix == ".jsonl" else [text]):
        try:
            value = json.loads(document) if document.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {skipped + error.lineno}: invalid JSON ({error.msg})") from error
        except RecursionError as error:
            raise InputError(f"{path} is nested too deeply") from error
        value = value.get("tools", value) if isinstance(value, dict) else value
        entries += value if isinstance(value, list) else [value]
    if not entries:
        raise InputError(f"{path} holds no tools")
    try:
        return as_tools(entries)
    except SchemaError as error:
        raise SchemaError(f"{path}: {error}") from error
