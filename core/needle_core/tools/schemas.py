"""Reading JSON Schema: references, unions and the parts of a schema."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from needle_core.types.errors import SchemaError
from needle_core.types.tool import Schema

UNIONS = ("anyOf", "oneOf")
SCHEMA_LISTS = (*UNIONS, "allOf", "prefixItems")
SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
SCHEMA_VALUES = ("items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else")

compact_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, default=str).encode


def referent(reference: str, root: Schema) -> Any:
    """Return the part of `root` that a local `$ref` points to."""
    if reference != "#" and not reference.startswith("#/"):
        raise SchemaError(f"$ref {reference!r} points outside the schema; put its target under $defs")
    target: Any = root
    try:
        for step in unquote(reference).split("/")[1:]:
            target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        raise SchemaError(f"$ref {reference!r} points to nothing") from None
    return target


def resolve(schema: Any, root: Schema) -> Schema:
    """Merge a schema's own `$ref` and `allOf` into it, leaving its children as they are."""
    if not isinstance(schema, dict):
        return {}
    if "$ref" not in schema and "allOf" not in schema:
        return schema
    bases = [referent(schema["$ref"], root)] if "$ref" in schema else []
    own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
    merged: Schema = {}
    for base in (*bases, *schema.get("allOf", ()), own):
        for key, value in resolve(base, root).items():
            if key == "properties":
                value = merged.get(key, {}) | value
            elif key == "required":
                value = list(dict.fromkeys(merged.get(key, []) + value))
            merged[key] = value
    return merged


def branches(schema: Any, root: Schema) -> list[Schema]:
    """Return a schema's alternatives, each resolved, free of unions and of at most one type."""
    schema = resolve(schema, root)
    for union in UNIONS:
        if union in schema:
            shared = {key: value for key, value in schema.items() if key != union}
            return [leaf for option in schema[union] for leaf in branches({"allOf": [option, shared]}, root)]
    if isinstance(schema.get("type"), list):
        return [schema | {"type": kind} for kind in schema["type"]]
    return [schema]


def child(schema: Any, step: str | int, root: Schema) -> Any:
    """Return the schema of an object's key or an array's item."""
    for branch in branches(schema, root):
        if isinstance(step, str):
            found = branch.get("properties", {}).get(step, branch.get("additionalProperties"))
        else:
            leading = branch.get("prefixItems", ())
            found = leading[step] if step < len(leading) else branch.get("items")
        if isinstance(found, dict):
            return found
    return {}


def properties(schema: Any, root: Schema) -> Schema:
    """Return the keys that any alternative of a schema declares, with their schemas."""
    return {key: value for branch in branches(schema, root) for key, value in branch.get("properties", {}).items()}


def subschemas(schema: Schema) -> Iterator[Schema]:
    """Yield a schema and every schema written inside it."""
    yield schema
    parts = [schema.get(key) for key in SCHEMA_VALUES]
    parts += [part for key in SCHEMA_LISTS if isinstance(schema.get(key), list) for part in schema[key]]
    parts += [part for key in SCHEMA_MAPS if isinstance(schema.get(key), dict) for part in schema[key].values()]
    for part in parts:
        if isinstance(part, dict):
            yield from subschemas(part)


def modernise(root: Schema) -> None:
    """Rewrite, in place, the spellings of older drafts, OpenAPI and Gemini as those of draft 2020-12."""
    root.pop("$schema", None)
    for schema in subschemas(root):
        if isinstance(schema.get("type"), str):
            schema["type"] = schema["type"].lower()
        if isinstance(schema.get("properties"), dict):
            _gather_required(schema)
        if isinstance(schema.get("items"), list):
            schema["prefixItems"], schema["items"] = schema["items"], schema.pop("additionalItems", {})
        for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
                schema[exclusive] = schema.pop(bound)
        if schema.pop("nullable", False) and isinstance(schema.get("type"), str):
            schema["type"] = list(dict.fromkeys([schema["type"], "null"]))


def _gather_required(schema: Schema) -> None:
    """In draft 3, each property says whether it is required."""
    for name, field in schema["properties"].items():
        if isinstance(field, dict) and isinstance(field.get("required"), bool) and field.pop("required"):
            schema["required"] = list(dict.fromkeys([*schema.get("required", ()), name]))
