"""Showing less of the tools that are least likely to be called."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from needle_core.text.words import sentences
from needle_core.types.tool import Tool

FULL_TOOLS = 2
SHORTEST_DESCRIPTION = 30
WIDE_ARGUMENTS = 4  # Optional ones.


def presented(ranked: Sequence[Tool]) -> tuple[Tool, ...]:
    """Return a shortlist as the prompt shows it. A tool has only two forms, so that prompts still share work."""
    return (*ranked[:FULL_TOOLS], *map(_brief, ranked[FULL_TOOLS:]))


@lru_cache(maxsize=4096)
def _brief(tool: Tool) -> Tool:
    """A tool with the first sentence of its description and, if it is wide, none for its optional arguments."""
    fields, required = tool.parameters.get("properties", {}), tool.parameters.get("required", ())
    optional = {name: field for name, field in fields.items() if name not in required and isinstance(field, dict)}
    bare = {name: {key: field[key] for key in field if key != "description"} for name, field in optional.items()}
    parameters = tool.parameters | {"properties": fields | bare} if len(bare) >= WIDE_ARGUMENTS else tool.parameters
    opening = sentences(tool.description)[:1]
    is_telling = opening and len(opening[0].text) >= SHORTEST_DESCRIPTION
    return replace(tool, description=opening[0].text if is_telling else tool.description, parameters=parameters)
