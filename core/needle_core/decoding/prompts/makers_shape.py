"""Schemas in the shape in which the makers' `@tool` writes a function, since Needle learnt from those.

That is `type` first, an optional value as its plain type, enums in place, and neither titles nor defaults.
"""

import re
from collections import Counter
from typing import Any

from needle_core.tools.schemas import SCHEMA_LISTS, SCHEMA_VALUES, branches, referent, subschemas
from needle_core.types.tool import Schema

_ORDER = (
    *("type", "enum", "items", "properties", "required", "description"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems"),
)
_DEFINITIONS = ("$defs", "definitions")
_DEFINITION = re.compile(r"#/(\$defs|definitions)/[\w.-]+")
_IMPLIED: Any = (("required", []), ("additionalProperties", True), ("additionalProperties", False))
_NULL = {"type": "null"}


def makers_shape(root: Schema) -> Schema:
    """Return a tool's parameters as Needle is shown them. The grammar keeps to the original."""
    uses = _references(root)
    # A definition that is shared and refers to others stays apart: it may be recursive, or multiply.
    inlined = {
        reference: target
        for reference, count in uses.items()
        if _DEFINITION.fullmatch(reference)
        and isinstance(target := referent(reference, root), dict)
        and (count == 1 or not _references(target))
    }
    shown = _shaped({key: root[key] for key in root if key not in _DEFINITIONS}, inlined)
    for key in _DEFINITIONS:
        apart = {name: each for name, each in root.get(key, {}).items() if f"#/{key}/{name}" not in inlined}
        shown |= {key: {name: _shaped(apart[name], inlined) for name in apart}} if apart else {}
    return shown


def omissible(parameters: Schema) -> list[str]:
    """Return the required arguments that may be null. Needle leaves such a value out, and never writes null."""
    fields = parameters.get("properties", {})
    return [
        name
        for name in parameters.get("required", ())
        if any(option.get("type") == "null" for option in branches(fields.get(name), parameters))
    ]


def _shaped(schema: Any, inlined: dict[str, Schema], is_optional: bool = False) -> Any:
    if not isinstance(schema, dict):
        return schema
    schema = _without_null(schema) if is_optional else schema
    if schema.get("$ref") in inlined:
        beside = {key: schema[key] for key in schema if key != "$ref"}
        return _shaped(inlined[schema["$ref"]] | beside, inlined, is_optional)
    shaped: Schema = {}
    for key, value in schema.items():
        if key in ("title", "default") or (key, value) in _IMPLIED:
            continue
        if key == "const":
            key, value = "enum", [value]
        elif key == "properties":
            value = {name: _shaped(value[name], inlined, name not in schema.get("required", ())) for name in value}
        elif key in SCHEMA_LISTS:
            value = [_shaped(option, inlined) for option in value]
        shaped[key] = _shaped(value, inlined) if key in SCHEMA_VALUES else value
    return {key: shaped[key] for key in _ORDER if key in shaped} | shaped


def _without_null(schema: Schema) -> Schema:
    options = [option for option in schema.get("anyOf", ()) if option != _NULL]
    if len(options) == 1 and isinstance(options[0], dict):
        return options[0] | {key: schema[key] for key in schema if key != "anyOf"}
    kinds = [kind for kind in schema["type"] if kind != "null"] if isinstance(schema.get("type"), list) else []
    return schema | {"type": kinds[0]} if len(kinds) == 1 else schema


def _references(schema: Schema) -> Counter[str]:
    return Counter(part["$ref"] for part in subschemas(schema) if "$ref" in part)
