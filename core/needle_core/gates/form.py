"""The form gate: does a call name a tool and satisfy its schema?"""

import json
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from fractions import Fraction
from functools import lru_cache
from typing import Any

from needle_core.types.conversation import Call
from needle_core.types.results import Finding
from needle_core.types.tool import Tool


def check_form(calls: Sequence[Call], tools: Sequence[Tool]) -> list[Finding]:
    by_name = {tool.name: tool for tool in tools}
    problems = ((call, _problem(call, by_name.get(call.name))) for call in calls)
    return [
        Finding("invalid", f"The call to {call.name} is not valid: {problem[1]:.200}.", call.name, problem[0])
        for call, problem in problems
        if problem
    ]


def _problem(call: Call, tool: Tool | None) -> tuple[str | None, str] | None:
    if tool is None:
        return None, "there is no such tool"
    if not isinstance(call.arguments, dict):
        return None, "its arguments are not a JSON object"
    try:
        json.dumps(call.arguments, allow_nan=False)
    except (TypeError, ValueError) as failure:
        return None, f"its arguments are not JSON ({failure})"
    if error := next(_validator(tool).iter_errors(call.arguments), None):
        path = ".".join(map(str, error.absolute_path))
        return path or None, f"{path}: {error.message}" if path else error.message
    return None


@lru_cache(maxsize=4096)
def _validator(tool: Tool) -> Any:
    from jsonschema import Draft202012Validator, FormatChecker, validators

    formats = FormatChecker(["email", "ipv4", "ipv6", "uuid"])
    # RFC 3339 demands an offset, which people do not say and Python does not need.
    for name, kind in (("date", date), ("time", time), ("date-time", datetime)):
        formats.checks(name, ValueError)(
            lambda value, kind=kind: not isinstance(value, str) or kind.fromisoformat(value.upper()) is not None
        )
    # JSON Schema allows undeclared keys unless told otherwise, but a function would raise on them.
    is_closed = "properties" in tool.parameters and "additionalProperties" not in tool.parameters
    is_closed = is_closed and bool(tool.parameters["properties"] or tool.function)
    schema = {"unevaluatedProperties": False} | tool.parameters if is_closed else tool.parameters
    keywords = {"pattern": _pattern, "multipleOf": _multiple_of}
    return validators.extend(Draft202012Validator, keywords)(schema, format_checker=formats)


def _multiple_of(validator: Any, step: float, value: Any, _: Any) -> Iterator[Exception]:
    """Compare the numbers as they were written: in binary, 19.99 is no multiple of 0.01."""
    from jsonschema import ValidationError

    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[Exception]:
    """Schemas use ECMAScript's patterns, whose Unicode classes and named groups `re` does not read."""
    import regex
    from jsonschema import ValidationError

    if isinstance(value, str) and not regex.search(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")
