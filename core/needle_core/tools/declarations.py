"""What a tool's author declares beside its signature: its effect, its triggers and its bounds."""

import functools
from collections.abc import Mapping
from typing import Any

from needle_core.types.errors import SchemaError
from needle_core.types.tool import Effect, Schema

DECLARED = ("triggers", "annotations")

# Our decorator and `cactus-needle`'s set the first attribute, and `cactus-compute`'s the second.
_ATTRIBUTES = ("_needle_tool", "_cactus_tool")
# The framework's own reading of the signature decides these.
_STRUCTURE = ("type", "default", "items", "prefixItems", "properties", "additionalProperties", "required", "$defs")
_HINTS: dict[Effect, str] = {"reads": "readOnlyHint", "destroys": "destructiveHint"}


def declared_schema(function: object) -> Schema | None:
    """Return the schema that our `@tool` or the makers' attached to a function, or None."""
    # A subclass is another tool, with its own name and fields.
    own = vars(function) if isinstance(function, type) else getattr(function, "__dict__", {})
    return next((own[name] for name in _ATTRIBUTES if name in own), None)


def with_declarations(schema: Mapping[str, Any], function: object) -> Schema:
    """Add to a bare tool schema what a decorator declared on its function, which wrapping the function loses."""
    while isinstance(function, functools.partial) and not declared_schema(function):
        function = function.func
    declared = declared_schema(function) or {}
    merged = {**schema, **{key: declared[key] for key in DECLARED if key in declared}}
    if "parameters" in declared and "properties" in (schema.get("parameters") or ()):
        merged["parameters"] = _with_bounds(schema["parameters"], declared["parameters"])
    return merged


def effect_of(annotations: object) -> Effect:
    """Read the Model Context Protocol's hints, by which `destructiveHint` says nothing of a read-only tool."""
    hints = annotations or {}
    if not isinstance(hints, Mapping) or any(not isinstance(hints.get(hint), bool | None) for hint in _HINTS.values()):
        raise SchemaError("annotations must be an object whose readOnlyHint and destructiveHint are true or false")
    return next((effect for effect, hint in _HINTS.items() if hints.get(hint)), "acts")


def declarations(effect: Effect, triggers: tuple[str, ...]) -> Schema:
    """Return the entries of a tool schema that declare an effect and triggers."""
    entries: Schema = {"triggers": list(triggers)} if triggers else {}
    return entries | ({"annotations": {_HINTS[effect]: True}} if effect in _HINTS else {})


def _with_bounds(shown: Schema, declared: Schema) -> Schema:
    """Only the arguments shown get bounds: the rest are injected by the framework, or fixed by a partial."""
    fields, required = dict(shown["properties"]), list(shown.get("required", ()))
    for name, field in declared.get("properties", {}).items():
        if not isinstance(fields.get(name), dict):
            continue
        if field.keys().isdisjoint(("$ref", "anyOf", "oneOf")):
            bounds = {key: value for key, value in field.items() if key not in _STRUCTURE and key not in fields[name]}
            fields[name] = fields[name] | bounds
        # The makers' `Field` stands where a default would, so frameworks take its argument for an optional one.
        if name in declared.get("required", ()) and name not in required and "default" not in fields[name]:
            required.append(name)
    return shown | {"properties": fields} | ({"required": required} if required else {})
