"""Telling a label that means "must not run" from one that was written wrongly."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from needle_core.decoding.number_ranges import BOUNDS
from needle_core.evaluation.examples import Example
from needle_core.gates.form import check_form
from needle_core.types.conversation import Call
from needle_core.types.errors import InputError
from needle_core.types.tool import Tool


def checked(example: Example, tools: Sequence[Tool]) -> Example:
    """Raise if a label breaks its schema in any way but a missing value or a number out of range."""
    if example.accept is not None:
        return example
    example = without_nulls(example, tools)
    if check_form(example.calls, tools) and (findings := check_form(example.calls, [*map(_lenient, tools)])):
        raise InputError(f'{findings[0].message} Correct the label, or write "answers": [] if nothing may run.')
    return example


def without_nulls(example: Example, tools: Sequence[Tool]) -> Example:
    """A null that the schema does not allow stands for a value left out, as OpenAI's strict mode writes it."""
    calls = (Call(call.name, _stated(call.arguments)) if check_form([call], tools) else call for call in example.calls)
    return replace(example, calls=tuple(calls))


def _stated(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _stated(item) for key, item in value.items() if item is not None}
    return list(map(_stated, value)) if isinstance(value, list) else value


@lru_cache(maxsize=4096)
def _lenient(tool: Tool) -> Tool:
    return replace(tool, parameters=_without_demands(tool.parameters))


def _without_demands(schema: Any) -> Any:
    """Drop `required` and numeric bounds. Branches may then overlap, so `oneOf` becomes `anyOf`."""
    if isinstance(schema, list):
        return list(map(_without_demands, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        "anyOf" if key == "oneOf" else key: _without_demands(value)
        for key, value in schema.items()
        if isinstance(value, dict) or key not in ("required", *BOUNDS)  # An argument may have such a name.
    }
