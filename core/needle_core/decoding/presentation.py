"""Showing less of the tools that are least likely to be called."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from needle_core.types.tool import Tool

FULL_TOOLS = 2
WIDE_ARGUMENTS = 4  # Optional ones.


def presented(ranked: Sequence[Tool]) -> tuple[Tool, ...]:
    """Return a shortlist as the prompt shows it. A tool has only two forms, so that prompts still share work."""
    return (*ranked[:FULL_TOOLS], *map(_brief, ranked[FULL_TOOLS:]))


@lru_cache(maxsize=4096)
def _brief(tool: Tool) -> Tool:
    """A wide tool without the descriptions of its optional arguments."""
    fields, required = tool.parameters.get("properties", {}), tool.parameters.get("required", ())
    optional = {name: field for name, field in fields.items() if name not in required and isinstance(field, dict)}
    if len(optional) < WIDE_ARGUMENTS:
        return tool
    bare = {
        name: {key: each for key, each in field.items() if key != "description"} for name, field in optional.items()
    }
    return replace(tool, parameters=tool.parameters | {"properties": fields | bare})
