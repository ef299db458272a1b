"""Functions, pydantic models and JSON Schema dicts as one kind of tool."""

import inspect
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar, overload

from needle_core.tools.declarations import declarations, declared_schema, effect_of, with_declarations
from needle_core.tools.dialects import parameters_of, unwrapped
from needle_core.types.errors import SchemaError
from needle_core.types.tool import Effect, Schema, Tool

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
    """Convert and check a function, a pydantic model, or a schema, bare or as a provider wraps it."""
    if isinstance(source, Tool):
        return source
    if isinstance(source, Mapping):
        return _from_schema(source)
    if not callable(source):
        raise SchemaError(f"A tool is a function, a pydantic model or a JSON Schema dict, not {source!r:.80}")
    from needle_core.tools.signatures import describe

    # A method was decorated before it was bound, so its declared schema may hold `self`.
    schema = None if inspect.ismethod(source) else declared_schema(source)
    schema = schema or with_declarations(describe(source), source)
    return replace(_from_schema(schema), function=source)


def as_schema(tool: Tool) -> Schema:
    """Return the JSON that `as_tool` reads back as an equal tool."""
    schema = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return schema | declarations(tool.effect, tool.triggers)


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(
    *, triggers: Iterable[str] = (), read_only: bool = False, destructive: bool = False
) -> Callable[[Function], Function]: ...
def tool(
    function: Any = None, /, *, triggers: Iterable[str] = (), read_only: bool = False, destructive: bool = False
) -> Any:
    """Mark a function as a tool, declare its effect and triggers, and report a fault in its signature at once."""
    from needle_core.tools.signatures import describe

    if read_only and destructive:
        raise SchemaError("A tool cannot be both read_only and destructive")
    effect: Effect = "reads" if read_only else "destroys" if destructive else "acts"
    patterns = (triggers,) if isinstance(triggers, str) else tuple(triggers)

    def attach(target: Any) -> Any:
        target._needle_tool = (declared_schema(target) or describe(target)) | declarations(effect, patterns)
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

    entry = unwrapped(json.loads(text))
    name, description = entry.get("name"), entry.get("description") or ""
    if not isinstance(name, str) or not name.strip():
        raise SchemaError(f"A tool needs a name (or, as a bare schema, a title): {text:.80}")
    check_size(name, text, entry)
    try:
        parameters, effect = parameters_of(entry), effect_of(entry.get("annotations"))
        check_tool(description, parameters, entry.get("triggers", []))
    except (SchemaError, re.error, TypeError, RecursionError) as error:
        raise SchemaError(f"Tool {name!r}: {error}") from None
    description, notes = split_docstring(name, description)
    for key, schema in parameters.get("properties", {}).items():
        if key in notes and isinstance(schema, dict):
            schema.setdefault("description", notes[key])
    return Tool(name, description, parameters, triggers=tuple(entry.get("triggers", ())), effect=effect)
