"""A function's or class's signature and docstring as a tool schema."""

import functools
import inspect
import re
import typing
from collections.abc import Callable
from typing import Any

import docstring_parser

from needle_core.tools.schemas import subschemas
from needle_core.types.errors import SchemaError
from needle_core.types.tool import Schema

_SECTION = re.compile(r"^\s*(Args:|Arguments:|Parameters:?|Returns:?|Raises:?|:param .*)\s*$", re.MULTILINE)


def describe(source: Callable[..., Any]) -> Schema:
    """Return the name, description and parameters of a function, or of a class that pydantic understands."""
    from pydantic import PydanticUserError, TypeAdapter

    named = source.func if isinstance(source, functools.partial) else source
    name = getattr(named, "__name__", type(named).__name__)
    try:
        parameters = TypeAdapter(source if isinstance(source, type) else _arguments_model(source)).json_schema()
    except (PydanticUserError, NameError, TypeError, ValueError) as error:
        raise SchemaError(f"Tool {name!r} has no JSON Schema: {str(error).splitlines()[0]}") from error
    description = parameters.pop("description", "") if isinstance(source, type) else inspect.getdoc(named)
    # pydantic's titles repeat the names, at a cost in tokens.
    for schema in subschemas(parameters):
        schema.pop("title", None)
    return {"name": name, "description": description or "", "parameters": parameters}


def invoke(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """Call a tool's function with JSON arguments, converted to the dates, enums and models that it declares."""
    from pydantic import TypeAdapter

    if isinstance(function, type):
        return TypeAdapter(function).validate_python(arguments)
    try:
        model = _arguments_model(function)
    except (TypeError, NameError):  # A schema attached by the makers' decorator, over types that pydantic lacks.
        return function(**arguments)
    values = model.model_validate(arguments)
    named = arguments | {field.alias: getattr(values, slot) for slot, field in model.model_fields.items()}
    parameters = inspect.signature(function).parameters.values()
    positional = [named.pop(each.name) for each in parameters if each.kind is each.POSITIONAL_ONLY]
    return function(*positional, **named)


def split_docstring(name: str, text: str) -> tuple[str, dict[str, str]]:
    """Return a description without its leading signature and its sections, and what those say of each argument."""
    text = re.sub(rf"\A{re.escape(name)}\(.*\)( *->.*)?(\n|\Z)", "", text).strip()
    if not _SECTION.search(text):
        return text, {}
    parsed = docstring_parser.parse(f"\n{text}" if _SECTION.match(text) else text)
    notes = {param.arg_name: " ".join(param.description.split()) for param in parsed.params if param.description}
    return (parsed.description or "").strip(), notes


def _arguments_model(function: Callable[..., Any]) -> Any:
    from pydantic import Field, create_model
    from pydantic.fields import FieldInfo

    fixed = function.keywords if isinstance(function, functools.partial) else {}
    fields: dict[str, Any] = {}
    for index, (name, parameter) in enumerate(inspect.signature(function, eval_str=True).parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) or name in fixed:
            continue
        annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else parameter.default
        notes = [note for note in getattr(annotation, "__metadata__", ()) if isinstance(note, str)]
        # Slots with aliases, because an argument may be named `schema` or `_id` and a field may not.
        extras: list[FieldInfo] = [Field(alias=name), *(Field(description=note) for note in notes)]
        fields[f"slot{index}"] = (typing.Annotated[annotation, *extras], default)
    return create_model("Arguments", **fields)
