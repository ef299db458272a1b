"""Finding the schemas that no value satisfies."""

from typing import Any

from needle_core.tools.schemas import branches
from needle_core.types.tool import Schema

_PYTHON_TYPES = {
    "string": (str,),
    "integer": (int, float),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
    "array": (list,),
    "object": (dict,),
}
_RANGES = (("minLength", "maxLength"), ("minItems", "maxItems"), ("minimum", "maximum"))
_OPEN_RANGES = (
    ("exclusiveMinimum", "maximum"),
    ("minimum", "exclusiveMaximum"),
    ("exclusiveMinimum", "exclusiveMaximum"),
)


def allowed_values(schema: Schema) -> list[Any] | None:
    """Return the members of an enum or const that are of the schema's type, or None if it has neither."""
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    if values is None or "type" not in schema:
        return values
    return [value for value in values if type(value) in _PYTHON_TYPES[schema["type"]]]


def contradiction(schema: Any, root: Schema) -> str:
    """Say why a schema plainly has no value, or return an empty string."""
    return _contradiction(schema, root, {})


def _contradiction(schema: Any, root: Schema, known: dict[int, tuple[Any, str]]) -> str:
    if schema is False:
        return "its schema is false"
    if id(schema) not in known:
        # Meeting a schema again while it is being checked means that it requires itself.
        known[id(schema)] = schema, "it must contain itself without end"
        reasons = [_branch_contradiction(branch, root, known) for branch in branches(schema, root)]
        known[id(schema)] = schema, reasons[0] if all(reasons) else ""
    return known[id(schema)][1]


def _branch_contradiction(schema: Schema, root: Schema, known: dict[int, tuple[Any, str]]) -> str:
    if schema.get("type") == "null" and allowed_values(schema) != []:
        return ""
    if allowed_values(schema) == []:
        return "its enum has no member of its type"
    for low, high in _RANGES + _OPEN_RANGES:
        if low in schema and high in schema:
            touching = schema[low] == schema[high] and (low, high) in _OPEN_RANGES
            if touching or schema[low] > schema[high]:
                return f"{low} {schema[low]} and {high} {schema[high]} leave no value"
    for key in schema.get("required", ()):
        field = schema.get("properties", {}).get(key)
        if field is not None and (reason := _contradiction(field, root, known)):
            return f"{key}: {reason}"
    if schema.get("minItems") and "items" in schema and not schema.get("prefixItems"):
        return _contradiction(schema["items"], root, known)
    return ""
