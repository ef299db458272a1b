"""Functions, pydantic models and JSON Schema dicts as one kind of tool."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar, overload

from needle_core.types.errors import SchemaError
from needle_core.types.tool import Schema, Tool

MAX_TOOLS = 2_000

Function = TypeVar("Function", bound=Callable[..., Any])


def as_tools(sources: Iterable[Any]) -> tuple[Tool, ...]:
    """Convert and check a catalogue, keeping its order."""
    if isinstance(sources, str | Mapping) or not isinstance(sources, Iterable):
        raise SchemaError(f"tools must be a list of tools, not a {type(sources).__name__}")
    sources = list(sources)
    if len(sources) > MAX_TOOLS:
        raise SchemaError(f"Got {len(sources):,} tools; the limit is {MAX_TOOLS:,}")
    tools = tuple(map(as_tool, sources))
    if repeated := [name for name, count in Counter(tool.name for tool in tools).items() if count > 1]:
        raise SchemaError(f"More than one tool is named {repeated[0]!r}")
    return tools


def as_tool(source: Any) -> Tool:
    """Convert and check a function, a pydantic model, or a bare, OpenAI or MCP schema."""
    if isinstance(source, Tool):
        return source
    if isinstance(source, Mapping):
        return _from_schema(source)
    if not callable(source):
        raise SchemaError(f"A tool is a function, a pydantic model or a JSON Schema dict, not {source!r:.80}")
    from needle_core.tools.signatures import describe

    return replace(_from_schema(getattr(source, "_needle_tool", None) or describe(source)), function=source)


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(*, triggers: Iterable[str] = ()) -> Callable[[Function], Function]: ...
def tool(function: Any = None, /, *, triggers: Iterable[str] = ()) -> Any:
    """Mark a function as a tool, so that a fault in its signature shows where it is defined."""
    from needle_core.tools.signatures import describe

    def attach(target: Any) -> Any:
        patterns = [triggers] if isinstance(triggers, str) else list(triggers)
        target._needle_tool = describe(target) | ({"triggers": patterns} if patterns else {})
        as_tool(target)
        return target

    return attach if function is None else attach(function)


def _from_schema(source: Mapping[str, Any]) -> Tool:
    try:
        text = json.dumps(dict(source), allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise SchemaError(f"Tool {source.get('name', '')!r} is not JSON: {error}") from None
    return _from_json(text)


@lru_cache(maxsize=2 * MAX_TOOLS)
def _from_json(text: str) -> Tool:
    from needle_core.tools.checks import check_size, check_tool
    from needle_core.tools.signatures import split_docstring

    entry = json.loads(text)
    if isinstance(entry.get("function"), dict):
        entry = entry["function"]
    name, description = entry.get("name"), entry.get("description") or ""
    given = [entry[key] for key in ("parameters", "inputSchema", "input_schema") if entry.get(key) is not None]
    if not given and ("properties" in entry or "$ref" in entry):
        name = name or entry.get("title") or str(entry.get("$ref", "")).rpartition("/")[2]
        given = [{key: value for key, value in entry.items() if key not in ("name", "title", "description")}]
    if not isinstance(name, str) or not name.strip():
        raise SchemaError(f"A tool needs a name (or, as a bare schema, a title): {text:.80}")
    check_size(name, text, entry)
    parameters: Schema = given[0] if given and given[0] != {} else {"type": "object", "properties": {}}
    check_tool(name, description, parameters, entry.get("triggers", []))
    description, notes = split_docstring(name, description)
    for key, schema in parameters.get("properties", {}).items():
        if key in notes and isinstance(schema, dict):
            schema.setdefault("description", notes[key])
    return Tool(name, description, parameters, triggers=tuple(entry.get("triggers", ())))
