"""Tool schemas as a grammar for llguidance. What it cannot enforce is left to the form gate."""

import json
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import Any

from llguidance import LLMatcher

from needle_core.decoding.number_ranges import BOUNDS, decimals_within
from needle_core.tools.satisfiability import allowed_values, contradiction
from needle_core.tools.schemas import branches, compact_json
from needle_core.types.tool import Schema, Tool

TRACKED_KEYS = 64  # A rule's parameter has 64 bits. Further keys may repeat or be left out.
MAX_COUNTED = 256  # Larger lengths and item counts make a large automaton and are rarely reached.

_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])?"
_DAY = r"[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
# RFC 3339 demands an offset, which users never say and a model would have to invent.
_LOCAL_FORMATS = {"time": f"^{_CLOCK}$", "date-time": f"^{_DAY}T{_CLOCK}$"}
# Most important first: the last are given up when llguidance cannot compile them.
_SCALAR_KEYWORDS = {
    "string": ("minLength", "maxLength", "format", "pattern"),
    "integer": (*BOUNDS, "multipleOf"),
    "boolean": (),
    "null": (),
}
_SHARED_RULES = r"""
string: %json {"type": "string"}
number: /-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?/
anything: string | number | "true" | "false" | "null" | any_array | any_object
any_array: "[" (anything ("," anything)*)? "]"
any_object: "{" (string ":" anything ("," string ":" anything)*)? "}"
"""


def call_list_grammar(tools: Sequence[Tool], *, may_be_empty: bool, parallel: bool, nullable: bool) -> str:
    """Return Lark for a compact JSON list of calls. With `nullable`, a required argument may be null."""
    calls = 'call ("," call)*' if parallel else "call"
    named = " | ".join(f'{_literal(tool.name)} ",\\"arguments\\":" t{index}_0' for index, tool in enumerate(tools))
    return "\n".join(
        [
            f'start: "[" ({calls}){"?" * may_be_empty} "]"',
            f'call: "{{\\"name\\":" ({named}) "}}"',
            *(
                _tool_rules(tool, nullable).translate({0: f"t{index}_", 1: f"T{index}_"})
                for index, tool in enumerate(tools)
            ),
            _SHARED_RULES,
        ]
    )


@lru_cache(maxsize=1024)
def _tool_rules(tool: Tool, nullable: bool) -> str:
    """Return a tool's Lark. Bytes 0 and 1, which JSON always escapes, stand for the prefix of rules and terminals."""
    writer = _RuleWriter(tool.parameters, nullable)
    # Unlike a nested object, a tool that declares no arguments takes none.
    closed = [{"additionalProperties": False} | option for option in branches(tool.parameters, tool.parameters)]
    writer.rule({"anyOf": [option | {"type": "object"} for option in closed]})
    return "\n".join(writer.lines)


class _RuleWriter:
    def __init__(self, root: Schema, nullable: bool) -> None:
        self.root, self.nullable = root, nullable
        self.names: dict[str, str] = {}
        self.lines: list[str] = []
        self.numbers = count()

    def rule(self, schema: Any) -> str:
        """Return the name of a schema's rule. It is named before it is written, so that it can refer to itself."""
        key = compact_json(schema)
        if key not in self.names:
            self.names[key] = name = f"\0{len(self.names)}"
            options = [option for option in branches(schema, self.root) if not contradiction(option, self.root)]
            self.lines.append(f"{name}: {' | '.join(dict.fromkeys(map(self._option, options))) or 'anything'}")
        return self.names[key]

    def _option(self, schema: Schema) -> str:
        if (values := allowed_values(schema)) is not None:
            # As one terminal, since the parser can hold only so many alternatives.
            return self._define("\1", " | ".join(map(_literal, values)))
        kind = schema.get("type")
        if kind == "object" or (kind is None and "properties" in schema):
            return self._record(schema) if schema.get("properties") or schema.get("required") else self._map(schema)
        if kind == "array" or (kind is None and "items" in schema):
            return self._array(schema)
        if kind is None:
            return "anything"
        if kind == "number":
            return kind if schema.keys().isdisjoint(BOUNDS) else self._define("\1", decimals_within(schema))
        wanted = {key: schema[key] for key in _SCALAR_KEYWORDS[kind] if key in schema}
        return self._scalar(kind, wanted) if wanted or kind != "string" else kind

    def _record(self, schema: Schema) -> str:
        """Declared keys in any order: each sets a bit, and the object closes once the required bits are set."""
        required = list(dict.fromkeys(schema.get("required", ())))
        fields = dict.fromkeys(required, schema.get("additionalProperties") or {}) | schema.get("properties", {})
        fields = {key: field for key, field in fields.items() if not contradiction(field, self.root)}
        if not fields:
            return '"{" "}"'
        number = next(self.numbers)
        member, rest = f"\0member{number}", f"\0rest{number}"
        members = []
        for bit, (key, field) in enumerate(fields.items()):
            value = f'({self.rule(field)} | "null")' if self.nullable and key in required else self.rule(field)
            then = f"{rest}::set_bit({bit}) %if bit_clear({bit})" if bit < TRACKED_KEYS else f"{rest}::_"
            members.append(f'{_literal(key)} ":" {value} {then}')
        complete = f" %if is_ones([0:{min(len(required), TRACKED_KEYS)}])" if required else ""
        unfinished = f" %if not(is_ones([0:{len(fields)}]))" if len(fields) <= TRACKED_KEYS else ""
        self.lines += [
            f"{member}::_: {' | '.join(members)}",
            f'{rest}::_: "}}"{complete} | "," {member}::_{unfinished}',
        ]
        return f'"{{" {member}::0x0' if required else f'"{{" {member}::0x0 | "{{" "}}"'

    def _map(self, schema: Schema) -> str:
        patterns = schema.get("patternProperties", {}).items()
        pairs = [({"pattern": pattern}, value) for pattern, value in patterns]
        pairs = pairs or [(schema.get("propertyNames", {}), schema.get("additionalProperties", {}))]
        entry = " | ".join(
            f'{self.rule({"allOf": [key, {"type": "string"}]})} ":" {self.rule(value)}'
            for key, value in pairs
            if not contradiction(value, self.root)
        )
        low, high = schema.get("minProperties", 0), schema.get("maxProperties")
        return f'"{{" {_sequence([], entry and f"({entry})", low, high)} "}}"'

    def _array(self, schema: Schema) -> str:
        leading = [self.rule(item) for item in schema.get("prefixItems", ())]
        item = "" if contradiction(schema.get("items", {}), self.root) else self.rule(schema.get("items", {}))
        return f'"[" {_sequence(leading, item, schema.get("minItems", 0), schema.get("maxItems"))} "]"'

    def _scalar(self, kind: str, wanted: Schema) -> str:
        if wanted.get("format") in _LOCAL_FORMATS:
            wanted.setdefault("pattern", _LOCAL_FORMATS[wanted.pop("format")])
        if wanted.get("maxLength", 0) > MAX_COUNTED:
            del wanted["maxLength"]
        return self._define("\0scalar", _enforceable(kind, tuple(wanted.items())))

    def _define(self, stem: str, body: str) -> str:
        name = f"{stem}{next(self.numbers)}"
        self.lines.append(f"{name}: {body}")
        return name


@lru_cache(maxsize=1024)
def _enforceable(kind: str, keywords: tuple[tuple[str, Any], ...]) -> str:
    """Return a scalar's rule with every keyword that llguidance can compile beside the earlier ones."""

    def rule(kept: Schema) -> str:
        return f"%json {json.dumps({'type': kind, **kept})}"

    kept: Schema = {}
    for key, value in keywords:
        if not LLMatcher.validate_grammar(f"start: {rule(kept | {key: value})}"):
            kept[key] = value
    return rule(kept)


def _sequence(leading: list[str], item: str, low: int, high: int | None) -> str:
    """Return comma-separated elements: the leading ones, then `item` (if any), `low` to `high` in all."""
    low, high = min(int(low), MAX_COUNTED), None if high is None or high > MAX_COUNTED else int(high)
    leading = (leading or [item][: bool(item)])[:high]
    text = ""
    if item and (high is None or high > len(leading)):
        text = f'("," {item}){{{max(low - len(leading), 0)},{"" if high is None else high - len(leading)}}}'
    for index, element in reversed(list(enumerate(leading))):
        comma = '"," ' if index else ""
        text = f"({comma}{element} {text}){'?' * (index >= low)}"
    return text


def _literal(value: Any) -> str:
    """Return the Lark literal that matches a value's JSON."""
    return compact_json(compact_json(value)).replace("\x7f", "\\u007f")
