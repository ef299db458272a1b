"""The tool sets' short notation for arguments and calls."""

import json
import re
from functools import cache
from typing import Any

Schema = dict[str, Any]

_SCALARS: dict[str, Schema] = {
    "str": {"type": "string"},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "time": {"type": "string", "format": "time"},
    "datetime": {"type": "string", "format": "date-time"},
    "dict": {"type": "object"},
    "any": {},
}
_CALL_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\]|\\.)*")
    | \{(?P<day>\w+)\}T(?P<clock>\{\w+\}|[\d:]+)
    | \{(?P<slot>\w+)\}
    | (?P<tool>[\w./:-]+)\(
    | (?P<key>[A-Za-z_$@][\w.$-]*)\s*[=:]
    | [?;)]""",
    re.VERBOSE,
)


def split(text: str, separator: str) -> list[str]:
    """Split at each separator outside brackets."""
    parts, depth = [""], 0
    for piece in re.findall(r"\\.|.", text, re.DOTALL):
        depth += (piece in "([{") - (piece in ")]}")
        if piece == separator and depth == 0:
            parts.append("")
        else:
            parts[-1] += piece
    return parts


@cache
def parameters_of(lines: str) -> Schema:
    """Read one argument a line. The result is shared, so do not change it."""
    parameters: Schema = {"type": "object", "properties": {}}
    for line in filter(str.strip, lines.splitlines()):
        add_argument(parameters, line)
    return parameters


def tool(name: str, description: str, *arguments: str) -> Schema:
    return {"name": name, "description": description, "parameters": parameters_of("\n".join(arguments))}


def add_argument(parameters: Schema, line: str) -> None:
    """Add `name?: type = default # description` to an object's schema."""
    match = re.fullmatch(r"([^\s:?]+)(\?)?:\s*(.+?)(?:\s+=\s+(.+?))?(?:\s+#\s+(.*))?", line.strip())
    if not match:
        raise ValueError(f"not an argument: {line.strip()!r}")
    name, optional, kind, default, description = match.groups()
    schema = parameters["properties"][name] = _parse_type(kind)
    if description:
        schema["description"] = description
    if default:
        schema["default"] = json.loads(default)
    if not optional:
        parameters.setdefault("required", []).append(name)


def _parse_type(text: str) -> Schema:
    if text in _SCALARS:
        return dict(_SCALARS[text])
    kind, _, inside = text.removesuffix("]").partition("[")
    if text.startswith("{"):
        schema: Schema = {"type": "object", "properties": {}}
        for field in split(text[1:-1], ","):
            add_argument(schema, field)
        return schema
    if kind == "list" and inside:
        return {"type": "array", "items": _parse_type(inside)}
    if kind == "enum":
        return {"type": "string", "enum": [choice.strip() for choice in inside.split(",")]}
    if kind in ("int", "float"):
        low, high = json.loads(f"[{inside}]")
        return {**_SCALARS[kind], "minimum": low, "maximum": high}
    raise ValueError(f"unknown type {text!r}")


def parse_calls(text: str) -> list[tuple[str, dict[str, Any]]]:
    """Return each call's name and arguments. A slot becomes {"$slot": name}, a datetime {"$day", "$clock"}."""
    if text.strip() == "none":
        return []
    try:
        return [(name, arguments) for name, arguments in json.loads(f"[{_CALL_TOKEN.sub(_as_json, text)}]")]
    except (ValueError, TypeError) as error:
        raise ValueError(f"cannot read the calls {text!r}") from error


def _as_json(token: re.Match[str]) -> str:
    if token["day"]:
        clock = {"$slot": token["clock"][1:-1]} if token["clock"].startswith("{") else token["clock"]
        return json.dumps({"$day": {"$slot": token["day"]}, "$clock": clock})
    if token["slot"]:
        return json.dumps({"$slot": token["slot"]})
    if token["tool"]:
        return f'["{token["tool"]}",{{'
    if token["key"]:
        return f'"{token["key"]}":'
    return token["string"] or {"?": "null", ";": ",", ")": "}]"}[token[0]]
