"""The ways in which providers write a tool. Arguments that we cannot find must never pass for no arguments."""

import re
from typing import Any

from needle_core.tools.declarations import DECLARED
from needle_core.tools.schemas import UNIONS
from needle_core.types.errors import SchemaError
from needle_core.types.tool import Schema

_WRAPPERS = ("function", "toolSpec")  # OpenAI's and Bedrock's.
_ARGUMENT_KEYS = ("parameters", "inputSchema", "input_schema", "parametersJsonSchema", "params")
_ABOUT = ("name", "title", "description", *DECLARED)
_NOT_ARGUMENTS = re.compile(
    r"(_|x-|output|response|return|result).*|.*examples|cache_control|allowed_callers|execution|icons|meta(data)?|tags"
)
_LIKE_ARGUMENTS = re.compile("param|arg|input|schema", re.IGNORECASE)
# The keywords by which a schema declares arguments, and the others that one without arguments may have.
_DECLARING = ("properties", "patternProperties", "$ref", "allOf", *UNIONS)
_INCIDENTAL = re.compile(
    r"(\$|_|x-).*|type|title|description|required|default|examples|nullable|strict|definitions|propertyNames"
    r"|(additional|unevaluated|min|max)Properties"
)


def unwrapped(entry: Schema) -> Schema:
    """Return a tool without its provider's wrapping, and with a bare schema moved under `parameters`."""
    for wrapper in _WRAPPERS:
        if isinstance(entry.get(wrapper), dict):
            entry = {key: entry[key] for key in DECLARED if key in entry} | entry[wrapper]
    if any(entry.get(key) is not None for key in _ARGUMENT_KEYS) or entry.keys().isdisjoint(("properties", "$ref")):
        return entry
    name = entry.get("name") or entry.get("title") or str(entry.get("$ref", "")).rpartition("/")[2]
    about = {key: entry[key] for key in _ABOUT if key in entry}
    return about | {"name": name, "parameters": {key: entry[key] for key in entry if key not in _ABOUT}}


def parameters_of(entry: Schema) -> Schema:
    """Return an unwrapped tool's arguments as a JSON Schema."""
    key = next((key for key in _ARGUMENT_KEYS if entry.get(key) is not None), None)
    if key is None and (unread := [name for name, value in entry.items() if _may_hold_arguments(name, value)]):
        raise SchemaError(
            f"{unread[0]!r} is not understood. Give 'parameters': a JSON Schema, or {{}} if it takes no arguments"
        )
    parameters = {} if key is None else entry[key]
    if key == "inputSchema" and isinstance(parameters, dict) and parameters.keys() == {"json"}:  # Bedrock's.
        return parameters_of({"parameters": parameters["json"]})
    if not isinstance(parameters, dict):
        raise SchemaError("the parameters must be a JSON Schema of type object")
    if _lists_arguments(parameters):
        return _as_object(parameters)
    if not any(map(parameters.get, _DECLARING)):
        for stray in parameters:
            if stray not in _DECLARING and not _INCIDENTAL.fullmatch(stray):
                raise SchemaError(f"{stray!r} is not a keyword of JSON Schema. Arguments go under 'properties'")
    return parameters


def _may_hold_arguments(key: str, value: Any) -> bool:
    if not value or key in _ABOUT or _NOT_ARGUMENTS.fullmatch(key):
        return False
    return isinstance(value, dict | list) or bool(_LIKE_ARGUMENTS.search(key))


def _lists_arguments(parameters: Schema) -> bool:
    """Tell `{"city": {"type": "string"}}` from a schema. An argument may well be named `type` or `title`."""
    keywords = (*_DECLARING, "additionalProperties", "$defs")
    return all(isinstance(field, dict) and name not in keywords for name, field in parameters.items())


def _as_object(fields: Schema) -> Schema:
    """Where no argument says whether it is required, those without a default are, as in a signature."""
    is_stated = any(isinstance(field.get("required"), bool) for field in fields.values())
    required = [name for name, field in fields.items() if not is_stated and "default" not in field]
    return {"type": "object", "properties": fields} | ({"required": required} if required else {})
