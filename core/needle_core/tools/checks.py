"""Refusing tools that are malformed or past a limit, before anything is built from them."""

import re
from typing import Any

from needle_core.tools.satisfiability import contradiction
from needle_core.tools.schemas import UNIONS, modernise, referent, subschemas
from needle_core.types.errors import SchemaError
from needle_core.types.tool import Schema

MAX_TOOL_CHARACTERS = 200_000
MAX_DEPTH = 64
MAX_ALTERNATIVES = 1_000


def check_size(name: str, text: str, entry: Schema) -> None:
    """Refuse a tool whose JSON is too long, too deep or not Unicode."""
    if len(text) > MAX_TOOL_CHARACTERS:
        raise SchemaError(f"Tool {name!r:.80} takes {len(text):,} characters; the limit is {MAX_TOOL_CHARACTERS:,}")
    level: list[Any] = [entry]
    for _ in range(MAX_DEPTH):
        if any(isinstance(node, str) and re.search("[\ud800-\udfff]", node) for node in level):
            raise SchemaError(f"Tool {name!r} holds a lone surrogate, which is not valid Unicode")
        level = [part for node in level for part in _parts(node)]
    if level:
        raise SchemaError(f"Tool {name!r} nests more than {MAX_DEPTH} levels of JSON")


def check_tool(description: Any, parameters: Schema, triggers: Any) -> None:
    """Bring the parameters up to date, and refuse them unless they are a usable schema for an object."""
    if not isinstance(description, str):
        raise SchemaError("the description must be text")
    modernise(parameters)
    if parameters.get("type", "object") != "object":
        raise SchemaError("the parameters must be a JSON Schema of type object")
    _check_keywords(parameters)
    for schema in subschemas(parameters):
        _count_alternatives(schema, parameters, ())
        _check_patterns(schema)
    if reason := contradiction(parameters, parameters):
        raise SchemaError(f"no arguments can satisfy it: {reason}")
    if not isinstance(triggers, list):
        raise SchemaError("triggers must be a list of regular expressions")
    for trigger in triggers:
        re.compile(trigger)


def _parts(node: Any) -> list[Any]:
    return [*node, *node.values()] if isinstance(node, dict) else node if isinstance(node, list) else []


def _check_keywords(parameters: Schema) -> None:
    from jsonschema import Draft202012Validator

    if error := next(Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(parameters), None):
        raise SchemaError(f"{'.'.join(map(str, error.absolute_path)) or 'parameters'}: {error.message:.200}")


def _check_patterns(schema: Schema) -> None:
    for pattern in schema.get("patternProperties", ()):
        re.compile(pattern)
    if "pattern" in schema:
        import regex

        try:
            regex.compile(schema["pattern"])
        except regex.error as error:
            raise SchemaError(f"pattern {schema['pattern']!r:.100} is not a regular expression: {error}") from None


def _count_alternatives(schema: Any, root: Schema, trail: tuple[str, ...]) -> int:
    """Count the schemas that apply to one value, which finds cycles and unions that multiply."""
    if not isinstance(schema, dict):
        return 1
    count = 1
    if reference := schema.get("$ref"):
        if reference in trail or len(trail) > MAX_DEPTH:
            raise SchemaError(f"$ref {reference!r} leads only to further references")
        count += _count_alternatives(referent(reference, root), root, (*trail, reference))
    for key in (*UNIONS, "allOf"):
        for part in schema.get(key, ()):
            count += _count_alternatives(part, root, trail)
            if count > MAX_ALTERNATIVES:
                raise SchemaError(f"one value has more than {MAX_ALTERNATIVES:,} alternatives")
    return count
