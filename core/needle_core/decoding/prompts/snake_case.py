"""Needle reads tool and property names in snake_case; callers get their own spelling back."""

import re
from collections.abc import Iterable
from typing import Any

from needle_core.tools.schemas import UNIONS
from needle_core.types.answer import Path
from needle_core.types.tool import Schema

_COMBINATIONS = (*UNIONS, "allOf")
_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[^A-Za-z0-9_]+")


def snake_names(names: Iterable[str]) -> dict[str, str]:
    """Map names to distinct snake_case ones. In a clash, a name that needed no change keeps its spelling."""
    wanted = {name: _BOUNDARY.sub("_", name).lower() if name.isascii() else name for name in names}
    renamed = {name: name for name, snake in wanted.items() if name == snake}
    taken = set(renamed)
    for name in sorted(wanted.keys() - taken):
        snake, suffix = wanted[name], 1
        while snake in taken:
            suffix += 1
            snake = f"{wanted[name]}_{suffix}"
        renamed[name] = snake
        taken.add(snake)
    return renamed


def snake_schema(schema: Any, names: dict[str, str] | None = None) -> Any:
    """Rename a schema's properties. As in the makers' engine, whatever lies behind a `$ref` keeps its names."""
    if not isinstance(schema, dict):
        return schema
    names = _property_names([schema]) if names is None else names
    renamed = dict(schema)
    for key, value in schema.items():
        if key == "properties":
            renamed[key] = {names[name]: snake_schema(field) for name, field in value.items()}
        elif key == "required":
            renamed[key] = [names.get(name, name) for name in value]
        elif key in ("items", "additionalProperties"):
            renamed[key] = snake_schema(value)
        elif key in _COMBINATIONS:
            renamed[key] = [snake_schema(option, names) for option in value]
    return renamed


def rename_keys(value: Any, schemas: list[Any], *, to_snake: bool) -> Any:
    """Rename a value's keys as `snake_schema` renames those of its schemas, or back."""
    if not isinstance(value, dict | list):
        return value
    options = _options(schemas)
    if isinstance(value, list):
        return [rename_keys(item, [each.get("items") for each in options], to_snake=to_snake) for item in value]
    names = _property_names(schemas)
    originals = {snake: name for name, snake in names.items()}
    renamed = {}
    for key, item in value.items():
        name = key if to_snake else originals.get(key) or key
        inner = [each.get("properties", {}).get(name, each.get("additionalProperties")) for each in options]
        renamed[names.get(name, name) if to_snake else name] = rename_keys(item, inner, to_snake=to_snake)
    return renamed


def original_path(path: Path, schemas: list[Any]) -> Path:
    """Return a path through snake_case keys in the caller's spelling."""
    nested: Any = None
    for step in reversed(path):
        nested = {step: nested} if isinstance(step, str) else [nested]
    nested, steps = rename_keys(nested, schemas, to_snake=False), []
    for step in path:
        key, nested = nested.popitem() if isinstance(step, str) else (step, nested[0])
        steps.append(key)
    return tuple(steps)


def _property_names(schemas: list[Any]) -> dict[str, str]:
    return snake_names(name for option in _options(schemas) for name in option.get("properties", ()))


def _options(schemas: list[Any]) -> list[Schema]:
    found = [schema for schema in schemas if isinstance(schema, dict)]
    return found + [option for schema in found for key in _COMBINATIONS for option in _options(schema.get(key, []))]
